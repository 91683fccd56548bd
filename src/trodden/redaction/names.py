"""The names of fields that hold secrets."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Literal, TypeAlias

from trodden.catalogue import Tool
from trodden.values import Json

Kind: TypeAlias = Literal["", "password", "token", "header", "cookie", "named"]
"""A person chooses a password, so it may look like anything. A machine makes a token."""

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")
_PAGING = re.compile(
    r"(?:^|_)(?:(?:next|prev)?page|paging|pagination|next|prev|previous|start|starting|after|cursor|continu\w*?|sync"
    r"|delta|resum\w*?|scroll|idempoten\w*?)_?(?:page_)?token$"
)
_COUNTING = re.compile(
    r"(?:^|_)(?:max|min|num|n|per|total|first|last|stop|eos|bos|pad|has|is|use|needs?|requires?)_"
)
_ASKING = re.compile(r"(?:has|is|needs?|requires?)_")
_KINDS: dict[Kind, str] = {
    "password": r"[a-z]*pass_?(?:word|wd|phrase|code)s?(?:_hash|_confirm[a-z]*)?"
    r"|(?:db|user|smtp|admin|redis|mysql|pg|mail|ftp|root)_pass|secret_key_base"
    r"|[a-z]*secrets?(?:_string)?|pwd|t?otp(?:_code)?|pin|cvv|cvc|(?:mfa|recovery|backup)_codes?",
    "header": r"authorization",
    "cookie": r"cookies?",
    "token": r"[a-z]*token|(?:access|refresh|api|auth)_tokens|jwt|bearer|auth|credentials?"
    r"|[a-z]*sessid|jsessionid"
    r"|(?:api|access|secret|private|signing|encryption|session|subscription|account|auth|master"
    r"|application|client|stripe|openai)_?keys?",
}
_ENDINGS = {kind: re.compile(rf"(?:^|_)(?:{words})(?:_value|_header)?$") for kind, words in _KINDS.items()}
_LONGEST_NAME = 200


@lru_cache(maxsize=4096)
def spelling(name: str) -> str:
    """The same for `X-Api-Key`, `xApiKey` and `x_api_key`."""
    return "_".join(_WORD.findall(name)).lower() + name[len(name.rstrip("0123456789")) :]


def kind_of(name: str, fields: frozenset[str] = frozenset()) -> Kind:
    """`fields` are further names, in their `spelling`."""
    if len(name) > _LONGEST_NAME:
        return ""
    if fields and not fields.isdisjoint((spelling(name), spelling(name.rpartition(".")[2]))):
        return "named"
    return _usual_kind(name)


@lru_cache(maxsize=4096)
def _usual_kind(name: str) -> Kind:
    words = spelling(name).rstrip("0123456789")
    kind: Kind = next((kind for kind, ending in _ENDINGS.items() if ending.search(words)), "")
    if _ASKING.match(words):
        return ""
    return "" if kind == "token" and (_PAGING.search(words) or _COUNTING.search(words)) else kind


def marked_fields(tools: Iterable[Tool]) -> tuple[str, ...]:
    """As `tool:field`, the arguments that their schemas mark as secret."""
    marked = {f"{tool.name}:{name}" for tool in tools for name in _marked(tool.schema)}
    return tuple(sorted(marked))


def _marked(schema: Json) -> Iterator[str]:
    if isinstance(schema, dict) and isinstance(properties := schema.get("properties"), dict):
        yield from (name for name, inner in properties.items() if _is_marked(inner))
    for inner in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from _marked(inner)


def _is_marked(schema: Json) -> bool:
    if isinstance(schema, list):
        return any(map(_is_marked, schema))
    return isinstance(schema, dict) and (
        schema.get("format") == "password"
        or any(schema.get(mark) is True for mark in ("writeOnly", "x-sensitive", "x-secret"))
        or any(_is_marked(schema.get(part)) for part in ("anyOf", "oneOf", "allOf", "items"))
    )
