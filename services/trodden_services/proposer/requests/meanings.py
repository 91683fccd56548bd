"""Where a value came from: the expressions that give it, and the items of lists that they are about."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from trodden.procedures.expressions import Expr, Ref, get
from trodden.trace import Call
from trodden.values import Json
from trodden_services.proposer.places import Listing, Place, fields_of, places
from trodden_services.proposer.places import items_of as listed


class Pick(NamedTuple):
    """A call's use of one item of a list."""

    over: Expr
    tool: str
    listing: Listing | None
    """None where the list is in the request."""
    items: list[Json]
    fitting: list[Json]
    """The items that it could have been."""


Picks = dict[str, Pick]
"""By the name that stands for the item."""


class Meaning(NamedTuple):
    ways: list[Expr]
    """Expressions that give the value from the same sources, likeliest first."""
    picks: Picks


@dataclass
class Source:
    """An earlier call whose own arguments are explained."""

    name: str
    call: Call
    picks: Picks = field(default_factory=dict)

    @cached_property
    def places(self) -> list[tuple[Place, int, Json]]:
        return list(places(self.call.result))

    def meaning(self, found: list[tuple[Place, int]]) -> Meaning:
        """For a value that stands at these places. A plain field is preferred to an item's."""
        if plain := [get(Ref(self.name), place.path) for place, _ in found if place.listing is None]:
            return Meaning(plain, self.picks)
        listing = found[0][0].listing
        assert listing is not None
        items = listed(dict(fields_of(self.call.result))[listing.path]) or []
        item = f"{self.name}#{'.'.join(listing.path)}"
        paths = dict.fromkeys(place.path for place, _ in found if place.listing == listing)
        fitting = [items[position] for place, position in found if place.listing == listing]
        pick = Pick(listing.of(Ref(self.name)), self.call.name, listing, items, fitting)
        return Meaning([get(Ref(item), path) for path in paths], self.picks | {item: pick})


def joined(*every: Picks) -> Picks | None:
    """The picks of one call, whose arguments must all mean the same item of each list."""
    merged: Picks = {}
    for picks in every:
        for name, pick in picks.items():
            fitting = [item for item in pick.fitting if item in merged.get(name, pick).fitting]
            if not fitting:
                return None
            merged[name] = pick._replace(fitting=fitting)
    return merged
