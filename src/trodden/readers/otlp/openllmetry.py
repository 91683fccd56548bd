"""OpenLLMetry's conventions: OpenTelemetry's names since it adopted them, and numbered attributes before."""

from trodden.readers.otlp import genai
from trodden.readers.otlp.spans import Span
from trodden.readers.otlp.steps import Lost, Part, Step, call, data, numbered, result, said, whole_messages
from trodden.values import Json

_NO_CONTENT = "message content was not captured: set TRACELOOP_TRACE_CONTENT=true"


def is_used(span: Span) -> bool:
    return any(key.startswith(("traceloop.", "llm.request.", "gen_ai.prompt.0.")) for key in span.attributes)


def is_step(span: Span) -> bool:
    return genai.is_step(span) or span.attributes.get("llm.request.type") in ("chat", "completion")


def is_tool(span: Span) -> bool:
    return genai.is_tool(span) or span.attributes.get("traceloop.span.kind") == "tool"


def step_of(span: Span) -> Step:
    if "gen_ai.input.messages" in span.attributes:
        return genai.step_of(span, _NO_CONTENT)
    tools = [
        {**tool, "parameters": data(tool.get("parameters") or tool.get("input_schema"))}
        for tool in numbered(span.attributes, "llm.request.functions")
    ]
    return Step(span, _parts(span, "gen_ai.prompt", "user"), _parts(span, "gen_ai.completion", "ai"), tools)


def tool_fields(span: Span) -> tuple[str | None, Json, Json]:
    name, given, answer = genai.tool_fields(span)
    given = data(span.attributes.get("traceloop.entity.input", given))
    answer = span.attributes.get("traceloop.entity.output", answer)
    match given:
        case {"inputs": dict(arguments)} | {"args": [], "kwargs": dict(arguments)}:
            given = arguments
        case {"input_str": text}:
            given = text
        case {"args": list(), "kwargs": dict()}:
            given = None
    match data(answer):
        case {"output": output, "kwargs": dict()}:
            answer = output
    return name or span.first(["traceloop.entity.name"]), given, answer


def _parts(span: Span, prefix: str, role: str) -> list[Part]:
    messages = whole_messages(span, prefix)
    if not any(key.startswith(("content", "tool_calls")) for message in messages for key in message):
        raise Lost(_NO_CONTENT)
    return [part for message in messages for part in _parts_of(message, message.get("role", role))]


def _parts_of(message: dict[str, Json], role: Json) -> list[Part]:
    content = message.get("content", "")
    if role in ("tool", "function"):
        return [result(message.get("tool_call_id"), None, content)]
    calls = [
        call(entry.get("id"), entry.get("name"), entry.get("arguments"))
        for entry in numbered(message, "tool_calls")
    ]
    texts, results, opaque = [], [], False
    for block in _blocks(content):
        match block:
            case {"type": "text" | "input_text" | "output_text", "text": text}:
                texts.append(text)
            case {"type": "tool_result"}:
                results.append(result(block.get("tool_use_id"), None, block.get("content", "")))
            case _:
                opaque = True
    return [*results, *said(role, texts, opaque), *calls]


def _blocks(content: Json) -> list[Json]:
    """Content that is more than text is written as the provider's own blocks, in JSON."""
    blocks = data(content)
    if isinstance(blocks, list) and blocks and all(isinstance(b, dict) and "type" in b for b in blocks):
        return blocks
    return [{"type": "text", "text": "" if content == "null" else content}]
