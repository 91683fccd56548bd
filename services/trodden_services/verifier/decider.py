"""The verifier: checks each version's structure, and replays it on cases of its own choosing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import inf, nextafter

from trodden.events import (
    LIVE,
    CaseFiled,
    Checked,
    Configured,
    Event,
    Proposed,
    StateChanged,
    Terms,
    Tick,
    Topic,
)
from trodden.procedures.checker import check
from trodden.values import digest
from trodden_services.casebook import Casebook
from trodden_services.decider import TermsByAgent
from trodden_services.roster import Roster
from trodden_services.verifier.replays import replay


@dataclass(frozen=True)
class _Check:
    proposal: Proposed
    terms: Terms
    at: float


@dataclass
class _Docket:
    """One agent's cases and versions."""

    casebook: Casebook = field(default_factory=Casebook)
    checks: dict[str, _Check] = field(default_factory=dict)
    """The latest check of each version."""
    filed: set[str] = field(default_factory=set)
    """The traces filed since the last tick."""


@dataclass(frozen=True)
class _Due:
    """What the event in hand calls for. `evolve` settles it, so that a restart knows what was done."""

    cause: str = ""
    checks: Sequence[_Check] = ()
    traces: frozenset[str] = frozenset()


class Verifier:
    name = "verifier"
    reads: tuple[Topic, ...] = (Topic.CASES, Topic.PROPOSALS)
    follows: tuple[Topic, ...] = (Topic.SETTINGS, Topic.LIFECYCLE)
    recalls: tuple[Topic, ...] = reads

    def __init__(self) -> None:
        self._terms = TermsByAgent()
        self._roster = Roster()
        self._dockets: defaultdict[str, _Docket] = defaultdict(_Docket)
        self._due = _Due()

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
            self._due = self._admit(event)
        elif isinstance(event, Tick):
            self._due = self._pass_time(event)

    def decide(self, event: Event) -> Sequence[Event]:
        if event.id != self._due.cause:
            return ()
        return [*self._check(event), *self._catch_up(event)]

    def _admit(self, proposal: Proposed) -> _Due:
        checks = self._dockets[proposal.agent].checks
        if proposal.procedure.id in checks:
            return _Due()
        first = checks[proposal.procedure.id] = _Check(proposal, self._terms[proposal.agent], proposal.at)
        return _Due(proposal.id, [first])

    def _pass_time(self, tick: Tick) -> _Due:
        docket, terms = self._dockets[tick.agent], self._terms[tick.agent]
        docket.casebook.expire(tick.at)
        # The promoter goes by the latest check, so each must be later than the last whatever the clock did.
        again = {
            version: _Check(last.proposal, terms, max(tick.at, nextafter(last.at, inf)))
            for version, last in sorted(docket.checks.items())
            if last.terms != terms and self._roster.state(last.proposal.procedure) in LIVE
        }
        docket.checks.update(again)
        filed, docket.filed = frozenset(docket.filed), set()
        return _Due(tick.id, list(again.values()), filed)

    def _check(self, cause: Event) -> Iterator[Event]:
        if not self._due.checks:
            return
        terms = self._terms[cause.agent]
        procedures = [due.proposal.procedure for due in self._due.checks]
        problems = {procedure.id: check(procedure, terms.catalogue) for procedure in procedures}
        # A check replaces what the last one awaited, so whatever may still be unanswered is asked again.
        to_replay = [
            procedure
            for procedure in procedures
            if not problems[procedure.id]
            and (self._roster.state(procedure) == "candidate" or (terms.sandbox and procedure.writes))
        ]
        replays = replay(cause, to_replay, self._dockets[cause.agent].casebook.cases(), terms)
        for due, procedure in zip(self._due.checks, procedures, strict=True):
            events = replays.get(procedure.id, [])
            awaits = tuple(event.id for event in events)
            yield Checked(
                id=digest("checked", cause.id, procedure.id, terms, awaits),
                agent=cause.agent,
                at=due.at,
                family=procedure.family,
                version=procedure.id,
                procedure=procedure,
                built_from=due.proposal.built_from,
                supersedes=due.proposal.supersedes,
                policy=terms.policy,
                sandbox=terms.sandbox,
                problems=tuple(problems[procedure.id]),
                awaits=awaits,
            )
            yield from events

    def _catch_up(self, cause: Event) -> Iterator[Event]:
        """The shadow evaluator may have seen these traces before it knew of a version."""
        if not self._due.traces:
            return
        docket, terms = self._dockets[cause.agent], self._terms[cause.agent]
        waiting = [
            procedure
            for procedure in (last.proposal.procedure for _, last in sorted(docket.checks.items()))
            if self._roster.state(procedure) in LIVE - {"active"} and not check(procedure, terms.catalogue)
        ]
        cases = [case for case in docket.casebook.cases() if case.trace.id in self._due.traces]
        for events in replay(cause, waiting, cases, terms).values():
            yield from events
