"""Tells a record's format by its content, and hands it to that format's reader."""

from collections.abc import Callable
from typing import TypeAlias

from trodden.errors import TroddenError
from trodden.readers import anthropic, atif, chat, langchain, responses, tau
from trodden.readers.conversation import objects_in
from trodden.readers.decoding import excerpt
from trodden.readers.envelope import wrap
from trodden.trace import Trace, Transcript
from trodden.values import Json

Record: TypeAlias = dict[str, Json]

_WHOLE_RECORDS: dict[str, tuple[Callable[[Record], bool], Callable[[Record], Trace]]] = {
    "atif": (atif.is_trajectory, atif.trace_of),
    "tau-bench": (tau.is_result, tau.trace_of_result),
    "tau2-bench": (tau.is_simulation, tau.trace_of_simulation),
}


def episodes_in(value: Json) -> list[Json]:
    """A list is one conversation if it holds messages, and otherwise one episode for each entry."""
    if isinstance(value, dict) and "simulations" in value and "messages" not in value:
        return tau.simulations_in(value)
    return value if isinstance(value, list) and not _is_conversation(value) else [value]


def is_episode(value: Json) -> bool:
    if not isinstance(value, dict):
        return _is_conversation(value)
    return _conversation_key(value) is not None or any(fits(value) for fits, _ in _WHOLE_RECORDS.values())


def read_episode(value: Json) -> tuple[str, Trace]:
    """The name of its format, and its trace."""
    record = {"messages": value} if _is_conversation(value) else value
    if not isinstance(record, dict):
        raise TroddenError(f"a trace must be an object or a list of messages, not {excerpt(record)}")
    for name, (fits, read) in _WHOLE_RECORDS.items():
        if fits(record):
            return name, read(record)
    key = _conversation_key(record)
    if key is None and _is_message(record):
        raise TroddenError("it is one message, not a trace; put a conversation in one list (jq -s . FILE)")
    if key is None:
        raise TroddenError("it has no `messages`, and is in none of the other formats that Trodden reads")
    fields = {field: inner for field, inner in record.items() if field != key}
    name, transcript = _read_conversation(key, record[key], fields)
    return name, wrap(transcript, fields)


def _read_conversation(key: str, messages: Json, fields: Record) -> tuple[str, Transcript]:
    """Takes out of `fields` what belongs to the conversation."""

    def has(fits: Callable[[Record], bool]) -> bool:
        return isinstance(messages, list) and any(isinstance(m, dict) and fits(m) for m in messages)

    if has(langchain.is_message):
        return "langchain", langchain.transcript_of(messages)
    if key != "messages" or has(responses.is_item):
        items = responses.items_of(messages) + objects_in(fields, "output")
        fields.pop("output", None)
        if flaws := responses.flaws_of(fields, items):
            fields["flaws"] = flaws
        return "openai-responses", responses.transcript_of(items, fields.pop("instructions", None))
    if has(anthropic.is_message) or (isinstance(fields.get("system"), str | list) and not has(_is_chat)):
        return "anthropic", anthropic.transcript_of(messages, fields.pop("system", None))
    return "openai-chat", chat.transcript_of(messages)


def _conversation_key(record: Record) -> str | None:
    if "messages" in record:
        return "messages"
    if isinstance(record.get("input"), str) and _is_conversation(record.get("output")):
        return "input"
    return next((key for key in ("input", "items") if _is_conversation(record.get(key))), None)


def _is_chat(message: Record) -> bool:
    return message.get("role") not in ("user", "assistant") or bool(
        {"tool_calls", "function_call"} & {*message}
    )


def _is_message(value: Json) -> bool:
    if not isinstance(value, dict) or "messages" in value:
        return False
    return "role" in value or langchain.is_message(value) or responses.is_item(value)


def _is_conversation(value: Json) -> bool:
    return isinstance(value, list) and any(map(_is_message, value))
