"""Explains each argument of a call by where it came from."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import permutations

from trodden.procedures.cues import values_after
from trodden.procedures.evaluation import evaluator
from trodden.procedures.expressions import IT, NOW, Const, Each, Expr, Record, Ref, apply, cued, get, names
from trodden.procedures.functions import FUNCTIONS, Unavailable, as_text
from trodden.procedures.words import amount_in
from trodden.trace import Call
from trodden.values import Json, type_name
from trodden_services.proposer.places import Place, is_scalar
from trodden_services.proposer.profile import Profile, is_label
from trodden_services.proposer.requests.givens import FIXED, Request
from trodden_services.proposer.requests.meanings import Meaning, Pick, Source, joined
from trodden_services.proposer.requests.moments import as_moment, explain_moment
from trodden_services.proposer.requests.wordings import Wordings
from trodden_services.proposer.spelling import occurrences

_CASES = ("lower", "title", "upper")
_MOST_OPERANDS = 16
_PREFIX = re.compile(r"#?[A-Za-z]{1,5}[-_]?(?=\d+$)|#(?=\w)")
_Formula = Callable[[Expr, Expr], Expr]
_OF_TWO_NUMBERS: list[_Formula] = [partial(apply, function) for function in ("plus", "minus", "times")]
_OF_A_RATE: list[_Formula] = [
    partial(apply, "percent"),
    lambda rate, whole: apply("minus", whole, apply("percent", rate, whole)),
    lambda rate, whole: apply("plus", whole, apply("percent", rate, whole)),
]


def _equal(one: Json, other: Json) -> bool:
    return bool(one == other) and type_name(one) == type_name(other)


class Explainer:
    def __init__(self, request: Request, writes: list[Call], profile: Profile, wordings: Wordings) -> None:
        self.request, self._profile, self._wordings = request, profile, wordings
        self.sources: list[Source] = []
        # Words that a write takes as a choice are that choice in the reads before it too.
        self._chosen = [
            (value, meaning)
            for call in writes
            for name, value in sorted(call.arguments.items())
            for meaning in self._worded(call.name, name, value)
        ]

    def explain(self, tool: str, name: str, value: Json) -> Meaning | None:
        writing = tool not in self._profile.reads
        worded = self._worded(tool, name, value)
        for meanings in (
            self._listed(value),
            self._among_choices(tool, name, value) if writing else (),
            worded if writing else (meaning for chosen, meaning in self._chosen if chosen == value),
            self._said(value, writing),
            self._instructed(value),
            self._found(value) if not _is_trivial(value) else (),
            self._shifted(value, writing),
            worded,
            self._composite(tool, name, value),
            self._customary(tool, name, value, writing),
            self._found(value),
            self._converted(value),
            self._computed(value),
            self._prefixed(value),
            self._assembled(value),
        ):
            for meaning in meanings:
                first = set(names(meaning.ways[0]))
                return meaning._replace(ways=[way for way in meaning.ways if set(names(way)) == first])
        return Meaning([self.request.give(FIXED, value, [], (tool, name))], {}) if writing else None

    def _listed(self, value: Json) -> Iterator[Meaning]:
        for ref, codes in self.request.scanned("codes"):
            if value == codes:
                yield Meaning([ref], {})
            elif type(value) in (str, int) and str(value) in codes:
                item = Ref(f"{ref.name}#")
                way = item if isinstance(value, str) else apply("number", item)
                yield Meaning([way], {item.name: Pick(ref, "", None, codes, [str(value)])})

    def _among_choices(self, tool: str, name: str, value: Json) -> Iterator[Meaning]:
        for values, span in self._wordings.lists(tool, name, self.request.text):
            if value in values:
                ref = self.request.give("choices", values, [span], (tool, name))
                item = Ref(f"{ref.name}#")
                yield Meaning([item], {item.name: Pick(ref, "", None, values, [value])})

    def _worded(self, tool: str, name: str, value: Json) -> Iterator[Meaning]:
        wordings = self._wordings.of(tool, name)
        for wording in sorted((w for w in wordings if wordings[w] == value), key=len, reverse=True):
            if spans := list(occurrences(wording, self.request.text)):
                yield Meaning([self.request.give("choice", value, spans, (tool, name))], {})

    def _said(self, value: Json, writing: bool) -> Iterator[Meaning]:
        if not is_scalar(value):
            return
        if as_moment(value):
            ways = explain_moment(value, self.request, [], loosely=False)
            as_recorded = any(not meaning.picks for meaning in self._found(value))
            if ways and not (writing and names(ways[0]) == [NOW] and as_recorded):
                yield Meaning(ways, {})
            return
        for ref, number in self.request.scanned("duration", "number"):
            if value == number:
                yield Meaning([ref], {})
            elif value == as_text(number) and self.request.givens[ref.name].kind == "duration":
                yield Meaning([apply("text", ref)], {})
        if not isinstance(value, str):
            return
        for text in dict.fromkeys((value, re.sub(r"^[^\w\s]+", "", value))):
            if found := self.request.text_like(text):
                ref, spelled = found
                ways = [ref] * (spelled == text) + [
                    apply(f, ref) for f in _CASES if FUNCTIONS[f].run(spelled) == text
                ]
                prefix = value[: len(value) - len(text)]
                if prefix:
                    ways = [apply("prefixed", Const(prefix), way) for way in ways]
                elif ways and (mark := _PREFIX.match(value)):
                    # Others who put it this way may leave the prefix out.
                    ways.append(apply("prefixed", Const(mark[0]), ways[0]))
                if ways:
                    yield Meaning(ways, {})

    def _prefixed(self, value: Json) -> Iterator[Meaning]:
        """An id of which the user gave only the number."""
        if isinstance(value, str) and (mark := _PREFIX.match(value)):
            found = self.request.text_like(value[mark.end() :])
            if found and mark[0] + found[1] == value:
                yield Meaning([apply("prefixed", Const(mark[0]), found[0])], {})

    def _instructed(self, value: Json) -> Iterator[Meaning]:
        for cue in self._profile.speaker_cues if type(value) in (str, int) else ():
            if values_after(self.request.instructions, cue) == (str(value),):
                yield Meaning([cued(cue) if isinstance(value, str) else apply("number", cued(cue))], {})

    def _converted(self, value: Json) -> Iterator[Meaning]:
        """A number that a result gave as text."""
        for source in reversed(self.sources) if type_name(value) == "number" else ():
            found = [
                (p, at) for p, at, text in source.places if isinstance(text, str) and amount_in(text) == value
            ]
            if found:
                ways, picks = source.meaning(found)
                yield Meaning([apply("amount", way) for way in ways], picks)

    def _found(self, value: Json) -> Iterator[Meaning]:
        """From the latest result that holds it, leaving out results that only echo their own arguments."""
        for source in reversed(self.sources):
            if value not in source.call.arguments.values():
                if found := [(place, at) for place, at, there in source.places if _equal(there, value)]:
                    yield source.meaning(found)
                elif isinstance(value, list) and value:
                    yield from (Meaning([c], source.picks) for c, cells in _columns(source) if cells == value)

    def _shifted(self, value: Json, writing: bool) -> Iterator[Meaning]:
        if not as_moment(value):
            return
        for source in reversed(self.sources):
            for place, position, there in source.places:
                if when := as_moment(there):
                    known = source.meaning([(place, position)])
                    ways = explain_moment(value, self.request, [(known.ways[0], when)], loosely=False)
                    if ways:
                        yield Meaning(ways, known.picks)
        if writing and (ways := explain_moment(value, self.request, [], loosely=True)):
            yield Meaning(ways, {})

    def _composite(self, tool: str, name: str, value: Json) -> Iterator[Meaning]:
        if isinstance(value, list | dict) and value:
            keys = list(value) if isinstance(value, dict) else list(range(len(value)))
            parts = [self.explain(tool, f"{name}.{key}", value[key]) for key in keys]
            known = [part for part in parts if part]
            if len(known) == len(parts) and (picks := joined(*(part.picks for part in known))) is not None:
                ways = [part.ways[0] for part in known]
                whole = (
                    Record(dict(zip(value, ways, strict=True)))
                    if isinstance(value, dict)
                    else apply("list", *ways)
                )
                yield Meaning([whole], picks)

    def _customary(self, tool: str, name: str, value: Json, writing: bool) -> Iterator[Meaning]:
        """A value that the parameter often takes, and that is nobody's in particular."""
        few = len(self._profile.arguments(tool, name)) <= 3
        if self._profile.is_common_argument(tool, name, value) and (few or is_label(value) or value == ""):
            if writing:
                yield Meaning([self.request.give(FIXED, value, [], (tool, name))], {})
            elif few or value == "" or value in self._profile.vocabulary(tool, name):
                yield Meaning([Const(value)], {})

    def _operands(self, wanted: str) -> list[tuple[Meaning, Json]]:
        return [
            (source.meaning([(place, position)]), there)
            for source in reversed(self.sources)
            for place, position, there in source.places
            if type_name(there) == wanted
            and place.listing is None
            and there not in source.call.arguments.values()
        ]

    def _computed(self, value: Json) -> Iterator[Meaning]:
        if type_name(value) != "number":
            return
        for source in reversed(self.sources):
            for column, numbers in _columns(source):
                if all(type_name(n) == "number" for n in numbers) and FUNCTIONS["sum"].run(numbers) == value:
                    yield Meaning([apply("sum", column)], source.picks)
        said = [(Meaning([ref], {}), number) for ref, number in self.request.scanned("number")]
        operands = (said + self._operands("number"))[:_MOST_OPERANDS]
        for (one, left), (other, right) in permutations(operands, 2):
            is_rate = self.request.is_percentage(one.ways[0])
            for formula in _OF_A_RATE if is_rate else _OF_TWO_NUMBERS:
                with suppress(ArithmeticError, Unavailable):
                    if evaluator(formula(Const(left), Const(right)))({}) == value:
                        yield Meaning([formula(one.ways[0], other.ways[0])], one.picks | other.picks)

    def _assembled(self, value: Json) -> Iterator[Meaning]:
        """Fixed words around values that are already known."""
        if not isinstance(value, str):
            return
        said = [
            (Meaning([Ref(name)], {}), given.value)
            for name, given in self.request.givens.items()
            if given.spans
        ]
        known = [
            pair
            for pair in (*said, *self._operands("string"), *self._operands("number"))
            if is_scalar(pair[1])
        ]
        pieces: list[str | Meaning] = [value]
        for meaning, part in sorted(known, key=lambda pair: -len(as_text(pair[1]))):
            pieces = [cut for piece in pieces for cut in _cut(piece, as_text(part), meaning)]
        meanings = [piece for piece in pieces if isinstance(piece, Meaning)]
        if meanings and (picks := joined(*(meaning.picks for meaning in meanings))) is not None:
            parts = [Const(piece) if isinstance(piece, str) else piece.ways[0] for piece in pieces if piece]
            yield Meaning([apply("text", *parts)], picks)


def _is_trivial(value: Json) -> bool:
    """So common that finding it in a result says little."""
    return isinstance(value, bool) or value in (0, 1, "", [], {})


def _cut(piece: str | Meaning, text: str, meaning: Meaning) -> list[str | Meaning]:
    if isinstance(piece, str):
        for start, end in occurrences(text, piece):
            if piece[start:end] == text:
                return [piece[:start], meaning, *_cut(piece[end:], text, meaning)]
    return [piece]


def _columns(source: Source) -> Iterator[tuple[Expr, list[Json]]]:
    """Each field of a list's items, taken for all of them."""
    columns: dict[Place, list[Json]] = {}
    for place, _, there in source.places:
        columns.setdefault(place, []).append(there)
    for place, column in columns.items():
        if place.listing:
            yield Each(place.listing.of(Ref(source.name)), get(Ref(IT), place.path)), column
