"""Which convention a span follows, and the names under which they all label it."""

from contextlib import suppress
from typing import Protocol

from trodden.errors import TroddenError
from trodden.readers import langchain
from trodden.readers.otlp import genai, openinference, openllmetry
from trodden.readers.otlp.spans import Span, is_relevant
from trodden.readers.otlp.steps import Lost, Step, ToolRun, data, is_cut, result_text
from trodden.values import Json

SUBJECT = ("user.id", "enduser.id", "traceloop.association.properties.user_id")
MODEL = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name")

_AGENT = ("gen_ai.agent.name", "agent.name", "traceloop.workflow.name")
_KIND = (openinference.KIND, "gen_ai.operation.name", "traceloop.span.kind")


class Convention(Protocol):
    def is_step(self, span: Span) -> bool: ...

    def is_tool(self, span: Span) -> bool: ...

    def step_of(self, span: Span) -> Step: ...

    def tool_fields(self, span: Span) -> tuple[str | None, Json, Json]: ...


def convention_of(span: Span) -> Convention:
    if openinference.KIND in span.attributes:
        return openinference
    if openllmetry.is_used(span):
        return openllmetry
    return genai


def is_step(span: Span) -> bool:
    """A span with too many attributes may have lost the very one that says what it is."""
    unknown = span.dropped > 0 and is_relevant(span) and not span.first(_KIND)
    return unknown or convention_of(span).is_step(span)


def agent_of(span: Span) -> str | None:
    match data(span.attributes.get("metadata")):
        case {"lc_agent_name": str(name)} if name:
            return name
    return span.first(_AGENT)


def step_or_flaw(span: Span) -> Step | str:
    try:
        return convention_of(span).step_of(span)
    except Lost as lost:
        return str(lost)
    except TroddenError as error:
        return f"span {span.span_id} does not follow its convention ({error}): update the instrumentation"


def run_of(span: Span) -> ToolRun:
    name, arguments, answer = convention_of(span).tool_fields(span)
    call_id = span.first(["gen_ai.tool.call.id", "tool_call.id", "tool.id"])
    failed = span.failed or "error.type" in span.attributes
    # The span of a LangChain tool says OK even when its message says that the tool failed.
    if "tool_call_id" in (message := _langchain_fields(data(answer))):
        call_id, answer = str(message["tool_call_id"] or ""), message.get("content")
        failed |= message.get("status") == "error"
    text = None if answer is None or is_cut(span, answer) else result_text(answer)
    arguments = None if is_cut(span, arguments) else data(arguments)
    return ToolRun(span, name or span.name, call_id or "", arguments, text, failed)


def _langchain_fields(value: Json) -> dict[str, Json]:
    with suppress(TroddenError):
        if isinstance(value, dict) and langchain.is_message(value):
            return langchain.unwrapped(value)[1]
    return {}
