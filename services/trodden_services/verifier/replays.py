"""Replaying versions over cases: on the recordings at once, and in the sandbox by request."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from trodden.events import Event, Observed, ReplayRequested, Terms
from trodden.evidence import Case, Observation
from trodden.procedures.model import Procedure
from trodden.replay.judge import Judge
from trodden.values import canonical
from trodden_services.referrals import is_conclusive, refer, report, sandbox_can_judge

CHUNK_BYTES = 256_000


def replay(
    cause: Event, procedures: Sequence[Procedure], cases: Iterable[Case], terms: Terms
) -> dict[str, list[Observed | ReplayRequested]]:
    """The events that replay each procedure, by its id."""
    observed: defaultdict[str, list[Observation]] = defaultdict(list)
    referred: defaultdict[str, defaultdict[str, list[Case]]] = defaultdict(lambda: defaultdict(list))
    judge = Judge(procedures, terms.catalogue.reads, terms.policy)
    for case in cases if procedures else ():
        for procedure, observation in judge.observe(case):
            for_sandbox = sandbox_can_judge(procedure, case, terms)
            if for_sandbox:
                referred[procedure.id][observation.task].append(case)
            if not for_sandbox or is_conclusive(observation):
                observed[procedure.id].append(observation)
    events: dict[str, list[Observed | ReplayRequested]] = {}
    for procedure in procedures:
        seen, by_task = observed[procedure.id], referred[procedure.id]
        events[procedure.id] = [report(cause, procedure, seen, terms, awaited=True)] if seen else []
        events[procedure.id] += [refer(cause, procedure, chunk, terms) for chunk in _chunks(by_task.values())]
    return events


def _chunks(tasks: Iterable[list[Case]]) -> Iterator[list[Case]]:
    """A task's traces stay together where they fit, because one of them may excuse another."""
    chunk: list[Case] = []
    room = CHUNK_BYTES
    for cases in tasks:
        whole = len(canonical(cases)) <= CHUNK_BYTES
        # Where they do not fit, the successful ones go first: it is they that excuse.
        for group in [cases] if whole else [[case] for case in sorted(cases, key=_failed)]:
            size = len(canonical(group))
            if chunk and size > room:
                yield chunk
                chunk, room = [], CHUNK_BYTES
            chunk += group
            room -= size
    if chunk:
        yield chunk


def _failed(case: Case) -> bool:
    return not case.trace.success
