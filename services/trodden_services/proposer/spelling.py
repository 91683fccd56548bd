"""Finding a value in what the user wrote."""

import re
from collections.abc import Iterator

from trodden.procedures.shapes import AFTER, BEFORE

_OPENS = re.compile(BEFORE).match
_CLOSES = re.compile(AFTER).match


def occurrences(wanted: str, text: str) -> Iterator[tuple[int, int]]:
    """Where it stands on its own, in any case."""
    folded, wanted = text.lower(), wanted.lower()
    start = folded.find(wanted) if wanted and len(folded) == len(text) else -1
    while start >= 0:
        if _OPENS(text, start) and _CLOSES(text, start + len(wanted)):
            yield start, start + len(wanted)
        start = folded.find(wanted, start + 1)
