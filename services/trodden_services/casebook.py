"""A bounded sample of one agent's finished episodes, which does not depend on their order."""

from collections import Counter, defaultdict
from itertools import groupby

from trodden.events import CaseFiled
from trodden.evidence import Case, task_of
from trodden.trace import Trace
from trodden.values import digest

CAPACITY = 3000
RETENTION_SECONDS = 30 * 24 * 3600


def shape_of(trace: Trace) -> str:
    """The calls that a trace made, with repeats folded, and how it ended."""
    return digest([name for name, _ in groupby(call.name for call in trace.transcript.calls)], trace.success)


def sampling_task(trace: Trace) -> str:
    """The trace's task before any procedure has bound its values: the first call's stand in for them."""
    transcript = trace.transcript
    opening = next((call.arguments for call in transcript.calls if call.arguments), None)
    return task_of(trace, opening or [utterance.text for utterance in transcript.said[:1]])


class Casebook:
    def __init__(self, capacity: int = CAPACITY) -> None:
        self._capacity = capacity
        self._entries: dict[str, tuple[str, str, Case]] = {}

    def file(self, event: CaseFiled) -> bool:
        """Offer a case. Says whether it is new to the casebook."""
        case = event.case
        known = self._entries.get(case.trace.id)
        if known and (known[2].revision, known[0]) >= (case.revision, event.shape):
            return False
        self._entries[case.trace.id] = (event.shape, sampling_task(case.trace), case)
        if len(self._entries) > self._capacity * 1.25:
            self._trim()
        return case.trace.id in self._entries

    def expire(self, now: float) -> int:
        """Says how many cases it dropped."""
        oldest, before = now - RETENTION_SECONDS, len(self._entries)
        self._entries = {key: entry for key, entry in self._entries.items() if entry[2].arrived > oldest}
        return before - len(self._entries)

    def cases(self) -> list[Case]:
        """In order of their task's hash."""
        self._trim()
        return [
            entry[2] for _, entry in sorted(self._entries.items(), key=lambda item: (item[1][1], item[0]))
        ]

    def _trim(self) -> None:
        """Every shape gives up its repeats of a task first, and the commonest shapes give up the most."""
        if len(self._entries) <= self._capacity:
            return
        repeats: Counter[tuple[str, str]] = Counter()
        by_shape = defaultdict(list)
        for trace_id, (shape, task, _) in sorted(self._entries.items()):
            by_shape[shape].append((repeats[shape, task], task, trace_id))
            repeats[shape, task] += 1
        ranked = sorted(
            (rank, task, trace_id)
            for members in by_shape.values()
            for rank, (_, task, trace_id) in enumerate(sorted(members))
        )
        self._entries = {trace_id: self._entries[trace_id] for _, _, trace_id in ranked[: self._capacity]}
