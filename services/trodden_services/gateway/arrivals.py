"""The routes that take episodes, outcomes and reports of issued calls, a line at a time."""

import asyncio
import time
from collections.abc import Callable
from functools import cache, partial
from http import HTTPStatus

import msgspec
from aiohttp import web

from trodden.api import MOST_LINES, Calls, Outcome, Receipt, Rejection
from trodden.errors import TroddenError
from trodden.events import ANY_AGENT, CallsReported, Event, OutcomeRecorded, TraceArrived
from trodden.issuing import issue_of
from trodden.readers.chat import trace_of
from trodden.readers.decoding import parse, text_of
from trodden.redaction import redact_trace
from trodden.trace import DEFAULT_AGENT
from trodden.values import digest
from trodden_services.gateway.access import Access, Caller
from trodden_services.gateway.backend import Backend, BackendUnavailableError
from trodden_services.gateway.metrics import LINES
from trodden_services.gateway.replies import RefusalError, body_of, decoded, reply

_Reader = Callable[[bytes, Caller, str], Event]
"""From a line, its sender, and the agent of lines that name none."""


class Arrivals:
    def __init__(self, backend: Backend, access: Access) -> None:
        self._backend, self._access = backend, access

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/v1/episodes", self._episodes),
            web.post("/v1/outcomes", self._outcomes),
            web.post("/v1/executions", self._executions),
        ]

    async def _episodes(self, request: web.Request) -> web.Response:
        caller = self._access.caller(request, "traces")
        if doubt := self._backend.doubt():
            # It may not yet know which fields the operator wants redacted.
            raise BackendUnavailableError(doubt)
        fields = cache(self._backend.grants.secret_fields)
        return await self._take(request, caller, "episode", partial(_episode, fields))

    async def _outcomes(self, request: web.Request) -> web.Response:
        return await self._take(request, self._access.caller(request, "outcomes"), "outcome", _outcome)

    async def _executions(self, request: web.Request) -> web.Response:
        return await self._take(request, self._access.caller(request, "authority"), "execution", _calls)

    async def _take(self, request: web.Request, caller: Caller, kind: str, read: _Reader) -> web.Response:
        usual = caller.agent_of(request)
        lines = _lines(await body_of(request), request.content_type)
        # In a thread, so that a large batch does not hold up a quarantine.
        events, errors = await asyncio.to_thread(self._read, lines, lambda line: read(line, caller, usual))
        await self._backend.publish(events)
        LINES.labels(kind, "accepted").inc(len(events))
        LINES.labels(kind, "rejected").inc(len(errors))
        receipt = Receipt(len(events), tuple(Rejection(line, str(error)) for line, error in errors.items()))
        if events or not errors:
            return reply(receipt)
        forbidden = all(isinstance(error, RefusalError) for error in errors.values())
        first = receipt.rejected[0]
        return reply(
            {"error": f"line {first.line}: {first.error}", **msgspec.structs.asdict(receipt)},
            HTTPStatus.FORBIDDEN if forbidden else HTTPStatus.UNPROCESSABLE_ENTITY,
        )

    def _read(
        self, lines: list[bytes], read: Callable[[bytes], Event]
    ) -> tuple[list[Event], dict[int, TroddenError]]:
        events, errors = [], {}
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    event = read(line)
                    self._backend.check(event)
                    events.append(event)
            except TroddenError as error:
                errors[number] = error
        return events, errors


def _lines(body: bytes, content_type: str) -> list[bytes]:
    if content_type == "application/json":
        return [body]
    lines = body.rstrip().split(b"\n", MOST_LINES)
    if len(lines) > MOST_LINES:
        raise RefusalError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"a body may hold {MOST_LINES:,} lines")
    return lines


def _episode(
    fields: Callable[[str], tuple[str, ...]], line: bytes, caller: Caller, usual: str
) -> TraceArrived:
    trace = trace_of(parse(text_of(line)))
    trace.agent = _agent(trace.agent, caller, usual)
    if trace.success is not None and "outcomes" not in caller.rights:
        raise RefusalError(
            HTTPStatus.FORBIDDEN, "`success` needs the `outcomes` right, which this token lacks"
        )
    trace = redact_trace(trace, fields(trace.agent))
    return TraceArrived(id=digest("arrived", trace), agent=trace.agent, at=time.time(), trace=trace)


def _outcome(line: bytes, caller: Caller, usual: str) -> OutcomeRecorded:
    outcome = decoded(line, Outcome)
    agent = _agent(outcome.agent or DEFAULT_AGENT, caller, usual)
    return msgspec.structs.replace(outcome, agent=agent).recorded(time.time())


def _calls(line: bytes, caller: Caller, agent: str) -> CallsReported:
    told = decoded(line, Calls)
    if not all(issue_of(call.id) for call in told.calls):
        raise TroddenError("a call's `id` is not one that Trodden issued")
    identity, at = digest("calls", agent, told), min(told.at, time.time())
    return CallsReported(id=identity, agent=agent, at=at, trace=told.trace, calls=told.calls)


def _agent(named: str, caller: Caller, usual: str) -> str:
    agent = usual if named == DEFAULT_AGENT else named
    if agent == ANY_AGENT:
        raise TroddenError(f"{ANY_AGENT!r} stands for every agent, so it cannot be the name of one")
    caller.need_agent(agent)
    return agent
