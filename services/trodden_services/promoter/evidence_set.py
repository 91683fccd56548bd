"""One version's evidence: a bounded set keyed by task, which does not depend on order or on repeats."""

from bisect import insort
from collections import Counter
from collections.abc import Collection, Iterable
from math import fsum
from typing import NamedTuple

from trodden.evidence import Observation, Verdict

MOST_TASKS = 3000
MOST_TRACES_OF_A_TASK = 32

_ENOUGH_CONFIRMED = 20
"""A sandbox confirms a writer by judging half of its right tasks, or this many."""

_BY_GRAVITY: tuple[Verdict, ...] = ("right", "useful", "nothing", "wrong", "failed")
_AGAINST = ("wrong", "failed")


class _Finding(NamedTuple):
    """What all the traces of one task come to."""

    score: float | None = None
    right_by: frozenset[int] = frozenset()
    """The triggers by which it was right."""
    confirmed: bool = False
    fault: str = ""


class Tally(NamedTuple):
    scores: Counter[float]
    """A look-up's tasks by score, without those that it was built from."""
    all_scores: Counter[float]
    right: int
    confirmed: bool
    right_by_trigger: Counter[int]
    faults: dict[str, str]
    """Why it was wrong, by task, in order of task."""
    traces: int


def _rank(seen: Observation) -> tuple[object, ...]:
    """Of two observations of one trace the higher stands. What really ran outranks any replay."""
    gravity = _BY_GRAVITY.index(seen.verdict)
    rest = -seen.score, seen.trigger, seen.run, seen.reason, -seen.arrived
    return seen.revision, seen.verdict == "failed", seen.sandboxed, seen.unreproduced, gravity, rest


def _finding(traces: Collection[Observation]) -> _Finding:
    rights = [seen for seen in traces if seen.verdict == "right"]
    excused = {seen.run for seen in rights if seen.run}
    faults = [
        seen.reason or f"the verdict was {seen.verdict}"
        for seen in traces
        if seen.verdict == "failed" or (seen.verdict == "wrong" and seen.run not in excused)
    ]
    if faults:
        return _Finding(fault=min(faults))
    scores = [seen.score for seen in traces if seen.verdict == "useful"]
    return _Finding(
        score=fsum(scores) / len(scores) if scores else None,
        right_by=frozenset(seen.trigger for seen in rights),
        confirmed=any(seen.sandboxed for seen in rights),
    )


class EvidenceSet:
    """Tasks and traces are digests, so keeping the lowest is a fair sample. No wrong is ever dropped."""

    def __init__(self, capacity: int = MOST_TASKS) -> None:
        self._capacity = capacity
        self._sample: list[str] = []
        self._traces: dict[str, dict[str, Observation]] = {}
        self._scores: Counter[float] = Counter()
        self._right_by_trigger: Counter[int] = Counter()
        self._right = self._trace_count = 0
        self._confirmed = 0
        self._confirmed_beyond_sample = 0
        self._faults: dict[str, str] = {}

    def add(self, seen: Observation) -> None:
        if seen.verdict == "nothing" and not (seen.revision or seen.sandboxed or seen.unreproduced):
            # It withdraws nothing, and where outcomes are rare it would crowd out the rest.
            return
        if seen.task not in self._traces:
            insort(self._sample, seen.task)
        traces = self._traces.setdefault(seen.task, {})
        known = traces.get(seen.trace)
        if known and _rank(known) >= _rank(seen):
            return
        self._count(seen.task, -1)
        traces[seen.trace] = seen
        if len(traces) > MOST_TRACES_OF_A_TASK:
            _drop_spare_trace(traces)
        self._count(seen.task, +1)
        if len(self._sample) > self._capacity:
            self._drop_task(self._sample.pop())

    def tally(self, built_from: Iterable[str]) -> Tally:
        own = [_finding(self._traces[task].values()) for task in set(built_from) if task in self._traces]
        right = self._right - sum(bool(found.right_by) for found in own)
        confirmed = self._confirmed_beyond_sample + self._confirmed - sum(found.confirmed for found in own)
        return Tally(
            scores=self._scores - Counter(found.score for found in own if found.score is not None),
            all_scores=self._scores.copy(),
            right=right,
            confirmed=confirmed >= min(_ENOUGH_CONFIRMED, max(1, right / 2)),
            right_by_trigger=self._right_by_trigger.copy(),
            faults=dict(sorted(self._faults.items())),
            traces=self._trace_count,
        )

    def observations(self) -> list[Observation]:
        return [seen for traces in self._traces.values() for seen in traces.values()]

    def against(self, tasks: Iterable[str]) -> list[Observation]:
        return [seen for task in tasks for seen in self._traces[task].values() if seen.verdict in _AGAINST]

    def _count(self, task: str, sign: int) -> None:
        found = _finding(self._traces[task].values())
        if found.score is not None:
            self._scores[found.score] += sign
            if not self._scores[found.score]:
                del self._scores[found.score]
        for trigger in found.right_by:
            self._right_by_trigger[trigger] += sign
        self._trace_count += sign * len(self._traces[task])
        self._right += sign * bool(found.right_by)
        self._confirmed += sign * found.confirmed
        if found.fault and sign > 0:
            self._faults[task] = found.fault
        elif found.fault:
            del self._faults[task]

    def _drop_task(self, task: str) -> None:
        traces = self._traces[task].values()
        if not any(seen.verdict in _AGAINST for seen in traces):
            self._confirmed_beyond_sample += _finding(traces).confirmed
            self._count(task, -1)
            del self._traces[task]


def _drop_spare_trace(traces: dict[str, Observation]) -> None:
    """Drop the highest trace, unless it is wrong or is all that excuses a wrong one."""
    accused = {seen.run for seen in traces.values() if seen.verdict == "wrong"}
    excuses = {
        seen.run: trace
        for trace, seen in sorted(traces.items(), reverse=True)
        if seen.verdict == "right" and seen.run in accused
    }
    spare = {trace for trace, seen in traces.items() if seen.verdict not in _AGAINST} - set(excuses.values())
    if len(spare) > MOST_TRACES_OF_A_TASK:
        del traces[max(spare)]
