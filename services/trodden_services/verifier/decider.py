"""The verifier: checks each version's structure, and replays it on cases of its own choosing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import inf, nextafter
from typing import NamedTuple

from trodden.events import LIVE, CaseFiled, Checked, Configured, Event, Proposed, StateChanged, Tick, Topic
from trodden.procedures.checker import check
from trodden.values import digest
from trodden_services.casebook import Casebook
from trodden_services.decider import TermsByAgent
from trodden_services.roster import Roster
from trodden_services.verifier.replays import replay

PATIENCE_SECONDS = 3600
"""A check that has come to nothing by then is made again."""
_TICKS_REMEMBERED = 32


class _Asked(NamedTuple):
    basis: str
    at: float


@dataclass
class _Docket:
    """One agent's cases and versions."""

    casebook: Casebook = field(default_factory=Casebook)
    proposals: dict[str, Proposed] = field(default_factory=dict)
    filed: set[str] = field(default_factory=set)
    """The traces filed since the last tick."""
    periods: dict[str, frozenset[str]] = field(default_factory=dict)
    """Those filed before each recent tick, since a tick may be delivered again after a restart."""


class Verifier:
    """Checks whatever the lifecycle does not show as checked under today's terms, so a restart loses none."""

    name = "verifier"
    reads: tuple[Topic, ...] = (Topic.CASES, Topic.PROPOSALS)
    follows: tuple[Topic, ...] = (Topic.SETTINGS, Topic.LIFECYCLE)
    recalls: tuple[Topic, ...] = reads

    def __init__(self) -> None:
        self._terms = TermsByAgent()
        self._roster = Roster()
        self._dockets: defaultdict[str, _Docket] = defaultdict(_Docket)
        self._asked: dict[str, _Asked] = {}
        """The checks made since this verifier started, which the lifecycle may not show yet."""

    def evolve(self, event: Event) -> None:
        if isinstance(event, Configured):
            self._terms.evolve(event)
        elif isinstance(event, StateChanged):
            self._roster.evolve(event)
        elif isinstance(event, CaseFiled):
            docket = self._dockets[event.agent]
            if docket.casebook.file(event):
                docket.filed.add(event.case.trace.id)
        elif isinstance(event, Proposed):
            self._dockets[event.agent].proposals.setdefault(event.procedure.id, event)
        elif isinstance(event, Tick) and event.id not in (docket := self._dockets[event.agent]).periods:
            docket.casebook.expire(event.at)
            docket.periods[event.id], docket.filed = frozenset(docket.filed), set()
            if len(docket.periods) > _TICKS_REMEMBERED:
                del docket.periods[next(iter(docket.periods))]

    def decide(self, event: Event) -> Sequence[Event]:
        if not isinstance(event, Proposed | Tick):
            return ()
        proposals = self._dockets[event.agent].proposals
        versions = [event.procedure.id] if isinstance(event, Proposed) else sorted(proposals)
        live = [proposals[v] for v in versions if self._roster.state(proposals[v].procedure) in LIVE]
        basis = digest(self._terms[event.agent])
        due = [proposal for proposal in live if self._is_due(proposal, basis, event.at)]
        return [*self._check(event, due, basis), *self._catch_up(event, live)]

    def _is_due(self, proposal: Proposed, basis: str, now: float) -> bool:
        recorded, asked = self._roster.latest(proposal.procedure), self._asked.get(proposal.procedure.id)
        if asked and asked.basis != basis:
            return True
        return not (recorded and recorded.basis == basis) and not (
            asked and now < asked.at + PATIENCE_SECONDS
        )

    def _check(self, cause: Event, due: list[Proposed], basis: str) -> Iterator[Event]:
        if not due:
            return
        terms = self._terms[cause.agent]
        problems = {proposal.id: check(proposal.procedure, terms.catalogue) for proposal in due}
        # A check replaces what the last one awaited, so whatever may still be unanswered is asked again.
        to_replay = [
            proposal.procedure
            for proposal in due
            if not problems[proposal.id]
            and (
                self._roster.state(proposal.procedure) == "candidate"
                or (terms.sandbox and proposal.procedure.writes)
            )
        ]
        replays = replay(cause, to_replay, self._dockets[cause.agent].casebook.cases(), terms)
        for proposal in due:
            procedure = proposal.procedure
            events = replays.get(procedure.id, [])
            awaits = tuple(event.id for event in events)
            # The promoter goes by the latest check, so each must be later than the last, whatever the clock.
            asked, recorded = self._asked.get(procedure.id), self._roster.latest(procedure)
            at = max(
                cause.at, nextafter(max(asked.at if asked else -inf, recorded.at if recorded else -inf), inf)
            )
            self._asked[procedure.id] = _Asked(basis, at)
            yield Checked(
                id=digest("checked", cause.id, procedure.id, basis, awaits),
                agent=cause.agent,
                at=at,
                family=procedure.family,
                version=procedure.id,
                procedure=procedure,
                built_from=proposal.built_from,
                supersedes=proposal.supersedes,
                policy=terms.policy,
                sandbox=terms.sandbox,
                basis=basis,
                problems=tuple(problems[proposal.id]),
                awaits=awaits,
            )
            yield from events

    def _catch_up(self, cause: Event, live: list[Proposed]) -> Iterator[Event]:
        """The shadow evaluator may have seen these traces before it knew of a version."""
        docket, terms = self._dockets[cause.agent], self._terms[cause.agent]
        if traces := docket.periods.get(cause.id):
            sound = [
                proposal.procedure for proposal in live if not check(proposal.procedure, terms.catalogue)
            ]
            cases = [case for case in docket.casebook.cases() if case.trace.id in traces]
            for events in replay(cause, sound, cases, terms).values():
                yield from events
