"""OpenTelemetry's conventions for generative AI."""

from trodden.errors import TroddenError
from trodden.readers.otlp.spans import Span
from trodden.readers.otlp.steps import DROPPED, Lost, Part, Step, call, data, result, said, structured
from trodden.values import Json

DETAILS = "gen_ai.client.inference.operation.details"
"""The log event that may hold a span's messages in its place."""
NO_CONTENT = (
    "message content was not captured: set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY and "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental"
)
TOOL_NAME = "gen_ai.tool.name"

_NO_PYDANTIC_CONTENT = "message content was not captured: set InstrumentationSettings(include_content=True)"
_OPERATION = "gen_ai.operation.name"
_THOUGHTS = ("reasoning", "thinking")


def is_step(span: Span) -> bool:
    return span.attributes.get(_OPERATION) in ("chat", "generate_content", "text_completion")


def is_tool(span: Span) -> bool:
    return span.attributes.get(_OPERATION) == "execute_tool"


def step_of(span: Span, no_content: str = NO_CONTENT) -> Step:
    if any(key.startswith("pydantic_ai.") for key in span.attributes):
        no_content = _NO_PYDANTIC_CONTENT
    given, answer = structured(span, "gen_ai.input.messages"), structured(span, "gen_ai.output.messages")
    if not given or answer is None:
        raise Lost(DROPPED if span.dropped else no_content)
    if span.attributes.get("gen_ai.request.choice.count", 1) != 1:
        answer = _objects(answer)[:1]
    try:
        parts = [*_instructions(span), *_parts(given)]
        return Step(span, parts, _parts(answer), _tools(span))
    except KeyError:
        raise Lost(no_content) from None


def tool_fields(span: Span) -> tuple[str | None, Json, Json]:
    """The tool's name, its arguments and its result."""
    get = span.attributes.get
    return span.first([TOOL_NAME]), get("gen_ai.tool.call.arguments"), get("gen_ai.tool.call.result")


def _instructions(span: Span) -> list[Part]:
    key = "gen_ai.system_instructions"
    given = span.attributes.get(key)
    if isinstance(given, str) and not given.startswith(("[{", "[]")):
        return said("system", [given])
    return _parts([{"role": "system", "parts": structured(span, key)}]) if given else []


def _tools(span: Span) -> list[Json]:
    tools = data(span.attributes.get("gen_ai.tool.definitions"))
    return tools if isinstance(tools, list) else []


def _objects(value: Json) -> list[dict[str, Json]]:
    if not isinstance(value, list) or not all(isinstance(inner, dict) for inner in value):
        raise TroddenError("messages and their `parts` must be lists of objects")
    return value


def _parts(messages: Json) -> list[Part]:
    parts = []
    for message in _objects(messages):
        texts, calls, opaque = [], [], False
        for part in _objects(message.get("parts")):
            kind = part.get("type")
            if kind == "text":
                texts.append(part["content"])
            elif kind == "tool_call":
                calls.append(call(part.get("id"), part.get("name"), part.get("arguments")))
            elif kind == "tool_call_response":
                value = part["response"] if "response" in part else part["result"]
                parts.append(result(part.get("id"), part.get("name"), value))
            else:
                opaque |= kind not in _THOUGHTS
        if message.get("role") == "tool":
            parts += [result(message.get("tool_call_id"), None, text) for text in texts]
        else:
            parts += [*said(message.get("role"), texts, opaque), *calls]
    return parts
