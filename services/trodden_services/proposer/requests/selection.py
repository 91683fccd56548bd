"""Rules for choosing from a list, and which of them a trace bears out."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from trodden.procedures.evaluation import evaluator
from trodden.procedures.expressions import IT, NOW, Const, Expr, Ref, Where, apply, get
from trodden.procedures.functions import FUNCTIONS, Unavailable
from trodden.values import Json, Path, canonical, type_name
from trodden_services.proposer.places import Listing, Place, fields_of
from trodden_services.proposer.profile import Profile
from trodden_services.proposer.requests.moments import as_moment
from trodden_services.proposer.requests.routes import Choice

EACH = "each"


class Filter(NamedTuple):
    test: str
    """One of "", which keeps everything, "is", "past" and "future"."""
    path: Path = ()
    value: Json = None
    read: str = ""
    """If the field is not the item's own: the read that is made for each item to get it."""

    def condition(self, subject: str) -> Expr:
        field = get(Ref(subject), self.path)
        conditions = {
            "is": apply("equals", field, Const(self.value)),
            "past": apply("no_later", field, Ref(NOW)),
            "future": apply("no_later", Ref(NOW), field),
        }
        return conditions[self.test]

    def on(self, items: Expr) -> Expr:
        return Where(items, self.condition(IT)) if self.test else items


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
    return rules | dict(_by_details(choice, clock, profile))


def _by_details(choice: Choice, clock: datetime | None, profile: Profile) -> Iterator[tuple[Rule, bool]]:
    """Rules that go by a read of each item."""
    items, chosen = choice.rounds[0].items, [pick.fitting[0] for pick in choice.rounds]
    now = clock.isoformat() if clock else None
    for read, made in choice.details.items():
        seen = [next((call for about, call in made if about == item), None) for item in items]
        model = next((call for about, call in made if about == chosen[0]), None)
        for filter_ in _tests(model.name, None, model.result, profile) if model else ():
            holds = evaluator(filter_.condition(IT))
            with suppress(Unavailable):
                fits = [call and holds({IT: call.result, NOW: now}) for call in seen]
                kept = [item for item, fit in zip(items, fits, strict=True) if fit]
                filter_ = filter_._replace(read=read)
                if all(seen) and sorted(map(canonical, kept)) == sorted(map(canonical, chosen)):
                    yield Rule(filter_, EACH), len(kept) > 1
                if kept[:1] == chosen and all(seen[: items.index(kept[0])]):
                    yield Rule(filter_, "first"), len(kept) > 1 or not all(seen)


def _filters(choice: Choice, profile: Profile) -> Iterator[Filter]:
    first = choice.rounds[0]
    yield Filter("")
    yield from _tests(first.tool, first.listing, first.fitting[0], profile) if first.listing else ()


def _tests(tool: str, listing: Listing | None, chosen: Json, profile: Profile) -> Iterator[Filter]:
    for path, value in fields_of(chosen):
        place = Place(listing, path)
        if as_moment(value):
            yield from (Filter("past", path), Filter("future", path))
        elif profile.statuses(tool, place) and profile.is_common_value(tool, place, value):
            yield Filter("is", path, value)


def _picks(filter_: Filter, chosen: Json) -> Iterator[Rule]:
    yield from (Rule(filter_, "first"), Rule(filter_, "last"))
    for field, value in chosen.items() if isinstance(chosen, dict) else ():
        if as_moment(value) or type_name(value) == "number":
            yield from (Rule(filter_, "least", field), Rule(filter_, "greatest", field))


def simplest(rules: set[Rule]) -> list[Rule]:
    """Those without a filter, if any are left; else those that need no further read.

    A pick among future items stays beside them: where just one was still to come, it was also the last.
    """
    direct = [rule for rule in rules if not rule.filter.read]
    plain = [rule for rule in rules if not rule.filter.test]
    coming = [rule for rule in direct if rule.filter.test == "future" and rule.pick == "least"]
    ends = any(rule.pick in ("last", "greatest") for rule in plain)
    return sorted((plain + coming * ends) or direct or rules, key=repr)


def agreed(ways: list[Expr]) -> Expr:
    """Where the past cannot tell several ways apart, they must all give the same."""
    ways = [way for index, way in enumerate(ways) if way not in ways[:index]]
    return ways[0] if len(ways) == 1 else apply("agreed", *ways)
