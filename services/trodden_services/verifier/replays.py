"""Replaying versions over cases: on the recordings at once, and in the sandbox by request."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from trodden.events import Event, Observed, ReplayRequested, Terms
from trodden.evidence import Case, Observation
from trodden.procedures.interpreter import program_of
from trodden.procedures.model import Procedure
from trodden.replay.hard_cases import REAL_CASES, tried_hard
from trodden.replay.judge import Judge
from trodden.values import canonical
from trodden_services.referrals import CHUNK_BYTES, is_conclusive, refer, report, sandbox_can_judge
from trodden_services.verifier.ties import ties_of


def replay(
    cause: Event, procedures: Sequence[Procedure], cases: Iterable[Case], terms: Terms, hard: bool = False
) -> dict[str, list[Observed | ReplayRequested]]:
    """The events that replay each procedure, by its id. Ask for `hard` cases only on a whole casebook."""
    met: defaultdict[str, list[tuple[Case, Observation]]] = defaultdict(list)
    observed: defaultdict[str, list[Observation]] = defaultdict(list)
    referred: defaultdict[str, defaultdict[str, list[Case]]] = defaultdict(lambda: defaultdict(list))
    judge = Judge(procedures, terms.catalogue.reads, terms.policy)
    for case in cases if procedures else ():
        for procedure, observation in judge.observe(case):
            if hard and procedure.writes and case.trace.success:
                met[procedure.id].append((case, observation))
            for_sandbox = sandbox_can_judge(procedure, case, terms)
            if for_sandbox:
                referred[procedure.id][observation.task].append(case)
            if not for_sandbox or is_conclusive(observation):
                observed[procedure.id].append(observation)
    events: dict[str, list[Observed | ReplayRequested]] = {}
    for procedure in procedures:
        seen, by_task = observed[procedure.id], referred[procedure.id]
        chosen, reads = _to_make_hard(procedure, met[procedure.id]), terms.catalogue.reads
        ties = ties_of(procedure, [case for case, _ in met[procedure.id]], reads)
        if not terms.sandbox:
            harder = {
                was: tried_hard(was, program_of(procedure), case.trace, reads, ties) for case, was in chosen
            }
            seen = [harder.get(observation, observation) for observation in seen]
        traces = {case.trace.id for case, _ in chosen}
        events[procedure.id] = [report(cause, procedure, seen, terms, awaited=True)] if seen else []
        events[procedure.id] += [
            refer(cause, procedure, chunk, terms, traces, ties) for chunk in _chunks(by_task.values())
        ]
    return events


def _to_make_hard(
    procedure: Procedure, met: list[tuple[Case, Observation]]
) -> list[tuple[Case, Observation]]:
    """One trace for each of a few tasks, first those whose recording shows it right."""
    by_task: dict[str, tuple[Case, Observation]] = {}
    for case, seen in sorted(met, key=lambda pair: (pair[1].verdict != "right", pair[1].task, pair[1].trace)):
        if not seen.edition:
            by_task.setdefault(seen.task, (case, seen))
    return list(by_task.values())[: REAL_CASES[procedure.effect]]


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
