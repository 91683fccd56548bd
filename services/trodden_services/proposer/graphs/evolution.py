"""When an agent's graph is edited, and how. One edit at a time awaits the verifier."""

from collections.abc import Sequence
from functools import partial

from trodden.events import Event, GraphProposed, Terms, Tick
from trodden.evidence import Case
from trodden.procedures.model import Procedure
from trodden.values import digest
from trodden_services.graph_steps import held_out, steps_in
from trodden_services.graph_versions import GraphVersions
from trodden_services.proposer.graphs.fitting import fit_steps
from trodden_services.proposer.graphs.merging import merged
from trodden_services.proposer.graphs.refiner import Finding, findings_in
from trodden_services.proposer.profile import Profile

_PATIENCE_SECONDS = 3600
_SKETCH = 64
_CLEARLY = 0.1
_MOST_REFINEMENTS = 4
"""After each refit."""


def _refit_of(basis: str, sketch: tuple[str, ...]) -> str:
    return digest("refit", basis, sketch)


class Evolution:
    def __init__(self) -> None:
        self.versions = GraphVersions()
        self._refit: GraphProposed | None = None
        """The latest, whatever came of it."""
        self._refinements: set[str] = set()
        """Those proposed since."""
        self._findings: list[Finding] | None = None

    def evolve(self, event: Event) -> None:
        self.versions.evolve(event)
        if isinstance(event, GraphProposed) and event.origin == "refit":
            self._refit, self._refinements, self._findings = event, set(), None
        elif isinstance(event, GraphProposed):
            self._refinements.add(event.id)

    @property
    def has_unstudied_import(self) -> bool:
        return self._imported > (self._refit.base if self._refit else 0)

    @property
    def _imported(self) -> int:
        return max((n for n, each in self.versions.commits.items() if each.origin == "import"), default=0)

    def propose(
        self, tick: Tick, cases: Sequence[Case], terms: Terms, active: Sequence[Procedure], erasures: int
    ) -> list[Event]:
        if not cases or any(tick.at < each.at + _PATIENCE_SECONDS for each in self.versions.waiting.values()):
            return []
        tools, versions = sorted(terms.catalogue.tools), [each.id for each in active]
        basis = digest(tools, versions, terms.policy.constant_tasks, erasures, self._imported)
        sketch = tuple(sorted(digest(c.trace.id, c.trace.success)[:8] for c in cases)[:_SKETCH])
        if self._is_stale(basis, sketch):
            proposal: GraphProposed | None = self._refitted(
                tick, Profile(cases, terms), active, basis, sketch
            )
        else:
            proposal = self._refined(tick, cases, terms, active)
        if proposal:
            self.evolve(proposal)
        return [proposal] if proposal else []

    def _is_stale(self, basis: str, sketch: tuple[str, ...]) -> bool:
        if _refit_of(basis, sketch) in self.versions.tried:
            return False
        if not self._refit or self._refit.basis != basis:
            return True
        return len({*sketch} ^ {*self._refit.sketch}) >= _CLEARLY * len({*sketch, *self._refit.sketch})

    def _refitted(
        self, tick: Tick, profile: Profile, active: Sequence[Procedure], basis: str, sketch: tuple[str, ...]
    ) -> GraphProposed:
        base, hidden = self.versions.latest, held_out(profile.traces)
        steps = steps_in(profile.traces, active, profile.catalogue)
        shown = [step for step in steps if step.trace.id not in hidden]
        fit = partial(fit_steps, profile=profile, procedures=active)
        edit = _refit_of(basis, sketch)
        return GraphProposed(
            id=digest("graph proposed", tick.agent, edit, base),
            agent=tick.agent,
            at=tick.at,
            edit=edit,
            origin="refit",
            reason=f"fitted to {len(profile.traces)} traces",
            base=base,
            graph=merged(self.versions.graph(), fit(steps), steps),
            trial=merged(self.versions.trial(base), fit(shown), shown),
            basis=basis,
            sketch=sketch,
        )

    def _refined(
        self, tick: Tick, cases: Sequence[Case], terms: Terms, active: Sequence[Procedure]
    ) -> GraphProposed | None:
        if len(self._refinements) >= _MOST_REFINEMENTS or all(c.trace.success is not False for c in cases):
            return None
        if self._findings is None:
            profile = Profile(cases, terms)
            hidden = held_out(profile.traces)
            shown = (trace for trace in profile.traces if trace.id not in hidden)
            self._findings = findings_in(steps_in(shown, active, terms.catalogue), profile)
        base, graph = self.versions.latest, self.versions.graph()
        warned = {(edge.source, edge.target) for edge in graph.edges if edge.weight < 0 and edge.pitfalls}
        for finding in self._findings:
            is_news = (finding.edge.source, finding.edge.target) not in warned
            if is_news and finding.edit not in self.versions.tried and finding.fits(graph):
                return GraphProposed(
                    id=digest("graph proposed", tick.agent, finding.edit, base),
                    agent=tick.agent,
                    at=tick.at,
                    edit=finding.edit,
                    origin="refinement",
                    reason=finding.reason,
                    base=base,
                    graph=finding.made_to(graph),
                    trial=finding.made_to(self.versions.trial(base)),
                )
        return None
