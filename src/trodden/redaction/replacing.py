"""Puts other text in the place of known values, wherever in a JSON value they stand."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from urllib.parse import quote, quote_plus, unquote

from trodden.redaction.finding import Fields, fields_of, nested
from trodden.redaction.names import kind_of
from trodden.redaction.placeholders import PLACEHOLDER
from trodden.values import Json

_SHORTEST = 4
"""Anything shorter is replaced only under a secret name: elsewhere it is more likely something else."""
_DISTINCT = 8
"""From this length on, a value is replaced even in the middle of a word."""
_FEW = 64
"""Up to this many values are looked for one by one."""


def _spellings(secret: str) -> Iterator[str]:
    encoded = secret.encode(errors="replace")
    yield from (json.dumps(secret)[1:-1], repr(secret)[1:-1], secret.replace("/", "\\/"))
    yield from (quote(encoded, safe=""), quote(encoded), quote_plus(encoded), unquote(secret))


def swapped(value: Json, replacements: Mapping[str, str]) -> Json:
    if not replacements:
        return value
    return Replacer(replacements, replacements.__getitem__, fields_of(())).value(value, frozenset())


class Replacer:
    def __init__(self, secrets: Collection[str], stand_in: Callable[[str], str], fields: Fields) -> None:
        self._stand_in, self._fields = stand_in, fields
        self._secrets = {spelled: secret for secret in sorted(secrets) for spelled in _spellings(secret)}
        self._secrets |= {secret: secret for secret in secrets}
        lengths = defaultdict(set)
        for spelled in self._secrets:
            if len(spelled) >= _SHORTEST:
                lengths[spelled[:_SHORTEST]].add(len(spelled))
        self._lengths = {start: sorted(each, reverse=True) for start, each in lengths.items()}
        starts = "|".join(map(re.escape, lengths)) if 0 < len(lengths) <= _FEW else "(?s:.)"
        self._starts = re.compile(f"{PLACEHOLDER.pattern}|{starts}")
        short = "|".join(re.escape(secret) for secret in sorted(secrets) if len(secret) < _SHORTEST)
        self._short = short and re.compile(rf"([\w-]{{2,60}})([\"']?[:=] ?[\"']?)({short})(?!\w)")

    def value(self, value: Json, names: frozenset[str], secret: bool = False, depth: int = 0) -> Json:
        if isinstance(value, dict):
            names = self._fields.within(value, names)
            return {
                self._key(key): self.value(inner, names, secret or bool(kind_of(str(key), names)), depth + 1)
                for key, inner in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.value(item, names, secret, depth + 1) for item in value]
        if type(value) not in (str, int, float):
            return value
        text = str(value)
        if text in self._secrets and (secret or len(text) >= _SHORTEST):
            return self._stand_in(self._secrets[text])
        if not isinstance(value, str):
            return value
        if (inner := nested(text, depth)) is None:
            return self._text(text, names)
        changed = self.value(inner, names, secret, depth + 1)
        return text if changed == inner else json.dumps(changed, ensure_ascii=False)

    def _key(self, key: Json) -> Json:
        """A table may be keyed by token, but a password that is a common word must not rename a field."""
        is_data = isinstance(key, str) and len(key) >= _DISTINCT and not re.fullmatch("[a-z_]{1,19}", key)
        return self._text(key, frozenset()) if is_data else key

    def _text(self, text: str, names: frozenset[str]) -> str:
        pieces, done, position = [], 0, 0
        while match := self._starts.search(text, position):
            start = match.start()
            if spelled := self._spelled_at(text, start):
                pieces += [text[done:start], self._stand_in(self._secrets[spelled])]
                done = position = start + len(spelled)
            else:
                position = match.end() if len(match[0]) > _SHORTEST else start + 1
        text = "".join([*pieces, text[done:]])
        if not self._short:
            return text
        return self._short.sub(
            lambda m: m[1] + m[2] + self._stand_in(m[3]) if kind_of(m[1], names) else m[0], text
        )

    def _spelled_at(self, text: str, start: int) -> str:
        for length in self._lengths.get(text[start : start + _SHORTEST], ()):
            spelled, end = text[start : start + length], start + length
            if spelled in self._secrets and len(spelled) == length:
                in_word = text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
                if length >= _DISTINCT or not in_word:
                    return spelled
        return ""
