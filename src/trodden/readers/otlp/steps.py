"""What a span says of a model's turn or a tool's run, in no convention's words."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Literal

import msgspec
from msgspec import Struct

from trodden.errors import TroddenError
from trodden.readers.decoding import data_in, parse_bounded, sound
from trodden.readers.otlp.spans import Span
from trodden.values import Json, canonical, plain

CUT = (
    "attribute values were cut off: unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and "
    "OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT, and any truncation in the collector"
)
DROPPED = "attributes were dropped from a span: raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT, for example to 100000"

_OPENS_AS_DATA = re.compile(r"""\s*[\[{]+\s*["']""")


class Lost(TroddenError):
    """The span lacks some of what was said. The message names the setting to change."""


class Part(Struct, frozen=True, dict=True):
    """One thing said or done. Conventions group these into messages differently, so parts are compared."""

    kind: Literal["system", "user", "reply", "call", "result"]
    content: Json
    """Text, or a call's arguments."""
    id: str = ""
    name: str = ""
    opaque: bool = False

    @property
    def by_model(self) -> bool:
        return self.kind in ("reply", "call")

    @cached_property
    def mark(self) -> tuple[str, str, Json]:
        """What stays the same when history is resent. Agents shorten old results, and rewrite ids."""
        if self.kind == "call":
            return self.kind, self.name, canonical(plain(self.content))
        return self.kind, "", None if self.kind == "result" else self.content.strip()


class Step(Struct, frozen=True):
    """One request to a model, and its answer."""

    span: Span
    given: list[Part]
    answer: list[Part]
    tools: list[Json]


class ToolRun(Struct, frozen=True):
    span: Span
    name: str
    id: str
    arguments: Json
    text: str | None
    failed: bool


def said(role: Json, texts: Iterable[Json], opaque: bool = False) -> list[Part]:
    text = "\n".join(map(str, texts))
    if role in ("system", "developer"):
        return [Part("system", text)]
    if role in ("assistant", "model", "ai"):
        return [Part("reply", text)] if text.strip() else []
    return [Part("user", text, opaque=opaque)] if text or opaque else []


def call(call_id: Json, name: Json, arguments: Json) -> Part:
    if not name:
        raise TroddenError("a tool call has no name")
    given = {} if arguments in (None, "") else data(arguments)
    return Part("call", given, str(call_id or ""), str(name))


def result(call_id: Json, name: Json, value: Json) -> Part:
    return Part("result", result_text(value), str(call_id or ""), str(name or ""))


def result_text(value: Json) -> str:
    """One spelling, since a tool's span and the model's next input write the same result differently."""
    if isinstance(value, str) and not isinstance(decoded := data(value), dict | list):
        return value
    return msgspec.json.encode(decoded if isinstance(value, str) else value).decode()


def data(value: Json) -> Json:
    """The object or list that a text spells, in JSON or as Python prints it; anything else as it is."""
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[")):
        return value
    return data_in(value)


def structured(span: Span, key: str) -> Json:
    """An attribute that the convention says is structured, and that may be written as JSON text."""
    value = span.attributes.get(key)
    if not isinstance(value, str):
        return value
    if is_cut(span, value):
        raise Lost(CUT)
    return sound(parse_bounded(value))


def is_cut(span: Span, value: Json) -> bool:
    """Cutting leaves no mark, but all that is cut has the same length, and some of it is broken JSON."""
    if not isinstance(value, str):
        return False
    texts = [text for text in span.attributes.values() if isinstance(text, str)]
    return len(value) == max(map(len, texts), default=0) and any(
        len(text) == len(value) and _OPENS_AS_DATA.match(text) and _is_unclosed(text) for text in texts
    )


def _is_unclosed(text: str) -> bool:
    unbalanced = text.count("{") > text.count("}") or text.count("[") > text.count("]")
    return unbalanced and isinstance(data(text), str)


def numbered(attributes: dict[str, Json], prefix: str) -> list[dict[str, Json]]:
    """A list of objects that was flattened into keys such as `prefix.0.role`."""
    entries: dict[int, dict[str, Json]] = {}
    for key, value in attributes.items():
        if key.startswith(f"{prefix}."):
            number, _, rest = key[len(prefix) + 1 :].partition(".")
            if number.isdecimal() and len(number) < 10:
                entries.setdefault(int(number), {})[rest] = value
    return [entries[number] for number in sorted(entries)]


def whole_messages(span: Span, prefix: str) -> list[dict[str, Json]]:
    """Flattened messages, which look sound when some of their attributes are gone or cut."""
    if span.dropped:
        raise Lost(DROPPED)
    messages = numbered(span.attributes, prefix)
    values = (value for message in messages for value in message.values() if isinstance(value, str))
    if is_cut(span, max(values, key=len, default=None)):
        raise Lost(CUT)
    return messages
