"""Reads whose arguments all came from one earlier result."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

import msgspec

from trodden.procedures.expressions import IT, Const, Expr, Ref, get
from trodden.procedures.model import ARGUMENTS, RESULT, AfterResult
from trodden.trace import Call, Trace
from trodden.values import Json, canonical
from trodden_services.proposer.lookups.plans import Plan
from trodden_services.proposer.places import Listing, Place, is_scalar, places
from trodden_services.proposer.profile import Profile

_FURTHEST_BACK = 40
_MOST_READINGS = 4


class _Source(NamedTuple):
    root: str
    place: Place


class _Link(NamedTuple):
    after: str
    tool: str
    listing: Listing | None
    arguments: tuple[tuple[str, _Source | bytes], ...]
    """Each comes from a source, or is a constant in JSON."""


_Index = dict[Json, list[tuple[_Source, int]]]


def linked_plans(profile: Profile) -> list[Plan]:
    """Every way from a result to a read that the agent took in more than one task."""
    tasks: dict[_Link, set[str]] = defaultdict(set)
    indexes: dict[tuple[bytes, str | None], _Index] = {}
    for trace in profile.traces:
        for link in _links(trace, profile, indexes):
            tasks[link].add(profile.tasks[trace.id])
    links = sorted(
        (link for link in tasks if len(tasks[link]) > 1), key=lambda link: (-len(tasks[link]), repr(link))
    )
    return [_plan(link, on_reply) for link in links for on_reply in (False, True)]


def _index(call: Call) -> _Index:
    index = defaultdict(list)
    for place, position, value in places(call.result):
        if is_scalar(value):
            index[value].append((_Source(RESULT, place), position))
    for name, value in call.arguments.items():
        if is_scalar(value) and value not in index:
            index[value].append((_Source(ARGUMENTS, Place(None, (name,))), -1))
    return index


def _links(
    trace: Trace, profile: Profile, indexes: dict[tuple[bytes, str | None], _Index]
) -> Iterator[_Link]:
    calls, made = trace.transcript.calls, set()
    for position, call in enumerate(calls):
        if (
            call.name in profile.reads
            and not call.issued
            and call.status != "failed"
            and call.key not in made
        ):
            for earlier in calls[max(0, position - _FURTHEST_BACK) : position]:
                if earlier.turn < call.turn and earlier.status == "ok":
                    key = (earlier.key[1], earlier.text)
                    if key not in indexes:
                        indexes[key] = _index(earlier)
                    yield from _readings(earlier, call, indexes[key], profile)
        made.add(call.key)


def _readings(earlier: Call, call: Call, index: _Index, profile: Profile) -> Iterator[_Link]:
    given = sorted((name, value) for name, value in call.arguments.items() if value is not None)
    options: list[list[tuple[_Source | bytes, int]]] = []
    for name, value in given:
        if is_scalar(value) and value in index:
            options.append(list(index[value]))
        elif _is_setting(call.name, name, value, profile):
            options.append([(canonical(value), -1)])
        else:
            return
    for chosen in islice(filter(_in_one_item, islice(product(*options), 200)), _MOST_READINGS):
        sources = [source for source, _ in chosen if isinstance(source, _Source)]
        if sources or earlier.turn == call.turn - 1:
            listing = next((source.place.listing for source in sources if source.place.listing), None)
            arguments = tuple((name, source) for (name, _), (source, _) in zip(given, chosen, strict=True))
            yield _Link(earlier.name, call.name, listing, arguments)


def _is_setting(tool: str, name: str, value: Json, profile: Profile) -> bool:
    """Common, and one of few: a popular id is still somebody's."""
    few = len(profile.arguments(tool, name)) <= 3 or value in profile.vocabulary(tool, name)
    return few and profile.is_common_argument(tool, name, value)


def _in_one_item(chosen: tuple[tuple[_Source | bytes, int], ...]) -> bool:
    items = {
        (s.place.listing, position) for s, position in chosen if isinstance(s, _Source) and position >= 0
    }
    return len(items) <= 1


def _expression(source: _Source | bytes) -> Expr:
    if isinstance(source, bytes):
        return Const(msgspec.json.decode(source))
    return get(Ref(IT if source.place.listing else source.root), source.place.path)


def _plan(link: _Link, on_reply: bool) -> Plan:
    return Plan(
        AfterResult(link.after, on_reply),
        {RESULT: "any", ARGUMENTS: "object"},
        link.tool,
        {name: _expression(source) for name, source in link.arguments},
        link.listing,
        link.listing.of(Ref(RESULT)) if link.listing else None,
    )
