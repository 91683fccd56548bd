"""Finds a draft's read-backs, by making its writes in the sandbox and reading before and after them."""

import logging
from collections.abc import Callable

from trodden.events import Probed, ProbeRequested
from trodden.evidence import Case
from trodden.procedures.interpreter import program_of
from trodden.procedures.model import Procedure
from trodden.replay.reading_back import Witness, recorded_witnesses, with_read_backs
from trodden.replay.requests import drive, start
from trodden.trace import Call, CallKey, Trace, call_key
from trodden.values import Json, digest
from trodden_jobs.sandbox import Sandbox
from trodden_jobs.trial import Trial, Unreproducible

log = logging.getLogger(__name__)


def probe(sandbox: Sandbox, request: ProbeRequested, watch: Callable[[Case], None]) -> Probed:
    """Where the sandbox can run none of the cases, the recordings alone are gone by."""
    draft, witnesses = request.procedure, list[Witness]()
    for case in request.cases:
        watch(case)
        try:
            witnesses += filter(None, [_witness(sandbox, request, case.trace)])
        except Unreproducible as cause:
            log.info("the sandbox cannot reproduce a case: %s", cause)
    # What agents saw on reading again can overrule a sandbox whose writes show sooner than the real ones.
    traces = [case.trace for case in request.cases]
    witnesses += recorded_witnesses(draft, traces, request.reads, echoes=not witnesses)
    return Probed(
        id=digest("answer", request.id),
        agent=request.agent,
        at=request.at,
        draft=draft.id,
        procedure=_learned(request, witnesses),
        built_from=request.built_from,
        supersedes=request.supersedes,
    )


def _learned(request: ProbeRequested, witnesses: list[Witness]) -> Procedure:
    return with_read_backs(request.procedure, witnesses, request.tools, request.policy.constant_tasks)


def _witness(sandbox: Sandbox, request: ProbeRequested, trace: Trace) -> Witness | None:
    program = program_of(request.procedure)
    begun = start(program, trace)
    if begun is None:
        return None
    before, after = (_Reads(lambda: Trial(sandbox, trace, frozenset(request.reads))) for _ in range(2))
    try:
        run = drive(program, begun.values, after.trial().call)
        if run.status != "done":
            return None
        witness = Witness(trace.subject or begun.task, run, before, after)
        # This asks all that will be asked of the two worlds, so that they need not outlive their case.
        _learned(request, [witness])
        return witness
    finally:
        before.end()
        after.end()


class _Reads:
    """Answers from a world that is made when first needed, and once that has ended, from memory."""

    def __init__(self, begin: Callable[[], Trial]) -> None:
        self._begin = begin
        self._trial: Trial | None = None
        self._answers: dict[CallKey, Call] = {}
        self._ended = False

    def trial(self) -> Trial:
        self._trial = self._trial or self._begin()
        return self._trial

    def __call__(self, name: str, arguments: dict[str, Json]) -> Call | None:
        key = call_key(name, arguments)
        if key not in self._answers and not self._ended:
            self._answers[key] = self.trial().call(name, arguments)
        return self._answers.get(key)

    def end(self) -> None:
        self._ended = True
        if self._trial:
            self._trial.close()
