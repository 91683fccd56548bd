"""The route by which an operator has someone forgotten. The historian does the work."""

from aiohttp import web
from msgspec.structs import replace

from trodden.api import Forgetting
from trodden.events import ANY_AGENT
from trodden_services.gateway.access import Access
from trodden_services.gateway.history import History
from trodden_services.gateway.replies import body_of, decoded


class Erasures:
    def __init__(self, access: Access, history: History) -> None:
        self._access, self._history = access, history

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/v1/erasures", self._forget), web.get("/v1/erasures", self._receipts)]

    async def _forget(self, request: web.Request) -> web.Response:
        caller = self._access.caller(request, "operate")
        order = decoded(await body_of(request), Forgetting)
        caller.need_agent(order.agent)
        return await self._history.ask(request, replace(order, by=caller.holder or order.by))

    async def _receipts(self, request: web.Request) -> web.Response:
        self._access.caller(request, "operate").need_agent(request.query.get("agent", ANY_AGENT))
        return await self._history.ask(request)
