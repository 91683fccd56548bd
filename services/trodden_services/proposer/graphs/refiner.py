"""Finds where failed episodes part from successful ones, and words each finding as an edit."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from trodden.graph.model import Edge, Graph, Relation
from trodden.values import digest
from trodden_services.graph_steps import Step
from trodden_services.proposer.graphs.fitting import WORDY, shared_cues
from trodden_services.proposer.profile import Profile

_LEAST_TASKS = 3
"""On each side, before a difference counts."""
_RARELY = 0.1
_GAP = 0.3
"""How much more often failed episodes must do a thing than successful ones."""
_AGAINST = -1.0


class Finding(NamedTuple):
    reason: str
    edge: Edge
    """It speaks against its target, and says why."""
    tasks: int
    """Those that failed in this way."""
    requires: tuple[str, ...] = ()

    @property
    def edit(self) -> str:
        return digest("refinement", self.reason, self.edge.source, self.edge.condition)

    def fits(self, graph: Graph) -> bool:
        return {self.edge.source, self.edge.target, *self.requires} <= graph.nodes.keys()

    def made_to(self, graph: Graph) -> Graph:
        if not self.fits(graph):
            return graph
        node = graph.nodes[self.edge.target]
        node = replace(node, requires=tuple(sorted({*node.requires, *self.requires})))
        return Graph(graph.nodes | {self.edge.target: node}, (*graph.edges, self.edge))


def findings_in(steps: Sequence[Step], profile: Profile) -> list[Finding]:
    """The best attested first, and one for each pair of steps."""
    failed = [step for step in steps if step.trace.success is False]
    good = [step for step in steps if step.trace.success and step.is_good]
    found = [*_omissions(failed, good, profile), *_wrong_turns(failed, good, profile)]
    best: dict[tuple[str, str], Finding] = {}
    for finding in sorted(found, key=lambda each: (-each.tasks, not each.requires)):
        best.setdefault((finding.edge.source, finding.edge.target), finding)
    return list(best.values())


def _omissions(failed: list[Step], good: list[Step], profile: Profile) -> Iterator[Finding]:
    """A step taken without one that successful episodes take before it."""
    tools = sorted({step.tool for step in good})
    for tool in tools:
        right, wrong = ([step for step in side if step.tool == tool] for side in (good, failed))
        for earlier in tools if _tasks(right, profile) >= _LEAST_TASKS else ():
            hasty = [step for step in wrong if not step.follows(earlier)]
            usual = sum(not step.follows(earlier) for step in right) / len(right)
            if earlier == tool or not _stands_out(hasty, len(wrong), usual, profile):
                continue
            late = sum(any(call.name == earlier for call in step.trace.transcript.calls) for step in hasty)
            kind, how = ("wrong order", "before") if 2 * late > len(hasty) else ("missing step", "without")
            source = _commonest(step.situation.node for step in hasty)
            pitfall = f"Episodes that called {tool} {how} {earlier} have failed."
            edge = _against(source, tool, (f"not called:{earlier}",), pitfall, f"Call {earlier} first.")
            yield Finding(f"{kind}: {tool} {how} {earlier}", edge, _tasks(hasty, profile), (earlier,))


def _wrong_turns(failed: list[Step], good: list[Step], profile: Profile) -> Iterator[Finding]:
    """A step that successful episodes rarely take from the same place, at all or under some cue."""
    usable = shared_cues([*failed, *good], profile)
    rights, wrongs = _by_occasion(good, usable), _by_occasion(failed, usable)
    for (source, condition), wrong in sorted(wrongs.items()):
        right = rights[source, condition]
        if len(wrong) < _LEAST_TASKS or _tasks(right, profile) < _LEAST_TASKS:
            continue
        for tool in sorted({step.tool for step in wrong}):
            astray = [step for step in wrong if step.tool == tool]
            if _stands_out(astray, len(wrong), sum(s.tool == tool for s in right) / len(right), profile):
                kind = "loop" if tool == source else "bad condition" if condition else "wrong order"
                pitfall = f"Episodes that called {tool} {'again ' * (tool == source)}here have failed."
                instead = _commonest(step.tool for step in right if step.tool != tool)
                edge = _against(
                    source, tool, condition, pitfall, f"Successful episodes often call {instead}."
                )
                yield Finding(f"{kind}: {tool} after {source}", edge, _tasks(astray, profile))


def _by_occasion(steps: list[Step], usable: set[str]) -> defaultdict[tuple[str, tuple[str, ...]], list[Step]]:
    """The users' and the model's words are left out: among so many, some would differ by chance."""
    groups = defaultdict(list)
    for step in steps:
        cues = (cue for cue in step.situation.cues & usable if not cue.startswith(WORDY))
        for condition in (), *zip(cues):
            groups[step.situation.node, condition].append(step)
    return groups


def _stands_out(astray: list[Step], among: int, usual: float, profile: Profile) -> bool:
    return (
        usual <= _RARELY and _tasks(astray, profile) >= _LEAST_TASKS and len(astray) / among >= usual + _GAP
    )


def _against(source: str, target: str, condition: tuple[str, ...], pitfall: str, cure: str) -> Edge:
    relation: Relation = "conditional" if condition else "sequential"
    return Edge(source, target, relation, condition, cure, pitfall, probability=0.0, weight=_AGAINST)


def _tasks(steps: list[Step], profile: Profile) -> int:
    return len({profile.tasks[step.trace.id] for step in steps})


def _commonest(names: Iterable[str]) -> str:
    return Counter(sorted(names)).most_common(1)[0][0]
