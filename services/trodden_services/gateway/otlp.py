"""The OTLP/HTTP receiver. It stores what concerns agents, and the historian assembles it."""

import asyncio
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from http import HTTPStatus

from aiohttp import web
from msgspec.structs import replace

from trodden.errors import TroddenError
from trodden.events import Event, SpansArrived
from trodden.readers.otlp.conventions import SUBJECT
from trodden.readers.otlp.episodes import conversation_of, outcomes
from trodden.readers.otlp.genai import DETAILS
from trodden.readers.otlp.spans import EVALUATION, Span, decode_logs, decode_traces, is_relevant
from trodden.redaction import redact_value
from trodden.values import digest
from trodden_services.fleet.settings import GatewaySettings
from trodden_services.gateway.access import Access, Caller
from trodden_services.gateway.backend import Backend, BackendUnavailableError
from trodden_services.gateway.metrics import LINES
from trodden_services.gateway.otlp_limits import MOST_REPEATED, check_count, check_parts
from trodden_services.gateway.otlp_replies import LOGS, TRACES, exported, is_json
from trodden_services.gateway.replies import RefusalError, body_of

MOST_IN_HAND = 16
"""Requests. Each may hold a whole body, so this bounds the receiver's memory."""
_READ_SECONDS = 30
_LATEST_TIME = 2**63 - 1
_LONGEST_NAME = 1000
_RIGHT_FOR = {EVALUATION: "outcomes", DETAILS: "traces"}
_VERDICT = (
    "gen_ai.evaluation.name",
    "gen_ai.evaluation.score.label",
    "gen_ai.evaluation.score.value",
    "gen_ai.response.id",
)


@dataclass
class _Intake:
    events: list[Event] = field(default_factory=list)
    accepted: int = 0
    rejected: int = 0
    cause: str = ""

    def reject(self, cause: str) -> None:
        self.rejected, self.cause = self.rejected + 1, self.cause or cause


class Receiver:
    def __init__(self, backend: Backend, access: Access, settings: GatewaySettings) -> None:
        self._backend, self._access, self._settings = backend, access, settings
        self._key = (
            settings.redaction_key.reveal().encode() if settings.redaction_key else secrets.token_bytes(32)
        )
        # One thread, because a decoded body is many times its size.
        self._thread, self._in_hand = ThreadPoolExecutor(1), 0

    def routes(self) -> list[web.RouteDef]:
        return [web.post(TRACES, self._export), web.post(LOGS, self._export)]

    async def _export(self, request: web.Request) -> web.Response:
        logs = request.path == LOGS
        caller = self._access.caller(request) if logs else self._access.caller(request, "traces")
        if "outcomes" not in caller.rights:
            caller.need("traces")
        agent, as_json = caller.agent_of(request), is_json(request)
        if doubt := self._backend.doubt():
            # It may not yet know which fields the operator wants redacted.
            raise BackendUnavailableError(doubt)
        if self._in_hand >= MOST_IN_HAND:
            raise RefusalError(HTTPStatus.TOO_MANY_REQUESTS, f"{MOST_IN_HAND} exports are in hand; try again")
        self._in_hand += 1
        try:
            body = await _in_time(request)
            intake = await asyncio.get_running_loop().run_in_executor(
                self._thread, self._logs if logs else self._traces, body, as_json, agent, caller
            )
            await self._backend.publish(intake.events)
        finally:
            self._in_hand -= 1
        LINES.labels("log" if logs else "span", "accepted").inc(intake.accepted)
        LINES.labels("log" if logs else "span", "rejected").inc(intake.rejected)
        return exported(request, intake.rejected, intake.cause)

    def _traces(self, body: bytes, as_json: bool, agent: str, _: Caller) -> _Intake:
        check_parts(body, as_json, logs=False)
        decoded = decode_traces(body, as_json, MOST_REPEATED)
        check_count(len(decoded))
        # Only a log record can be an outcome, and the reader knows one by its name.
        spans = [replace(s, name="") if s.name == EVALUATION else s for s in decoded]
        # Other spans link those of models and tools, and often only a web server's names the conversation.
        return self._taken(agent, [s if is_relevant(s) else self._bare(s, SUBJECT) for s in spans], _Intake())

    def _logs(self, body: bytes, as_json: bool, agent: str, caller: Caller) -> _Intake:
        """An agent's exporter sends all its logs, so the rest are passed over without complaint."""
        check_parts(body, as_json, logs=True)
        intake, kept = _Intake(), []
        for record in decode_logs(body, as_json, MOST_REPEATED):
            right = _RIGHT_FOR.get(record.name)
            if right is None:
                continue
            if right not in caller.rights:
                intake.reject(f"{record.name} needs the `{right}` right, which this token lacks")
            elif not (record.trace_id or conversation_of(record, self._settings.id_attributes)):
                intake.reject(f"{record.name} names neither a conversation nor a trace")
            elif record.name == DETAILS:
                kept.append(record)
            elif outcomes([record], self._settings.id_attributes):
                kept.append(replace(self._bare(record, _VERDICT), name=EVALUATION))
        check_count(len(kept))
        return self._taken(agent, kept, intake)

    def _taken(self, agent: str, spans: list[Span], intake: _Intake) -> _Intake:
        by_trace = defaultdict[str, list[Span]](list)
        for span in spans:
            if max(span.start, span.end) > _LATEST_TIME:
                intake.reject("a time is not in nanoseconds since 1970")
            elif len(conversation_of(span, self._settings.id_attributes) or span.trace_id) > _LONGEST_NAME:
                intake.reject(f"a conversation's id may have {_LONGEST_NAME:,} characters")
            else:
                by_trace[span.trace_id].append(span)
        fields = self._backend.grants.secret_fields(agent)
        if clean := [span for trace in by_trace.values() for span in self._redacted(trace, fields)]:
            intake.events += self._pieces(agent, clean, intake)
        return intake

    def _bare(self, span: Span, keys: Sequence[str] = ()) -> Span:
        wanted = (*self._settings.id_attributes, *keys)
        return replace(
            span, name="", attributes={k: span.attributes[k] for k in wanted if k in span.attributes}
        )

    def _redacted(self, spans: list[Span], fields: Sequence[str]) -> Iterator[Span]:
        """Together, since a value may be known for a secret in only one. Ids stay, for outcomes to name."""
        clean = redact_value([[span.name, span.attributes] for span in spans], fields, self._key)
        for span, (name, attributes) in zip(spans, clean, strict=True):
            yield replace(span, name=name, attributes=attributes | self._bare(span).attributes)

    def _pieces(self, agent: str, spans: Sequence[Span], intake: _Intake) -> Iterator[Event]:
        now = time.time()
        event = SpansArrived(
            id=digest("spans", agent, spans),
            agent=agent,
            at=now,
            spans=tuple(spans),
            id_attributes=self._settings.id_attributes,
            due=now + self._settings.quiet_seconds,
        )
        try:
            self._backend.check(event)
        except TroddenError as error:
            if len(spans) == 1:
                intake.reject(f"a span is too large: {error}")
                return
            for half in spans[: len(spans) // 2], spans[len(spans) // 2 :]:
                yield from self._pieces(agent, half, intake)
        else:
            intake.accepted += len(spans)
            yield event


async def _in_time(request: web.Request) -> bytes:
    """A sender that stalls must not keep its place for ever."""
    try:
        return await asyncio.wait_for(body_of(request), _READ_SECONDS)
    except TimeoutError:
        raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, f"the body took over {_READ_SECONDS} s") from None
