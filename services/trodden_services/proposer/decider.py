"""The proposer: files each trace as a case, and generalises from the casebook as time passes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from trodden.events import (
    LIVE,
    CaseFiled,
    Configured,
    Event,
    Proposed,
    StateChanged,
    Terms,
    Tick,
    Topic,
    TraceRecorded,
)
from trodden.evidence import Case
from trodden.procedures.checker import check
from trodden.procedures.model import Procedure
from trodden.values import digest
from trodden_services.casebook import Casebook
from trodden_services.decider import TermsByAgent
from trodden_services.proposer.candidates import Candidate
from trodden_services.proposer.intake import Intake
from trodden_services.proposer.lookups.induction import LookUpInduction
from trodden_services.proposer.profile import Profile
from trodden_services.proposer.requests.by_edition import WriterInduction


@dataclass
class _Agent:
    casebook: Casebook = field(default_factory=Casebook)
    proposed: dict[str, Procedure] = field(default_factory=dict)
    states: dict[str, StateChanged] = field(default_factory=dict)
    filed: int = 0
    """Counts the changes to the casebook."""
    studied: tuple[int, Terms] | None = None
    """The casebook and the terms from which `requests` was made."""
    requests: WriterInduction | None = None
    felled: int = 0
    """How many versions had been refuted at the last tick."""


class Proposer:
    name = "proposer"
    reads: tuple[Topic, ...] = (Topic.TRACES, Topic.CASES)
    follows: tuple[Topic, ...] = (Topic.SETTINGS, Topic.PROPOSALS, Topic.LIFECYCLE)
    recalls: tuple[Topic, ...] = (Topic.CASES,)

    def __init__(self) -> None:
        self._terms, self._intake = TermsByAgent(), Intake()
        self._agents: dict[str, _Agent] = defaultdict(_Agent)

    def cases(self, agent: str) -> list[Case]:
        return self._agents[agent].casebook.cases()

    def evolve(self, event: Event) -> None:
        match event:
            case Configured():
                self._terms.evolve(event)
            case CaseFiled():
                agent = self._agents[event.agent]
                agent.filed += agent.casebook.file(event)
            case Tick():
                agent = self._agents[event.agent]
                agent.filed += agent.casebook.expire(event.at)
            case Proposed():
                self._agents[event.agent].proposed[event.procedure.id] = event.procedure
            case StateChanged():
                agent = self._agents[event.agent]
                agent.proposed[event.version] = event.procedure
                if event.version not in agent.states or agent.states[event.version].sequence < event.sequence:
                    agent.states[event.version] = event

    def decide(self, event: Event) -> Sequence[Event]:
        if isinstance(event, TraceRecorded):
            return self._intake.file(event)
        if not isinstance(event, Tick):
            return []
        proposals = []
        for procedure, built_from, supersedes in self._synthesise(event.agent):
            if procedure.id not in self._agents[event.agent].proposed:
                proposals.append(
                    Proposed(
                        id=digest("proposed", procedure.id),
                        agent=event.agent,
                        at=event.at,
                        procedure=procedure,
                        built_from=built_from,
                        supersedes=supersedes,
                    )
                )
                self.evolve(proposals[-1])
        return proposals

    def _synthesise(self, name: str) -> Iterator[Candidate]:
        """Only when there is something new to learn from: a case, the terms or a counter-example."""
        agent, terms = self._agents[name], self._terms[name]
        refuted = [agent.states[v] for v in sorted(agent.states) if agent.states[v].counter_examples]
        live = [
            procedure
            for version, procedure in sorted(agent.proposed.items())
            if (version not in agent.states or agent.states[version].state in LIVE)
            and not check(procedure, terms.catalogue)
        ]
        fresh = agent.studied != (agent.filed, terms)
        if fresh or agent.requests is None:
            profile = Profile(agent.casebook.cases(), terms)
            agent.studied, agent.requests = (agent.filed, terms), WriterInduction(name, profile)
            yield from LookUpInduction(name, profile).candidates([p for p in live if not p.writes])
        if fresh or len(refuted) != agent.felled:
            agent.felled = len(refuted)
            yield from agent.requests.candidates([p for p in live if p.writes], refuted)
