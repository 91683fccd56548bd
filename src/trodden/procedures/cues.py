"""Finds a value in the agent's instructions, such as who is speaking, by the words that come before it."""

import re
from functools import lru_cache

from trodden.procedures.shapes import AFTER, BEFORE

_NAME_PART = r"[A-ZÀ-Þ][^\W\d_]{1,30}(?:['’-][^\W\d_]{1,30})?"
VALUE = rf"(?:{_NAME_PART}(?: {_NAME_PART}){{1,3}}(?![\w@])|\w(?:[\w.+@/|-]{{0,200}}\w)?)"
"""A full name, or one word or code."""


@lru_cache(maxsize=256)
def values_after(text: str, cue: str) -> tuple[str, ...]:
    edge = r"(?<!\w)" if cue[:1].isalnum() else ""
    return tuple(dict.fromkeys(re.findall(f"{edge}{re.escape(cue)}({VALUE})", text)))


def stands_in(value: str, text: str) -> bool:
    """As a whole: ana@example.org does not stand in diana@example.org."""
    return bool(value) and re.search(BEFORE + re.escape(value) + AFTER, text, re.IGNORECASE) is not None
