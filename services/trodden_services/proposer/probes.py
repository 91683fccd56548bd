"""A writer is proposed only once it has its read-backs, so that no version without them goes live."""

from collections.abc import Sequence

from trodden.catalogue import Tool
from trodden.events import Event, ProbeRequested, Terms
from trodden.evidence import Case
from trodden.procedures.model import Procedure
from trodden.replay.reading_back import recorded_witnesses, with_read_backs
from trodden.values import canonical, digest
from trodden_services.proposer.candidates import Candidate
from trodden_services.referrals import CHUNK_BYTES

PATIENCE_SECONDS = 3600
"""A probe that is unanswered by then is asked again."""
_MOST_PROBED = 60


def read_back_as_recorded(candidate: Candidate, cases: Sequence[Case], terms: Terms) -> Procedure:
    """From the agent's own second looks, and from writes that answer with the record."""
    traces = [case.trace for case in cases if case.trace.id in candidate.supports]
    witnesses = list(recorded_witnesses(candidate.procedure, traces, terms.catalogue.reads, echoes=True))
    return with_read_backs(candidate.procedure, witnesses, _usable(cases, terms), terms.policy.constant_tasks)


def probe_of(cause: Event, candidate: Candidate, cases: Sequence[Case], terms: Terms) -> ProbeRequested:
    by_task = {
        task: case for case in reversed(cases) if (task := candidate.supports.get(case.trace.id)) is not None
    }
    chosen: list[Case] = []
    room = CHUNK_BYTES
    # The tasks that it was built from come first: they hold the rare values.
    for task in sorted(by_task, key=lambda task: (task not in candidate.built_from, task))[:_MOST_PROBED]:
        room -= len(canonical(by_task[task]))
        if room >= 0 or not chosen:
            chosen.append(by_task[task])
    return ProbeRequested(
        id=digest("probe", cause.id, candidate.procedure.id),
        agent=cause.agent,
        at=cause.at,
        procedure=candidate.procedure,
        reads=tuple(sorted(terms.catalogue.reads)),
        cases=tuple(chosen),
        policy=terms.policy,
        tools=_usable(cases, terms),
        built_from=candidate.built_from,
        supersedes=candidate.supersedes,
    )


def _usable(cases: Sequence[Case], terms: Terms) -> tuple[Tool, ...]:
    """A read that never worked for the agent may be one that it is not allowed."""
    worked = {call.name for case in cases for call in case.trace.transcript.calls if call.status == "ok"}
    return tuple(terms.catalogue.tools[name] for name in sorted(worked & terms.catalogue.reads))
