"""What a sandbox shows of the tools' behaviour, for a later revalidation to compare with."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing

from trodden.events import ReplayRequested
from trodden.evidence import Case, Observation, observation_of, task_of
from trodden.replay.misfits import reliance_of
from trodden.values import Json, digest
from trodden_jobs.change import Change
from trodden_jobs.sandbox import Sandbox
from trodden_jobs.trial import Trial, Unreproducible

_STATUS = re.compile(r"[a-z_ -]{2,20}|[A-Z_]{2,20}")
_MOST_MARKS = 64


def marks_of(change: Change) -> tuple[str, ...]:
    """Digests of where a change was made, and of the statuses that it left. Ids and clocks are left out."""
    places = {digest(edit.place) for edit in change}
    statuses = {
        digest(edit.place, cell, value)
        for edit in change
        for cell, value in edit.cells.items()
        if _is_status(value) and cell != edit.generated
    }
    marks = statuses | places if len(statuses | places) <= _MOST_MARKS else places
    return tuple(sorted(mark[:8] for mark in marks))


def _is_status(value: Json) -> bool:
    return isinstance(value, bool) or (isinstance(value, str) and _STATUS.fullmatch(value) is not None)


def reread(
    sandbox: Sandbox, request: ReplayRequested, watch: Callable[[Case], None]
) -> Iterator[Observation]:
    """For a look-up: repeat each case's reads, and see if the answers fit where the recorded ones did."""
    reliance, reads = reliance_of(request.procedure), frozenset(request.reads)
    for case in request.cases:
        recorded = [call for call in case.trace.transcript.calls if call.name in reads]
        if reliance.misfit(recorded):
            continue
        watch(case)
        try:
            with closing(Trial(sandbox, case.trace, reads)) as trial:
                answers = [trial.call(call.name, call.arguments) for call in recorded]
        except Unreproducible:
            continue
        task = task_of(case.trace, case.trace.id)
        yield observation_of(case, task, "nothing", sandboxed=True, misfit=reliance.misfit(answers))
