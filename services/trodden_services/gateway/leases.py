"""The route by which agents follow their authority. Each answer renews the agent's lease."""

import asyncio
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple

import msgspec
from aiohttp import web

from trodden.api import LONGEST_WAIT, Lease
from trodden.authority import Authority
from trodden.errors import TroddenError
from trodden.values import digest
from trodden_services.gateway.access import Access
from trodden_services.gateway.backend import Backend, BackendUnavailableError
from trodden_services.gateway.metrics import WAITING
from trodden_services.gateway.replies import RefusalError


class _Edition(NamedTuple):
    authority: Authority
    body: bytes
    etag: str
    """From the content, so that it means the same on every replica."""


class Leases:
    def __init__(self, backend: Backend, access: Access, seconds: float, allow_lab: bool) -> None:
        self._backend, self._access = backend, access
        self._seconds, self._allow_lab = seconds, allow_lab
        self._editions: dict[str, _Edition] = {}
        self._waits: set[asyncio.Timeout] = set()

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/v1/authority/{agent:[^/]+}", self._lease)]

    async def release(self, _: web.Application) -> None:
        """Answer every held request now, so that a stop does not wait for them."""
        for wait in self._waits:
            if not wait.expired():
                wait.reschedule(0)

    async def _lease(self, request: web.Request) -> web.Response:
        agent, known = request.match_info["agent"], request.headers.get("If-None-Match", "")
        self._access.caller(request, "authority").need_agent(agent)
        seconds, edition = _wait_of(request), self._edition(agent)
        if edition.etag == known:
            await self._hold(agent, edition, seconds)
            # The token may have been revoked, or Kafka lost, while the request was held.
            self._access.caller(request, "authority", again=True).need_agent(agent)
            edition = self._edition(agent)
        headers = {"ETag": edition.etag, "Cache-Control": "no-store"}
        if edition.etag == known:
            return web.Response(status=HTTPStatus.NOT_MODIFIED, headers=headers)
        return web.Response(body=edition.body, content_type="application/json", headers=headers)

    async def _hold(self, agent: str, edition: _Edition, seconds: float) -> None:
        with suppress(TimeoutError), WAITING.track_inprogress():
            async with asyncio.timeout(seconds) as wait:
                self._waits.add(wait)
                try:
                    while (latest := self._edition(agent)).etag == edition.etag:
                        await self._backend.grants.changed(agent, latest.authority)
                finally:
                    self._waits.remove(wait)

    def _edition(self, agent: str) -> _Edition:
        authority, edition = self._backend.grants.authority(agent), self._editions.get(agent)
        # A paused authority lets nothing run, so it is safe to hand out whatever it may be missing.
        if not authority.pause and (doubt := self._backend.doubt()):
            raise BackendUnavailableError(doubt)
        if edition is None or edition.authority is not authority:
            lab = authority.policy.lab or any(change.policy.lab for change in authority.active)
            if lab and not self._allow_lab:
                raise RefusalError(
                    HTTPStatus.CONFLICT,
                    f"agent {agent!r} is under the lab policy, which is for benchmarks; "
                    "configure another, or set gateway.allow_lab",
                )
            body = msgspec.json.encode(Lease(agent, authority, self._seconds))
            edition = self._editions[agent] = _Edition(authority, body, f'"{digest(msgspec.Raw(body))}"')
        return edition


def _wait_of(request: web.Request) -> float:
    with suppress(ValueError):
        if (seconds := float(request.query.get("wait", 0))) >= 0:
            return min(seconds, LONGEST_WAIT)
    raise TroddenError("`wait` must be a number of seconds, 0 or more")
