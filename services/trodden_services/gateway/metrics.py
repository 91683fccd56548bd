"""What the gateway counts. No label holds anything that a caller chose."""

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import Counter, Gauge

LINES = Counter("trodden_gateway_lines", "Episodes and outcomes received", ["kind", "fate"])
WAITING = Gauge("trodden_gateway_waiting_agents", "Requests that wait for news of an authority")
_REQUESTS = Counter("trodden_gateway_requests", "Requests answered", ["route", "status"])


@web.middleware
async def count_requests(request: web.Request, handler: Handler) -> web.StreamResponse:
    resource = request.match_info.route.resource
    route = resource.canonical if resource else "unknown"
    try:
        response = await handler(request)
    except Exception:
        _REQUESTS.labels(route, 500).inc()
        raise
    _REQUESTS.labels(route, int(response.status)).inc()
    return response
