"""What always held between the values that a writer knew: whose record it is, and what must cover what."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations, pairwise, permutations
from typing import NamedTuple

from trodden.procedures.cues import stands_in
from trodden.procedures.evaluation import Pending, evaluator
from trodden.procedures.expressions import INSTRUCTIONS, Each, Expr, Ref, apply, cued
from trodden.procedures.functions import Unavailable, folded
from trodden.procedures.model import Invoke
from trodden.procedures.shapes import shapes_of
from trodden.values import Json
from trodden_services.proposer.places import is_scalar
from trodden_services.proposer.profile import is_label
from trodden_services.proposer.requests.assembly import Draft
from trodden_services.proposer.requests.facts import Facts, Field, Guard
from trodden_services.proposer.requests.moments import as_moment
from trodden_services.proposer.requests.phrasings import MANY_TASKS
from trodden_services.proposer.requests.quantities import Quantity, quantity_of

_MOST_NUMBERS = 12
_SURPRISING = 5


class _Column(NamedTuple):
    subject: str
    value: Expr
    cells: list[Json]

    @property
    def folded(self) -> tuple[str, ...]:
        return tuple(map(folded, self.cells))


class Relations:
    def __init__(self, draft: Draft, facts: Facts, fields: Sequence[Field]) -> None:
        self._draft, self._facts, self._fields = draft, facts, fields
        self._many = facts.tasks >= MANY_TASKS
        self._scalars = {
            field: column
            for field, column in facts.single().items()
            if field in fields and all(map(is_scalar, column))
        }
        self._columns = [_Column(f.subject, f.value, cells) for f, cells in self._scalars.items()]
        for value in map(cued, draft.profile.speaker_cues):
            with suppress(Pending, Unavailable):
                cells = [evaluator(value)(scope) for _, scope in facts.rows]
                self._columns.append(_Column(INSTRUCTIONS, value, cells))

    def guards(self) -> Iterator[Guard]:
        alike = defaultdict(list)
        for column in filter(self._is_varied, self._columns):
            alike[column.folded].append(column)
        for columns in alike.values():
            own = [column for column in columns if not self._echoes(column)]
            for one, other in pairwise(own):
                standing = self._facts.tasks > 1 or not as_moment(one.cells[0])
                yield Guard(_same(one, other), standing=standing, telling=one.subject != other.subject)
            if own:
                yield from (Guard(_same(own[0], echo)) for echo in columns if self._many and echo not in own)
                yield from self._memberships(own[0])
                if self._many and all(column.subject != INSTRUCTIONS for column in own):
                    yield from self._mention(own[0])
        yield from self._differences()
        yield from self._orders()

    def _is_varied(self, column: _Column) -> bool:
        first = column.cells[0]
        if self._facts.tasks == 1 and isinstance(first, str) and not is_label(first):
            return True
        return len(set(column.cells)) >= (2 if isinstance(first, str) else 4)

    def _echoes(self, column: _Column) -> bool:
        """A result that repeats what it was asked for confirms nothing about any other."""
        return any(
            [argument(scope) for _, scope in self._facts.rows] == column.cells
            for step in self._draft.steps
            if isinstance(step, Invoke) and step.name == column.subject
            for argument in map(evaluator, step.arguments.values())
        )

    def _memberships(self, column: _Column) -> Iterator[Guard]:
        """It is always among a list's items, or among some field of them."""
        if self._draft.subjects.get(column.subject, ("", None))[1]:
            return
        for field in self._fields:
            listing, path = field.place
            pairs = zip(column.cells, self._facts.columns[field], strict=True)
            if listing and (self._many or not path) and all(cell in among for cell, among in pairs):
                items = listing.of(Ref(field.subject))
                among = Each(items, field.value) if path else items
                yield Guard(apply("one_of", column.value, among), telling=field.subject != column.subject)

    def _mention(self, column: _Column) -> Iterator[Guard]:
        """The instructions always name it, though not always after the same words."""
        prompts = [scope.get(INSTRUCTIONS, "") for _, scope in self._facts.rows]
        named = not as_moment(column.cells[0]) and all(map(stands_in, column.folded, prompts))
        if named and not any(all(stands_in(cell, p) for p in prompts) for cell in set(column.folded)):
            yield Guard(apply("stands_in", column.value, Ref(INSTRUCTIONS)), telling=True)

    def _differences(self) -> Iterator[Guard]:
        """Two values of one kind that were never the same, such as an approver and an applicant."""
        given = {*self._draft.inputs, INSTRUCTIONS}
        texts = [c for c in self._columns if all(isinstance(cell, str) for cell in c.cells)]
        for one, other in combinations(texts, 2):
            sides = (one.subject in given) + (other.subject in given)
            if sides and all(a != b for a, b in zip(one.cells, other.cells, strict=True)):
                overlap = sides == 2 and set(one.cells) & set(other.cells)
                if overlap or (self._many and _are_codes_of_one_kind(one.cells, other.cells)):
                    yield Guard(apply("not", apply("equals", one.value, other.value)))

    def _orders(self) -> Iterator[Guard]:
        found = [(f.subject, quantity_of(f, self._facts, self._draft.profile)) for f in self._scalars]
        numbers = [(subject, quantity) for subject, quantity in found if quantity][:_MOST_NUMBERS]
        for (one, smaller), (other, larger) in permutations(numbers, 2):
            if _is_ordered([n for _, n in smaller.values], [n for _, n in larger.values]):
                condition = apply("at_most", smaller.value, larger.value)
                asked = one in self._draft.inputs or other in self._draft.inputs
                yield Guard(condition, standing=self._many, telling=asked or one != other)
                yield from self._room(numbers, smaller, larger) if self._many and not asked else ()

    def _room(self, numbers: list[tuple[str, Quantity]], used: Quantity, limit: Quantity) -> Iterator[Guard]:
        """What is asked for always fitted in what was left."""
        for subject, wanted in numbers:
            totals = [a + b for (_, a), (_, b) in zip(wanted.values, used.values, strict=True)]
            if subject in self._draft.inputs and _is_ordered(totals, [n for _, n in limit.values]):
                total = apply("plus", wanted.value, used.value)
                yield Guard(apply("at_most", total, limit.value), telling=True)


def _same(one: _Column, other: _Column) -> Expr:
    return apply("equals" if one.cells == other.cells else "spelled_alike", one.value, other.value)


def _are_codes_of_one_kind(one: list[str], other: list[str]) -> bool:
    coded = not is_label(one[0]) and not as_moment(one[0])
    return coded and shapes_of(one, exact=True) == shapes_of(other, exact=True)


def _is_ordered(smaller: list[float], larger: list[float]) -> bool:
    """Whether one never passed the other, though it often would have if the two were unrelated."""
    ranked = sorted(larger)
    by_chance = sum(bisect_left(ranked, value) for value in smaller) / len(ranked)
    never = all(a <= b for a, b in zip(smaller, larger, strict=True))
    return smaller != larger and by_chance >= _SURPRISING and never
