"""Tries a draft on the casebook, to learn where it is right and where it must hold back."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from trodden.evidence import task_of
from trodden.procedures.evaluation import Scope
from trodden.procedures.model import Procedure
from trodden.procedures.triggers import Requests
from trodden.replay.idleness import declined, found_nothing_to_do
from trodden.replay.requests import (
    Recording,
    Run,
    drive,
    effective_writes,
    first_exchange,
    is_undecided,
    request_of,
)
from trodden.trace import Call, Trace
from trodden.values import Json
from trodden_services.proposer.profile import Profile
from trodden_services.proposer.requests.moments import as_moment

Finding = Literal["right", "wrong", "doubtful", "nothing"]


class Trial(NamedTuple):
    trace: Trace
    task: str
    trigger: int
    run: Run
    scopes: list[Scope]
    """What it knew as it came to each write, or as far as it got."""
    finding: Finding
    """Doubtful: it seems wrong, but only by results that the agent got for other arguments, or by none."""


class _Lenient(Recording):
    """Where a read was not made just so, the result of a similar one stands in. This is never evidence."""

    def __init__(self, calls: list[Call], siblings: list[Call], reads: frozenset[str]) -> None:
        super().__init__(calls, reads)
        self._similar = [
            call for call in (*calls, *siblings) if call.name in reads and call.status != "failed"
        ]
        self.exact = True

    def __call__(self, name: str, arguments: dict[str, Json]) -> Call | None:
        if (call := super().__call__(name, arguments)) or self._written:
            return call
        self.exact = False
        scored = [(_likeness(arguments, call.arguments), call) for call in self._similar if call.name == name]
        score, best = max(scored, key=lambda pair: pair[0], default=(-1, None))
        return best if score >= 0 else None


def _likeness(ours: dict[str, Json], theirs: dict[str, Json]) -> float:
    """Negative unless they agree in all but letter case, times and arguments that only the agent gave."""
    same = {name for name in ours if str(ours[name]).lower() == str(theirs.get(name, "")).lower()}
    if any(name not in same and not as_moment(ours[name]) for name in ours):
        return -1
    return len(same) + 1 / (1 + len(theirs))


class Rehearsal:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._alike: dict[tuple[str, str, str | None, str], list[Trace]] = defaultdict(list)
        for trace in profile.traces:
            if trace.success is not None and (request := request_of(trace)) is not None:
                self._alike[
                    profile.tasks[trace.id], request, trace.timestamp, trace.transcript.instructions
                ].append(trace)

    def trials(self, procedure: Procedure, among: Sequence[Trace] | None = None) -> Iterator[Trial]:
        """`among` leaves out the requests that none of those traces has."""
        wanted = None if among is None else {trace.id for trace in among}
        requests, reads = Requests([(procedure, range(len(procedure.triggers)))]), self._profile.reads
        for (_, request, _, instructions), traces in self._alike.items():
            if wanted is not None and wanted.isdisjoint(trace.id for trace in traces):
                continue
            for firing in requests.fire(request, traces[0].clock, instructions):
                siblings = [call for trace in traces for call in _opening_reads(trace, reads)]
                trials = []
                for trace in traces:
                    calls = first_exchange(trace)
                    answer = _Lenient(calls, siblings, reads)
                    run = drive(firing.program, firing.values, answer)
                    theirs = Counter(call.key for call in effective_writes(calls, reads))
                    scopes = [intent.scope for intent in run.plan or run.progress.calls[:1]]
                    finding = _finding(run, theirs, bool(trace.success), answer.exact)
                    if run.status == "done" and not run.plan:
                        finding = _finding_when_idle(trace, bool(theirs), answer.exact, reads)
                    if is_undecided(run, trace, reads):
                        finding = "nothing" if run.intended == theirs else "doubtful"
                    trials.append(
                        Trial(trace, task_of(trace, firing.bound), firing.trigger, run, scopes, finding)
                    )
                right = {frozenset(trial.run.intended) for trial in trials if trial.finding == "right"}
                for trial in trials:
                    excused = trial.finding != "right" and (
                        frozenset(trial.run.intended) in right or (right and trial.finding == "doubtful")
                    )
                    yield trial._replace(finding="nothing") if excused else trial


def _opening_reads(trace: Trace, reads: frozenset[str]) -> Iterator[Call]:
    for call in first_exchange(trace):
        if call.name in reads:
            yield call
        elif call.status == "ok":
            return


def _finding_when_idle(trace: Trace, wrote: bool, exact: bool, reads: frozenset[str]) -> Finding:
    if found_nothing_to_do(trace, reads):
        return "right"
    if trace.success and (wrote or declined(trace)):
        return "wrong" if exact else "doubtful"
    return "nothing"


def _finding(run: Run, theirs: Counter[tuple[str, bytes]], success: bool, exact: bool) -> Finding:
    if run.status == "abstained":
        return "nothing"
    if not run.plan:
        return "doubtful" if success and not theirs else "nothing"
    if success == (run.intended == theirs):
        return "right" if success else "nothing"
    if theirs and success and not exact:
        return "nothing"
    return "wrong" if exact else "doubtful"
