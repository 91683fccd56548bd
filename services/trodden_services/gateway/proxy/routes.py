"""Answers a model request with a procedure's calls, or passes it on."""

import logging
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from typing import NamedTuple

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import Counter

from trodden.api import LARGEST_BODY
from trodden.errors import TroddenError
from trodden.tokens import AGENT_RIGHTS
from trodden.trace import Transcript
from trodden_services.gateway.access import Access
from trodden_services.gateway.proxy.anthropic import Messages
from trodden_services.gateway.proxy.chat import Chat
from trodden_services.gateway.proxy.deputy import Consultation, Deputy
from trodden_services.gateway.proxy.dialect import Body, Dialect, Offer, events_in
from trodden_services.gateway.proxy.hints import Hints
from trodden_services.gateway.proxy.notes import Note, Notes
from trodden_services.gateway.proxy.responses import Responses
from trodden_services.gateway.proxy.schemas import allows
from trodden_services.gateway.proxy.upstream import Upstream, relay
from trodden_services.gateway.replies import RefusalError, reply

log = logging.getLogger(__name__)

_FATES = Counter("trodden_proxy_requests", "Model requests, by who answered", ["api", "by"])
_FAULTS = Counter("trodden_proxy_faults", "Times that Trodden failed and stood aside")
_DIALECTS: tuple[Dialect, ...] = (Chat(), Responses(), Messages())
# What is meant for Trodden or a collector stays here, even where this gateway has no such route.
_NEVER_PASSED_ON = ("erasures", "logs", "metrics")
_NOT_ABOUT_THE_CALLS = (401, 402, 403, 407, 408, 413, 429)
_MOST_ROUTES = 10_000
_LONGEST_MODEL = 256


class _Route(NamedTuple):
    agent: str
    api: str
    model: str


@dataclass
class _Exchange:
    dialect: Dialect
    body: Body
    transcript: Transcript
    route: _Route
    holds_our_calls: bool
    consultation: Consultation | None = None
    notes: list[Note] = field(default_factory=list)


