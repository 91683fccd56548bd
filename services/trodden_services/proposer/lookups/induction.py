"""Chooses the look-ups worth proposing, each built from as few tasks as will do."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import replace

from trodden.evidence import task_of
from trodden.procedures.model import Procedure
from trodden.procedures.triggers import LookUps
from trodden.replay.judge import Hindsight, guesses
from trodden_services.proposer.candidates import Candidate, shared_scopes
from trodden_services.proposer.lookups.conditions import Table, code_spotter
from trodden_services.proposer.lookups.links import linked_plans
from trodden_services.proposer.lookups.mentions import mention_plan, mentioned_ways
from trodden_services.proposer.lookups.occasions import Occasion, occasions
from trodden_services.proposer.lookups.plans import Plan
from trodden_services.proposer.profile import Profile

_SAMPLE_SIZES = (2, 5, 12, 30, 80)
_MOST_PLANS = 200
_NEARLY = 0.95
"""A version built from fewer tasks is preferred while it is worth this share of the best."""
_CLEARLY_MORE = 0.1
_WASTE_COSTS = (1.0, 2.0)
"""What a wasted read costs beside a useful one. The dearer is for plans that fail the gate otherwise."""

_Reads = dict[Hashable, bool]
"""Reads that a look-up would issue, and whether each was useful."""


class _Option(NamedTuple):
    candidate: Candidate
    reads: _Reads


def _worth(reads: _Reads, covered: _Reads) -> float:
    return sum(1.0 if useful else -_WASTE_COSTS[0] for read, useful in reads.items() if read not in covered)


class LookUpInduction:
    def __init__(self, agent: str, profile: Profile) -> None:
        self._agent, self._profile = agent, profile
        self._hindsight = {trace.id: Hindsight(trace, profile.reads) for trace in profile.traces}
        self._spotter, self._instructions = code_spotter(profile), profile.prompts.for_look_ups()

    def candidates(self, live: Sequence[Procedure]) -> Iterator[Candidate]:
        """Those that add clearly to the `live` look-ups, best first."""
        options = [option for choices in self._choices() if (option := _leanest(choices))]
        readable = self._profile.prompts.can_be_read_by
        serving = {p.id: self._reads_of(p) if readable(p.instructions) else {} for p in live}
        covered = {read: useful for reads in serving.values() for read, useful in reads.items()}
        while options:
            best = max(options, key=lambda option: _worth(option.reads, covered))
            options.remove(best)
            if _worth(best.reads, covered) >= max(2.0, _CLEARLY_MORE * _worth(best.reads, {})):
                covered |= best.reads
                family = [
                    p.id
                    for p in live
                    if p.family == best.candidate.procedure.family and readable(p.instructions)
                ]
                outdone = [
                    v
                    for v in family
                    if _worth(serving[v], best.reads) <= _CLEARLY_MORE * _worth(serving[v], {})
                ]
                yield best.candidate._replace(supersedes=tuple(outdone))

    def _reads_of(self, procedure: Procedure) -> _Reads:
        """Nothing, for a look-up that is not useful enough to be served."""
        look_ups, reads = LookUps([(procedure, [0])], self._profile.reads), {}
        scores = defaultdict(list)
        for trace in self._profile.traces:
            for guess in guesses(look_ups, trace, self._profile.reads):
                useful = guess.follower is not None
                reads[trace.id, guess.key, self._hindsight[trace.id].stretch[guess.turn]] = useful
                scores[task_of(trace, guess.firing.bound), trace.id].append(useful)
        return dict(reads.items()) if self._is_useful(scores) else {}

    def _is_useful(self, scores: dict[tuple[str, str], list[bool]]) -> bool:
        by_task = defaultdict(list)
        for (task, _), useful in scores.items():
            by_task[task].append(fmean(useful))
        return not by_task or fmean(map(fmean, by_task.values())) >= self._profile.policy.usefulness

    def _choices(self) -> Iterator[list[_Option]]:
        """For each kind of look-up, the versions that ever larger samples of tasks give."""
        profile = self._profile
        plans = linked_plans(profile)[:_MOST_PLANS]
        for plan, found in zip(plans, occasions(plans, profile, self._hindsight), strict=True):
            tasks = sorted({profile.tasks[occasion.trace.id] for occasion in found})
            if len({occasion.task for occasion in found if occasion.useful}) > 1:
                table = Table(plan, found, profile, self._spotter)
                yield [option for sample in _samples(tasks) for option in self._fit(plan, table, sample)]
        for way, examples in mentioned_ways(profile).items():
            fitted = [
                (finder, sample)
                for sample in _samples(sorted({example.task for example in examples}))
                if (finder := mention_plan(way, [e for e in examples if e.task in sample], profile))
            ]
            every = occasions([plan for plan, _ in fitted], profile, self._hindsight)
            yield [
                option
                for (plan, sample), found in zip(fitted, every, strict=True)
                for option in self._fit(plan, Table(plan, found, profile, self._spotter), sample)
            ]

    def _fit(self, plan: Plan, table: Table, sample: set[str]) -> Iterator[_Option]:
        profile = self._profile
        among = table.rows([i for i, o in enumerate(table.occasions) if profile.tasks[o.trace.id] in sample])
        built_from = {occasion.task for occasion in table.members(among)}
        for cost in _WASTE_COSTS:
            conditions, rows = table.fit(among, cost)
            issued: dict[Hashable, Occasion] = {}
            for occasion in table.members(rows):
                issued.setdefault(occasion.read, occasion)
            scores = defaultdict(list)
            for occasion in issued.values():
                if occasion.task not in built_from:
                    scores[occasion.task, occasion.trace.id].append(occasion.useful)
            if rows & among & table.useful and self._is_useful(scores):
                scopes = shared_scopes(occasion.trace for occasion in table.members(rows & table.useful))
                procedure = plan.procedure(self._agent, profile.catalogue, conditions, scopes)
                procedure = replace(procedure, instructions=self._instructions)
                reads = {read: occasion.useful for read, occasion in issued.items()}
                yield _Option(Candidate(procedure, tuple(sorted(built_from))), reads)
                return


def _samples(tasks: list[str]) -> list[set[str]]:
    """At least half of the tasks are always left to judge by."""
    sizes = {min(size, max(2, len(tasks) // 2)) for size in _SAMPLE_SIZES}
    return [set(tasks[:size]) for size in sorted(sizes)]


def _leanest(options: list[_Option]) -> _Option | None:
    best = max((_worth(option.reads, {}) for option in options), default=0)
    return next(
        (option for option in options if best > 0 and _worth(option.reads, {}) >= _NEARLY * best), None
    )
