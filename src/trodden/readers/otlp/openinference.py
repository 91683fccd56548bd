"""The OpenInference conventions."""

from trodden.readers.otlp.spans import Span
from trodden.readers.otlp.steps import Lost, Part, Step, call, data, numbered, result, said, whole_messages
from trodden.values import Json

KIND = "openinference.span.kind"

_HIDDEN = "__REDACTED__"
_NO_CONTENT = (
    "message content was hidden: unset OPENINFERENCE_HIDE_{0}S, OPENINFERENCE_HIDE_{0}_MESSAGES and "
    "OPENINFERENCE_HIDE_{0}_TEXT"
)


def is_step(span: Span) -> bool:
    return span.attributes.get(KIND) == "LLM"


def is_tool(span: Span) -> bool:
    return span.attributes.get(KIND) == "TOOL"


def step_of(span: Span) -> Step:
    tools = [data(tool.get("tool.json_schema")) for tool in numbered(span.attributes, "llm.tools")]
    return Step(span, _parts(span, "input"), _parts(span, "output"), tools)


def tool_fields(span: Span) -> tuple[str | None, Json, Json]:
    values = [span.attributes.get(key) for key in ("input.value", "output.value")]
    given, answer = (None if value == _HIDDEN else value for value in values)
    return span.first(["tool.name"]), given, answer


def _parts(span: Span, side: str) -> list[Part]:
    messages = whole_messages(span, f"llm.{side}_messages")
    if not messages or any(_HIDDEN in message.values() for message in messages):
        raise Lost(_NO_CONTENT.format(side.upper()))
    return [part for message in messages for part in _parts_of(message)]


def _parts_of(message: dict[str, Json]) -> list[Part]:
    role, call_id = message.get("message.role"), message.get("message.tool_call_id")
    contents = numbered(message, "message.contents")
    kinds = [content.get("message_content.type", "text") for content in contents]
    texts = [
        content.get("message_content.text", "")
        for content, kind in zip(contents, kinds, strict=True)
        if kind == "text"
    ]
    if "message.content" in message:
        texts = [message["message.content"]]
    if role in ("tool", "function") or call_id:
        value = texts[0] if len(texts) == 1 else "\n".join(map(str, texts))
        return [result(call_id, message.get("message.name"), value)]
    calls = [
        call(*(entry.get(f"tool_call.{key}") for key in ("id", "function.name", "function.arguments")))
        for entry in numbered(message, "message.tool_calls")
    ]
    if name := message.get("message.function_call_name"):
        calls.append(call("", name, message.get("message.function_call_arguments_json")))
    return [*said(role, texts, any(kind != "text" for kind in kinds)), *calls]