class Proxy:
    def __init__(
        self, deputy: Deputy, access: Access, upstream: Upstream, own_paths: Collection[str]
    ) -> None:
        self._deputy, self._access, self._upstream = deputy, access, upstream
        self._own = {path.split("/")[2] for path in own_paths if path.startswith("/v1/")}
        self._own.update(_NEVER_PASSED_ON)
        self._notes, self._hints = Notes(), Hints()
        self._refused: OrderedDict[_Route, None] = OrderedDict()

    def routes(self) -> list[web.RouteDef]:
        spoken = [
            web.post(
                f"/v1/{dialect.path}", partial(_refusing_as_a_provider, partial(self._converse, dialect))
            )
            for dialect in _DIALECTS
        ]
        return [*spoken, web.route("*", "/v1/{rest:.*}", partial(_refusing_as_a_provider, self._pass_on))]

    async def _pass_on(self, request: web.Request) -> web.StreamResponse:
        segments = request.path.replace("\\", "/").split("/")
        if segments[2] in self._own or ".." in segments:
            raise web.HTTPNotFound
        self._admit(request)
        answer = await self._upstream.send(request, request.content if request.body_exists else None)
        return (await relay(request, answer))[0]

    def _admit(self, request: web.Request) -> str:
        caller = self._access.caller(request, *AGENT_RIGHTS, beside_key=True)
        return caller.agent_of(request, request.headers.get("Trodden-Agent"))

    async def _converse(self, dialect: Dialect, request: web.Request) -> web.StreamResponse:
        agent, data = self._admit(request), await _beginning(request)
        exchange = None
        if len(data) <= LARGEST_BODY:
            with _standing_aside():
                exchange = self._read(dialect, agent, data)
        if exchange is None:
            _FATES.labels(dialect.path, "model").inc()
            body = data if len(data) <= LARGEST_BODY else _with_rest(data, request)
            return (await relay(request, await self._upstream.send(request, body)))[0]
        with _standing_aside():
            if (response := await self._answer(request, agent, exchange)) is not None:
                _FATES.labels(dialect.path, "trodden").inc()
                return response
        _FATES.labels(dialect.path, "model").inc()
        if exchange.holds_our_calls:
            with _standing_aside():
                current = exchange.consultation.decision.note if exchange.consultation else ""
                exchange.notes = self._notes.of(agent, exchange.transcript, current)
        if self._deputy.advises(agent):
            with _standing_aside():
                exchange.notes += self._hints.of(agent, exchange.transcript, partial(self._advice, exchange))
        return await self._ask_model(request, exchange, data)

    def _advice(self, exchange: _Exchange) -> str:
        """None under signed thinking, where a restart would lose the words and so break the conversation."""
        dialect, body = exchange.dialect, exchange.body
        if exchange.consultation is None or dialect.signs_thinking(body):
            return ""
        return self._deputy.advice(exchange.consultation, exchange.transcript, dialect.offer(body).tools)

    def _read(self, dialect: Dialect, agent: str, data: bytes) -> _Exchange | None:
        """None for a request that only the provider can judge."""
        with suppress(msgspec.DecodeError, TroddenError):
            body = msgspec.json.decode(data, type=dict)
            if not isinstance(model := body.get("model"), str):
                return None
            route = _Route(agent, dialect.path, model[:_LONGEST_MODEL])
            if dialect.refers_to_our_answer(body):
                self._stop_answering(route, "the agent gave the id of an answer that the provider never saw")
            if (transcript := dialect.transcript(body)) is not None:
                return _Exchange(dialect, body, transcript, route, any(c.issued for c in transcript.calls))
        return None

    async def _answer(self, request: web.Request, agent: str, exchange: _Exchange) -> web.Response | None:
        dialect, body, offer = exchange.dialect, exchange.body, Offer()
        if exchange.route not in self._refused:
            with _standing_aside():
                offer = dialect.offer(body)
        # Asked even when no call can be made: it records, and it knows what a stopped run has written.
        try:
            consultation = self._deputy.consider(agent, exchange.transcript, offer.tools, request.headers)
        except TroddenError as error:
            log.warning("Trodden stood aside: %s", error)
            return None
        exchange.consultation = consultation
        calls = consultation.decision.calls[: None if offer.parallel else 1]
        if not calls or any(call.name not in offer.tools for call in calls):
            return None
        if not all(allows(body["tools"], call) for call in calls):
            consultation.decision = consultation.decision.stopped(
                "the request's schema does not allow the call"
            )
            return None
        answer = dialect.answer(body, calls)
        if body.get("stream"):
            response = web.Response(body=dialect.events(body, answer), content_type="text/event-stream")
        else:
            response = reply(answer)
        response.headers.update(consultation.headers)
        response.headers["Trodden-Version"] = consultation.decision.version or ""
        if not await self._deputy.issued(consultation, calls):
            return None
        self._report(exchange, lambda: dialect.reply(answer))
        return response

    async def _ask_model(self, request: web.Request, exchange: _Exchange, data: bytes) -> web.StreamResponse:
        notes, dialect = exchange.notes, exchange.dialect
        send = partial(self._upstream.send, request, readable=True)
        answer = await send(_amended(exchange, data, notes))
        if answer.status == HTTPStatus.BAD_REQUEST and any(note.guessed for note in notes):
            # The model may have signed its thinking over a conversation that had no note.
            answer.release()
            answer = await send(_amended(exchange, data, [note for note in notes if not note.guessed]))
        if (
            exchange.holds_our_calls
            and answer.status // 100 == 4
            and answer.status not in _NOT_ABOUT_THE_CALLS
        ):
            self._stop_answering(exchange.route, f"the provider met Trodden's calls with {answer.status}")
        response, copy = await relay(
            request, answer, exchange.consultation.headers if exchange.consultation else None
        )

        def said() -> list[Body]:
            if answer.status != HTTPStatus.OK or not copy:
                return []
            if answer.content_type == "text/event-stream":
                return dialect.streamed_reply(events_in(copy))
            return dialect.reply(msgspec.json.decode(copy))

        self._report(exchange, said)
        return response

    def _stop_answering(self, route: _Route, cause: str) -> None:
        if route not in self._refused:
            log.warning("%s; until a restart, only the model answers here", cause, extra=route._asdict())
        self._refused[route] = None
        if len(self._refused) > _MOST_ROUTES:
            self._refused.popitem(last=False)

    def _report(self, exchange: _Exchange, said: Callable[[], list[Body]]) -> None:
        def whole() -> Transcript:
            with _standing_aside():
                return exchange.dialect.transcript(exchange.body, said()) or exchange.transcript
            return exchange.transcript

        if exchange.consultation is not None:
            with _standing_aside():
                self._deputy.saw(exchange.consultation, whole, exchange.body["model"])


async def _refusing_as_a_provider(handler: Handler, request: web.Request) -> web.StreamResponse:
    """The vendors' clients show an error's message only if it comes in this shape."""
    try:
        return await handler(request)
    except TroddenError as error:
        status = error.status if isinstance(error, RefusalError) else HTTPStatus.BAD_REQUEST
        return reply({"type": "error", "error": {"type": "trodden_error", "message": str(error)}}, status)


@contextmanager
def _standing_aside() -> Iterator[None]:
    """Whatever goes wrong in Trodden, the agent must still reach its model."""
    try:
        yield
    except Exception as error:
        _FAULTS.inc()
        # The error's text may quote the conversation.
        log.warning("Trodden stood aside after a %s", type(error).__name__)


def _amended(exchange: _Exchange, data: bytes, notes: Sequence[Note]) -> bytes:
    """The very bytes that came, unless something had to be added."""
    if exchange.holds_our_calls or notes:
        with _standing_aside():
            body = msgspec.json.decode(data)
            exchange.dialect.adapt(body)
            for note in notes:
                exchange.dialect.annotate(body, note.call_id, note.text)
            if body != exchange.body:
                return msgspec.json.encode(body)
    return data


async def _beginning(request: web.Request) -> bytes:
    """The whole body, or a little more of it than Trodden reads."""
    data = bytearray()
    try:
        while len(data) <= LARGEST_BODY and (chunk := await request.content.readany()):
            data += chunk
    except (web.RequestPayloadError, ConnectionError):
        raise RefusalError(HTTPStatus.BAD_REQUEST, "the body is cut off") from None
    return bytes(data)


async def _with_rest(beginning: bytes, request: web.Request) -> AsyncIterator[bytes]:
    yield beginning
    async for chunk in request.content.iter_any():
        yield chunk
