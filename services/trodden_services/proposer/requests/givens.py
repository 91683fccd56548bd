"""The values that one request gives, and where each stands in it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from msgspec.structs import replace

from trodden.procedures.expressions import Expr, Ref
from trodden.procedures.model import Slot
from trodden.procedures.shapes import AFTER, BEFORE, shapes_of
from trodden.procedures.slots import KINDS, LIST_SEPARATOR, QUOTES, qualifiers
from trodden.procedures.words import LINKS
from trodden.values import Json, canonical
from trodden_services.proposer.spelling import occurrences

TEXT = "text"
"""A word, a phrase or a code. Which of them is settled once every example has been seen."""
FIXED = "fixed"
"""Not in the words at all: the wording as a whole implies it."""

LONGEST_PHRASE = 12

Span = tuple[int, int]

_SCANNED = ("date", "duration", "next_weeks_day", "period", "coming_day", "past_day", "time", "number")
_SCANNERS = {
    kind: re.compile(f"{BEFORE}(?<!:){KINDS[kind].pattern(Slot('', kind))}{AFTER}(?!:\\d)")
    for kind in _SCANNED
}
_CODE = r"#?(?=[\w-]{0,40}\d)\w[\w-]{0,40}"
_CODES = re.compile(f"{BEFORE}{_CODE}(?:(?:{LIST_SEPARATOR}){_CODE})+{AFTER}")
_QUOTATION = re.compile(rf"(?<!\w)[{QUOTES}]({KINDS['quoted'].pattern(Slot('', 'quoted'))})[{QUOTES}](?!\w)")
_PERCENT = re.compile(r" ?%| per ?cent", re.IGNORECASE).match
_ANY_PHRASE = Slot("", "phrase", longest=LONGEST_PHRASE, links=tuple(LINKS))


@dataclass
class Given:
    kind: str
    value: Json
    spans: list[Span] = field(default_factory=list)
    parameter: tuple[str, str] = ("", "")
    """For a choice or a fixed value: the tool and the parameter that take it."""


class Request:
    def __init__(self, text: str, clock: datetime | None, instructions: str) -> None:
        self.text, self.clock, self.instructions = text, clock, instructions
        self.givens: dict[str, Given] = {}
        self._scanned: dict[str, list[Ref]] = {kind: [] for kind in (*_SCANNED, "codes")}
        taken: list[tuple[str, Span]] = []
        for kind, scanner in _SCANNERS.items():
            for match in scanner.finditer(text):
                # The number in "14 days" may be wanted as it is.
                within = {other for other, span in taken if overlap(match.span(), span)}
                if not within or (kind, within) == ("number", {"duration"}):
                    with suppress(ValueError, OverflowError):
                        self._scan(kind, KINDS[kind].read(match[0], Slot("", kind), clock), match.span())
                    taken += [(kind, match.span())] if kind in ("date", "duration") else []
        for match in _CODES.finditer(text):
            if len(shapes_of(codes := re.split(LIST_SEPARATOR, match[0]), exact=False)) == 1:
                self._scan("codes", codes, match.span())

    def _scan(self, kind: str, value: Json, span: Span) -> None:
        if (ref := self.give(kind, value, [span])) not in self._scanned[kind]:
            self._scanned[kind].append(ref)

    def give(self, kind: str, value: Json, spans: list[Span], parameter: tuple[str, str] = ("", "")) -> Ref:
        """Name a value. Equal values of one kind are one input, wherever they stand."""
        name = f"@{kind}:{canonical(value).decode()}:{parameter if kind == FIXED else ''}"
        given = self.givens.setdefault(name, Given(kind, value, [], parameter))
        given.spans += [span for span in spans if span not in given.spans]
        return Ref(name)

    def scanned(self, *kinds: str) -> Iterator[tuple[Ref, Json]]:
        return ((ref, self.givens[ref.name].value) for kind in kinds for ref in self._scanned[kind])

    def text_like(self, wanted: str) -> tuple[Ref, str] | None:
        """The user's own spelling of some text, if it stands where a slot could hold it."""
        spans = list(occurrences(wanted, self.text))
        if wanted.replace(" ", "").isalpha() and all(map(self._cuts_a_quotation, spans)):
            return None
        for start, end in sorted(spans, key=lambda span: self.text[span[0] : span[1]] != wanted):
            spelled = self.text[start:end]
            same = [span for span in spans if self.text[span[0] : span[1]] == spelled]
            if usable := [span for span in same if self.is_quoted(span) or _fits_a_slot(spelled)]:
                return self.give(TEXT, spelled, usable), spelled
        return None

    def _cuts_a_quotation(self, span: Span) -> bool:
        """The user marked those words as one value, so a few of them are not another."""
        quotations = (match.span(1) for match in _QUOTATION.finditer(self.text))
        return any(start <= span[0] and span[1] <= end and span != (start, end) for start, end in quotations)

    def is_percentage(self, number: Expr) -> bool:
        given = self.givens.get(number.name) if isinstance(number, Ref) else None
        return given is not None and any(_PERCENT(self.text, end) for _, end in given.spans)

    def is_quoted(self, span: Span) -> bool:
        start, end = span
        return start > 0 and self.text[start - 1] in QUOTES and self.text[end : end + 1] in tuple(QUOTES)


def overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def fits(slot: Slot, text: str) -> bool:
    with suppress(ValueError):
        kind = KINDS[slot.kind]
        return re.fullmatch(kind.pattern(slot), text) is not None and kind.read(text, slot, None) is not None
    return False


def _fits_a_slot(text: str) -> bool:
    slot = replace(_ANY_PHRASE, links=(*_ANY_PHRASE.links, *qualifiers(text)))
    return fits(slot, text) or (" " not in text and not text.isalpha())
