"""Makes the instructions that an agent runs under comparable with the redacted ones in its traces."""

import re
from collections.abc import Collection, Iterator

from trodden.redaction.placeholders import holds_placeholder
from trodden.redaction.redact import redact_text
from trodden.values import digest

_PLACE = "secret-"
_CONTEXT = 4
_BLANK = "_"
_SPACE = re.compile(r"(\s+)")
_NUMBERED = re.compile(r"\S*\d\S*")


def _place(before: list[str]) -> str:
    return _PLACE + digest(_NUMBERED.sub(_BLANK, " ".join(before[::2])))[:8]


def secret_places(instructions: str) -> Iterator[str]:
    """A secret may have been known only from its use in a call, so it is found again by the words before."""
    pieces = _SPACE.split(instructions) if holds_placeholder(instructions) else []
    for index, piece in enumerate(pieces):
        if holds_placeholder(piece):
            yield _place(pieces[max(0, index - 2 * _CONTEXT) : index])
            pieces[index] = _BLANK


def without_secrets(instructions: str, places: Collection[str]) -> str:
    text, placed = redact_text(instructions), any(place.startswith(_PLACE) for place in places)
    pieces = _SPACE.split(text) if placed or holds_placeholder(text) else [text]
    for index in range(0, len(pieces), 2):
        before = pieces[max(0, index - 2 * _CONTEXT) : index]
        if holds_placeholder(pieces[index]) or (placed and _place(before) in places):
            pieces[index] = _BLANK
    return "".join(pieces)
