"""Rules for choosing from a list, and which of them a trace bears out."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from trodden.procedures.evaluation import evaluator
from trodden.procedures.expressions import IT, NOW, Const, Expr, Ref, Where, apply, get
from trodden.procedures.functions import FUNCTIONS, Unavailable
from trodden.values import Json, Path, type_name
from trodden_services.proposer.places import Place, fields_of
from trodden_services.proposer.profile import Profile
from trodden_services.proposer.requests.moments import as_moment
from trodden_services.proposer.requests.routes import Choice

EACH = "each"


class Filter(NamedTuple):
    test: str
    """One of "", which keeps everything, "is", "past" and "future"."""
    path: Path = ()
    value: Json = None

    def on(self, items: Expr) -> Expr:
        field = get(Ref(IT), self.path)
        conditions = {
            "is": apply("equals", field, Const(self.value)),
            "past": apply("no_later", field, Ref(NOW)),
            "future": apply("no_later", Ref(NOW), field),
        }
        return Where(items, conditions[self.test]) if self.test else items


class Rule(NamedTuple):
    filter: Filter
    pick: str
    """`EACH`, or the function that takes one item."""
    field: str = ""

    def on(self, items: Expr) -> Expr:
        kept = self.filter.on(items)
        return (
            kept
            if self.pick == EACH
            else apply(self.pick, kept, *([Const(self.field)] if self.field else []))
        )


def rules_borne_out(choice: Choice, clock: datetime | None, profile: Profile) -> dict[Rule, bool]:
    """Each rule that gives what the agent chose, and whether it had more than one item to choose from."""
    first, rules = choice.rounds[0], {}
    for filter_ in _filters(choice, profile):
        with suppress(Unavailable):
            kept = evaluator(filter_.on(Const(first.items)))({NOW: clock.isoformat() if clock else None})
            if len(kept) == len(choice.rounds) and all(
                any(i in kept for i in r.fitting) for r in choice.rounds
            ):
                rules[Rule(filter_, EACH)] = len(kept) > 1
            for rule in _picks(filter_, first.fitting[0]) if len(choice.rounds) == 1 else ():
                with suppress(Unavailable, LookupError, TypeError, ValueError):
                    if FUNCTIONS[rule.pick].run(kept, *filter(None, [rule.field])) in first.fitting:
                        rules[rule] = len(kept) > 1
    return rules


def _filters(choice: Choice, profile: Profile) -> Iterator[Filter]:
    first = choice.rounds[0]
    yield Filter("")
    for path, value in fields_of(first.fitting[0]) if first.listing else ():
        place = Place(first.listing, path)
        if as_moment(value):
            yield from (Filter("past", path), Filter("future", path))
        elif profile.statuses(first.tool, place) and profile.is_common_value(first.tool, place, value):
            yield Filter("is", path, value)


def _picks(filter_: Filter, chosen: Json) -> Iterator[Rule]:
    yield from (Rule(filter_, "first"), Rule(filter_, "last"))
    for field, value in chosen.items() if isinstance(chosen, dict) else ():
        if as_moment(value) or type_name(value) == "number":
            yield from (Rule(filter_, "least", field), Rule(filter_, "greatest", field))


def simplest(rules: set[Rule]) -> list[Rule]:
    """Those without a filter, if any are left."""
    return sorted([rule for rule in rules if not rule.filter.test] or rules, key=repr)


def agreed(ways: list[Expr]) -> Expr:
    """Where the past cannot tell several ways apart, they must all give the same."""
    ways = [way for index, way in enumerate(ways) if way not in ways[:index]]
    return ways[0] if len(ways) == 1 else apply("agreed", *ways)
