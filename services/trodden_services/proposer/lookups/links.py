"""Reads that an earlier result sets off."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

from trodden.procedures.expressions import EARLIER, Ref
from trodden.procedures.model import ARGUMENTS, RESULT, AfterResult
from trodden.trace import Call, Trace
from trodden_services.proposer.lookups.plans import Plan
from trodden_services.proposer.lookups.sources import Source, Sources
from trodden_services.proposer.profile import Profile

_FURTHEST_BACK = 40
_MOST_READINGS = 6


class _Link(NamedTuple):
    after: str
    tool: str
    arguments: tuple[tuple[str, Source], ...]


def linked_plans(profile: Profile, sources: Sources) -> list[Plan]:
    """Every way from a result to a read that the agent took in more than one task."""
    tasks: dict[_Link, set[str]] = defaultdict(set)
    for trace in profile.traces:
        for link in _links(trace, profile, sources):
            tasks[link].add(profile.tasks[trace.id])
    links = sorted(
        (link for link in tasks if len(tasks[link]) > 1), key=lambda link: (-len(tasks[link]), repr(link))
    )
    return [plan for link in links for plan in _plans(link)]


def _links(trace: Trace, profile: Profile, sources: Sources) -> Iterator[_Link]:
    calls, made = trace.transcript.calls, set()
    for position, call in enumerate(calls):
        is_own_read = call.name in profile.reads and not call.issued and call.status != "failed"
        if is_own_read and call.key not in made:
            recent = calls[max(0, position - _FURTHEST_BACK) : position]
            for index, trigger in enumerate(recent):
                if trigger.turn < call.turn and trigger.status == "ok":
                    yield from _readings(trigger, call, recent[:index], sources)
        made.add(call.key)


def _readings(trigger: Call, call: Call, before: Sequence[Call], sources: Sources) -> Iterator[_Link]:
    """A result that gives the read no argument sets it off only if the read came straight after."""
    given = sorted((name, value) for name, value in call.arguments.items() if value is not None)
    options = [list(sources.within(trigger, value)) for _, value in given]
    straight_after = trigger.turn == call.turn - 1
    if not any(options) and not straight_after:
        return
    for (name, value), found in zip(given, options, strict=True):
        if not found:
            found += [(source, -1) for source in sources.elsewhere(call.name, name, value, before)]
            if straight_after and trigger.name == call.name:
                found += [(source, -1) for source in sources.following(trigger, name, value, before)]
    for chosen in islice(filter(_in_one_item, islice(product(*options), 400)), _MOST_READINGS):
        arguments = tuple((name, source) for (name, _), (source, _) in zip(given, chosen, strict=True))
        yield _Link(trigger.name, call.name, arguments)


def _in_one_item(chosen: tuple[tuple[Source, int], ...]) -> bool:
    return len({(source.place.listing, source.pick, at) for source, at in chosen if at >= 0}) <= 1


def _plans(link: _Link) -> Iterator[Plan]:
    """At once and, where the result is needed, also when the user next speaks."""
    listing = next((source.place.listing for _, source in link.arguments if source.is_looped), None)
    needs_result = any(source.root[:1] not in ((), (EARLIER,)) for _, source in link.arguments)
    for on_reply in (False, True) if needs_result else (False,):
        yield Plan(
            AfterResult(link.after, on_reply),
            {RESULT: "any", ARGUMENTS: "object"},
            link.tool,
            {name: source.expression() for name, source in link.arguments},
            listing,
            listing.of(Ref(RESULT)) if listing else None,
        )
