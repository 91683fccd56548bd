"""Small readable conditions under which a look-up is worth making."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from trodden.procedures.expressions import CALLED, IT, SAID, Const, Expr, Ref, apply, get
from trodden.procedures.model import RESULT, AfterResult
from trodden.procedures.shapes import searcher, shapes_of
from trodden.procedures.words import mentions
from trodden.values import Json
from trodden_services.proposer.lookups.occasions import Occasion
from trodden_services.proposer.lookups.plans import Plan
from trodden_services.proposer.places import Place, fields_of
from trodden_services.proposer.profile import Profile, is_label

_MOST_CONDITIONS = 3
_LEAST_GAIN = 0.1
"""A condition must gain this share of the useful reads, or it is likely to be an accident."""
_SIZES = (1, 2, 3, 5, 8)
_LONGEST_NAME = 60


CodeSpotter = Callable[[str], list[tuple[str, ...]]]


def code_spotter(profile: Profile) -> CodeSpotter:
    """Says which of the kinds of code that reads are given stand in a text, by their shapes."""
    found = []
    for tool, name in profile.parameters:
        values = [value.lstrip("#") for value in profile.arguments(tool, name) if isinstance(value, str)]
        codes = [value for value in values if " " not in value and (not is_label(value) or value.isupper())]
        if tool in profile.reads and len(codes) >= max(profile.policy.constant_tasks, 0.8 * len(values)):
            found.append(shapes_of(codes, exact=True))
    kinds = sorted({shapes for shapes in found if 0 < len(shapes) <= 3})
    return cache(lambda text: [shapes for shapes in kinds if searcher(shapes)(text)])


class Table:
    """Which conditions held on which occasions. A set of occasions is an integer with one bit for each."""

    def __init__(
        self, plan: Plan, occasions: Sequence[Occasion], profile: Profile, held: CodeSpotter
    ) -> None:
        self._plan, self._profile, self._held = plan, profile, held
        self._source = plan.trigger.tool if isinstance(plan.trigger, AfterResult) else ""
        self.occasions = occasions
        self._statuses: dict[Place, list[Json]] = {}
        rows: dict[tuple[Json, ...], list[int]] = defaultdict(list)
        for row, occasion in enumerate(occasions):
            for fact in self._facts(occasion):
                rows[fact].append(row)
        self.useful = self.rows([row for row, occasion in enumerate(occasions) if occasion.useful])
        self.everything = (1 << len(occasions)) - 1
        self._holds: list[tuple[Expr, int]] = []
        for fact in sorted(rows, key=repr):
            true, condition = self.rows(rows[fact]), _condition(fact, plan)
            self._holds += [(condition, true), (apply("not", condition), self.everything & ~true)]

    def rows(self, indexes: Sequence[int]) -> int:
        bits = bytearray(len(self.occasions) // 8 + 1)
        for index in indexes:
            bits[index >> 3] |= 1 << (index & 7)
        return int.from_bytes(bits, "little")

    def members(self, rows: int) -> list[Occasion]:
        return [o for o, bit in zip(self.occasions, reversed(f"{rows:b}"), strict=False) if bit == "1"]

    def _facts(self, occasion: Occasion) -> Iterator[tuple[Json, ...]]:
        scope = occasion.scope
        yield from (("called", tool) for tool in scope[CALLED])
        yield from (("holds", SAID, shapes) for shapes in self._held(scope[SAID]))
        if not self._source:
            for name, kind in self._plan.inputs.items():
                if kind == "string":
                    yield from (("holds", name, shapes) for shapes in self._held(scope[name]))
            return
        listing = self._plan.listing
        for root, within in [(RESULT, None), *([(IT, listing)] if listing else [])]:
            for path, value in fields_of(scope[root]):
                place = Place(within, path)
                if place not in self._statuses:
                    self._statuses[place] = self._profile.statuses(self._source, place)
                if isinstance(value, list):
                    if listing and root == RESULT and path == listing.path:
                        yield from (("few", size) for size in _SIZES if len(value) <= size)
                elif len(self._statuses[place]) > 1 and self._profile.is_common_value(
                    self._source, place, value
                ):
                    yield "is", root, path, value
                if root == IT and isinstance(value, str) and len(value) <= _LONGEST_NAME:
                    yield from [("named", path)] if mentions(scope[SAID], value) else []

    def fit(self, among: int, cost: float) -> tuple[list[Expr], int]:
        """The conditions that pay best on the occasions `among`, and every occasion on which they hold.

        A wasted read costs `cost` useful ones.
        """

        def worth(rows: int) -> float:
            rows &= among
            useful = (rows & self.useful).bit_count()
            return useful - cost * (rows.bit_count() - useful)

        least_gain = max(2.0, _LEAST_GAIN * (self.useful & among).bit_count())
        chosen: list[Expr] = []
        rows = self.everything
        for _ in range(_MOST_CONDITIONS):
            # While the rule loses, the surest gain is to say nothing; a condition must keep what is useful.
            scored = [
                (
                    worth(rows & held) + (rows & held & among & self.useful).bit_count() * (worth(rows) < 0),
                    index,
                )
                for index, (_, held) in enumerate(self._holds)
                if worth(rows & held) >= worth(rows) + least_gain
            ]
            if not scored:
                break
            condition, held = self._holds[max(scored, key=lambda pair: pair[0])[1]]
            chosen.append(condition)
            rows &= held
        return chosen, rows


def _condition(fact: tuple[Json, ...], plan: Plan) -> Expr:
    match fact:
        case ("called", tool):
            return apply("one_of", Const(tool), Ref(CALLED))
        case ("holds", name, shapes):
            return apply("holds", Ref(name), Const(list(shapes)))
        case ("few", size) if plan.over:
            return apply("at_most", apply("count", plan.over), Const(size))
        case ("is", root, path, value):
            return apply("equals", get(Ref(root), path), Const(value))
    return apply("mentions", Ref(SAID), get(Ref(IT), fact[1]))
