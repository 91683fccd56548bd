"""Judging a writer by state: its change in a fresh world, against that of the trace's own calls."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable
from functools import cached_property, partial
from typing import NamedTuple, TypeVar, cast

from trodden.events import Observed, ReplayRequested
from trodden.evidence import Case, Observation, Verdict
from trodden.procedures.interpreter import Program, is_outage, program_of
from trodden.replay.requests import Run, Start, drive, first_exchange, start
from trodden.trace import Call, Trace
from trodden.values import digest
from trodden_jobs.change import Change
from trodden_jobs.likeness import Column, is_part_of, is_same, unstable_columns
from trodden_jobs.reproduction import calls_to_repeat, reproduces
from trodden_jobs.sandbox import Sandbox
from trodden_jobs.trial import Trial, Unreproducible

_MOST_REMEMBERED = 4096

T = TypeVar("T")


class _Memo:
    """Remembers the results most recently asked for."""

    def __init__(self) -> None:
        self._results: OrderedDict[Hashable, object] = OrderedDict()

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._results:
            self._results[key] = compute()
            if len(self._results) > _MOST_REMEMBERED:
                self._results.popitem(last=False)
        self._results.move_to_end(key)
        return cast(T, self._results[key])


class Replayer:
    """Answers a `ReplayRequested`. Nothing that the sandbox raises gets past the case that raised it."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._memo = _Memo()

    def __call__(self, request: ReplayRequested) -> Observed:
        program, reads = program_of(request.procedure), frozenset(request.reads)
        observations = (self._observe(program, case, reads) for case in request.cases)
        return Observed(
            id=digest("answer", request.id),
            agent=request.agent,
            at=request.at,
            family=request.procedure.family,
            version=request.procedure.id,
            observations=tuple(observation for observation in observations if observation),
            answers=request.id,
        )

    def _observe(self, program: Program, case: Case, reads: frozenset[str]) -> Observation | None:
        trace = case.trace
        begun = start(program, trace)
        if begun is None:
            return None
        try:
            world = digest(sorted(reads), trace if self._is_prepared else None)
            hearing = _Hearing(self._sandbox, self._memo, world, program, begun, trace, reads)
            verdict, reason = hearing.verdict()
            run = hearing.attempt.run.digest
        except Unreproducible as cause:
            verdict, reason, run = "nothing", f"the sandbox cannot reproduce it: {cause}", ""
        return Observation(
            begun.task,
            digest(trace.id),
            verdict,
            trigger=begun.trigger,
            run=run,
            sandboxed=True,
            revision=case.revision,
            reason=reason,
        )

    @cached_property
    def _is_prepared(self) -> bool:
        """Without `prepare` every world starts alike, so one run serves all the traces of a request."""
        try:
            return hasattr(self._sandbox(), "prepare")
        except Exception as error:
            raise Unreproducible(f"making a world raised {type(error).__name__}") from error


class _Attempt(NamedTuple):
    run: Run
    change: Change


class _Reference(NamedTuple):
    answers: list[Call]
    change: Change


class _Hearing:
    """One procedure on one trace."""

    def __init__(
        self,
        sandbox: Sandbox,
        memo: _Memo,
        world: str,
        program: Program,
        begun: Start,
        trace: Trace,
        reads: frozenset[str],
    ) -> None:
        self._new_trial = partial(Trial, sandbox, trace, reads)
        self._memo, self._program, self._values = memo, program, begun.values
        self._success, self._reads = trace.success, reads
        self._calls = calls_to_repeat(first_exchange(trace), reads)
        self._attempt_key = digest("attempt", world, program.procedure.id, begun.values)
        self._reference_key = digest("reference", world, [(c.name, c.arguments, c.text) for c in self._calls])
        self.attempt = memo.get(self._attempt_key, self._run_procedure)

    def verdict(self) -> tuple[Verdict, str]:
        run = self.attempt.run
        if self._success is None or (run.status != "done" and not run.writes):
            return "nothing", ""
        reference = self._memo.get(self._reference_key, self._faithful_change)
        if reference is None:
            raise Unreproducible("its answers differ from the recorded ones")
        if run.status != "done":
            let_down = run.status == "abstained" and _has_failed(run.calls[-1])
            if let_down and (not self._success or is_part_of(*self._afresh())):
                return "nothing", "the sandbox failed part-way"
            return "wrong", f"it wrote and then stopped: {run.reason}"
        same = self._memo.get((self._attempt_key, self._reference_key), lambda: self._matches(reference))
        if not self._success:
            return ("wrong", "it repeats a failed trace's change") if same and reference else ("nothing", "")
        if not same:
            return "wrong", "its change of state differs from a successful trace's"
        issued = any(call.issued and call.name not in self._reads for call in self._calls)
        return "nothing" if issued else "right", ""

    def _matches(self, reference: Change) -> bool:
        change = self.attempt.change
        if Counter(edit.place for edit in change) != Counter(edit.place for edit in reference):
            return False
        return is_same(change, reference) or is_same(*self._afresh())

    def _afresh(self) -> tuple[Change, Change, frozenset[Column]]:
        """The procedure's change, the reference, and what is unstable in it.

        The procedure runs between the two references, so a clock that moved for it moved between them.
        """
        before, change, after = self._run_reference(), self._run_procedure().change, self._run_reference()
        return change, before.change, unstable_columns(before.change, after.change)

    def _faithful_change(self) -> Change | None:
        once = self._run_reference()
        if reproduces(self._calls, once.answers, once.answers, self._reads):
            return once.change
        again = self._run_reference()
        return once.change if reproduces(self._calls, once.answers, again.answers, self._reads) else None

    def _run_procedure(self) -> _Attempt:
        trial = self._new_trial()
        return _Attempt(drive(self._program, self._values, trial.call), trial.change())

    def _run_reference(self) -> _Reference:
        trial = self._new_trial()
        return _Reference([trial.call(call.name, call.arguments) for call in self._calls], trial.change())


def _has_failed(call: Call) -> bool:
    return call.status == "failed" or is_outage(call)
