"""The kinds of value that a trigger can take from the user's words."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from trodden.procedures import times
from trodden.procedures.model import Slot
from trodden.procedures.shapes import either
from trodden.procedures.words import HEDGES, is_function_word, words
from trodden.values import Json, digest, plain

QUOTES = "'\"‘’“”`"

LIST_SEPARATOR = r",? and |, ?"

_LETTERS = r"[^\W\d_]{1,40}(?:[-'’](?!s\b)[^\W\d_]{1,40}){0,2}"
_TOKEN = r"(?:&|[^\W_]{1,40}(?:[-'’](?!s\b)[^\W_]{1,40}){0,3})"
_UNQUOTED = rf"[^{QUOTES}]|(?<=[^\W_])['’](?=[^\W_])"
_INNER_QUOTATION = rf"(?<=\s)[{QUOTES}](?=\w)(?:{_UNQUOTED}){{1,200}}(?<=\S)[{QUOTES}](?!\w)"
_QUOTED = f"(?:{_UNQUOTED}|{_INNER_QUOTATION}){{1,2000}}"
"""A mark that closes nothing ends the text, so the words between two quotations are never part of one."""


@dataclass(frozen=True)
class Kind:
    type: str
    pattern: Callable[[Slot], str]
    read: Callable[[str, Slot, datetime | None], Json]
    """Raises ValueError where the text cannot be trusted to be such a value."""


def _as_written(text: str, slot: Slot, now: datetime | None) -> str:
    return text


def qualifiers(text: str) -> set[str]:
    """The words in it that may say how, when or whether, or join a further request."""
    adverbs = {word for word in text.split() if word == "&" or (word.islower() and word.endswith("ly"))}
    return adverbs | (HEDGES & set(words(text)))


def ends_of(found: list[str]) -> list[list[str]]:
    """Every shorter run of these words that begins or ends them."""
    return [part for cut in range(1, len(found)) for part in (found[:cut], found[cut:])]


def mark_of(found: list[str]) -> str:
    return digest(found)[:8]


def _content_words(text: str, slot: Slot, now: datetime | None) -> str:
    """Free text could swallow "unless..." or "and then...", so it may hold no word that builds a clause."""
    found = words(text)
    inner = found[1:-1]
    if any(is_function_word(word) and not (word in slot.links and word in inner) for word in found):
        raise ValueError("it holds more than a value")
    if len(found) > 1 and not qualifiers(text).issubset(slot.links):
        raise ValueError("it may be a value and a reservation")
    if slot.wholes and any(mark_of(part) in slot.wholes for part in ends_of(found)):
        raise ValueError("it is a known value and something more")
    if not found or is_function_word(found[0]) or is_function_word(found[-1]):
        raise ValueError("it is not a value")
    return text


def _capitalised(text: str, slot: Slot, now: datetime | None) -> str:
    if not all(word.istitle() or (word[0].isupper() and word[-1].islower()) for word in text.split()):
        raise ValueError("it is not a name")
    return _content_words(text, slot, now)


def _title(text: str, slot: Slot, now: datetime | None) -> str:
    if any(word.islower() and word not in slot.links for word in text.split()) or text.split()[-1].islower():
        raise ValueError("it is not a title")
    return _content_words(text, slot, now)


def _phrase(slot: Slot) -> str:
    return f"{_TOKEN}(?: {_TOKEN}){{0,{slot.longest - 1}}}"


def _code(text: str, slot: Slot, now: datetime | None) -> str:
    if text.isalpha() and is_function_word(text.lower()):
        raise ValueError("it is not a code")
    return text


def _code_list(slot: Slot) -> str:
    return f"{either(slot.shapes)}(?:(?:{LIST_SEPARATOR}){either(slot.shapes)}){{0,99}}"


def _choices(slot: Slot) -> str:
    return f"(?i:{'|'.join(map(re.escape, sorted(slot.choices, key=len, reverse=True)))})"


def _choice_list(slot: Slot) -> str:
    return f"{_choices(slot)}(?:(?:{LIST_SEPARATOR}){_choices(slot)}){{0,19}}"


def _chosen(text: str, slot: Slot, now: datetime | None) -> list[Json]:
    values = [slot.choices[wording.lower()] for wording in re.findall(_choices(slot), text)]
    if any(values.count(value) > 1 for value in values):
        raise ValueError("it could mean once or twice")
    return values


KINDS: dict[str, Kind] = {
    "word": Kind("string", lambda slot: _LETTERS, _content_words),
    "name": Kind(
        "string", lambda slot: f"(?![a-z]){_LETTERS}(?: {_LETTERS}){{0,{slot.longest - 1}}}", _capitalised
    ),
    "names": Kind("string", lambda slot: f"(?![a-z]){_LETTERS}(?: (?![a-z]){_LETTERS}){{1,2}}", _capitalised),
    "phrase": Kind("string", _phrase, _content_words),
    "title": Kind("string", _phrase, _title),
    "quoted": Kind("string", lambda slot: _QUOTED, _as_written),
    "code": Kind("string", lambda slot: either(slot.shapes), _code),
    "codes": Kind("array", _code_list, lambda text, slot, now: re.split(LIST_SEPARATOR, text)),
    "choice": Kind("any", _choices, lambda text, slot, now: slot.choices[text.lower()]),
    "choices": Kind("array", _choice_list, _chosen),
    "number": Kind(
        "number",
        lambda slot: r"(?:0|[1-9]\d{0,14})(?:\.\d{1,2})?",
        lambda text, slot, now: plain(float(text)),
    ),
    "date": Kind("string", lambda slot: times.DATE, lambda text, slot, now: times.read_date(text, now)),
    "coming_day": Kind(
        "string", lambda slot: times.WEEKDAY, lambda t, slot, now: times.read_weekday(t, now, 1)
    ),
    "past_day": Kind(
        "string", lambda slot: times.WEEKDAY, lambda t, slot, now: times.read_weekday(t, now, -1)
    ),
    "next_weeks_day": Kind(
        "string", lambda slot: times.NEXT_WEEKS_DAY, lambda t, slot, now: times.read_next_weeks_day(t, now)
    ),
    "period": Kind("object", lambda slot: times.PERIOD, lambda t, slot, now: times.read_period(t, now)),
    "time": Kind("string", lambda slot: times.TIME, lambda text, slot, now: times.read_time(text)),
    "duration": Kind(
        "number", lambda slot: times.DURATION, lambda t, slot, now: plain(times.read_duration(t))
    ),
}
