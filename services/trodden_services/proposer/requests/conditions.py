"""Conditions that a request states in its own words, as tests of what the agent read."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from trodden.procedures.expressions import IT, Const, Each, Expr, Ref, apply, get
from trodden.procedures.functions import FUNCTIONS, Unavailable
from trodden.procedures.words import CONDITIONS, plain_words, words
from trodden.values import Json, type_name
from trodden_services.proposer.places import Place, places
from trodden_services.proposer.requests.givens import Request
from trodden_services.proposer.requests.moments import as_moment

_LEADS = {
    "at least": "at least|no (?:less|fewer) than",
    "at most": "at most|no more than",
    "over": "(?:more|greater|higher|larger) than|over|above|exceeds?",
    "under": "(?:less|fewer|lower|smaller) than|under|below",
    "after": "after|later than",
    "before": "before|earlier than",
}
_LEAD = re.compile(rf"\b(?:{'|'.join(f'({lead})' for lead in _LEADS.values())}) [$€£]?$", re.IGNORECASE)
_TWO_WAYS = re.compile(r"\b(?:otherwise|else|if not|unless)\b", re.IGNORECASE)
_SOME = frozenset({"any", "ever"})


class Comparison(NamedTuple):
    """Words such as "more than 5" or "before May 3"."""

    relation: str
    given: Ref
    value: Json

    @property
    def _function(self) -> str:
        return "falls" if isinstance(self.value, str) else "compares"

    def suits(self, there: Json) -> bool:
        return bool(as_moment(there)) if isinstance(self.value, str) else type_name(there) == "number"

    def holds(self, there: Json) -> bool:
        return self.suits(there) and bool(FUNCTIONS[self._function].run(there, self.relation, self.value))

    def on(self, there: Expr) -> Expr:
        return apply(self._function, there, Const(self.relation), self.given)


def comparisons(request: Request) -> Iterator[Comparison]:
    for ref, value in request.scanned("number", "date"):
        for start, _ in request.givens[ref.name].spans[:1]:
            if (lead := _LEAD.search(request.text[:start])) and lead.lastindex:
                yield Comparison(list(_LEADS)[lead.lastindex - 1], ref, value)


def is_conditional(request: Request) -> bool:
    return not CONDITIONS.isdisjoint(words(request.text))


def compared_place(comparison: Comparison, value: Json, request: Request) -> Place | None:
    """The one field that the request names, or else the only one of the right type."""
    suited = {place for place, _, there in places(value) if comparison.suits(there)}
    said = set(plain_words(request.text))
    named = {place for place in suited if place.path and said.issuperset(plain_words(place.path[-1]))}
    return next(iter(named or suited)) if len(named or suited) == 1 else None


def condition_on(name: str, result: Json, comparison: Comparison, request: Request) -> Expr | None:
    """What the request asks of a result, as it held here."""
    place = compared_place(comparison, result, request)
    if place is None or (place.listing and _SOME.isdisjoint(words(request.text))):
        return None
    test = comparison.on(get(Ref(IT if place.listing else name), place.path))
    test = apply("any", Each(place.listing.of(Ref(name)), test)) if place.listing else test
    if any(comparison.holds(there) for other, _, there in places(result) if other == place):
        return test
    return apply("not", test) if _TWO_WAYS.search(request.text) else None


def lists_nothing(result: Json) -> bool:
    with suppress(Unavailable):
        return bool(FUNCTIONS["is_empty"].run(result))
    return False
