"""Finds what an order to forget is about: the traces, and the procedures that hold their values."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain

from trodden.api import Forgetting
from trodden.errors import TroddenError
from trodden.events import ANY_AGENT, Checked, Event, Forgotten, Proposed, Topic, Withdrawn
from trodden.procedures.literals import literals, spelled
from trodden.procedures.model import Procedure
from trodden.trace import Trace
from trodden.values import digest
from trodden_services.historian.assembly import held_traces
from trodden_services.historian.history import History
from trodden_services.historian.joiner import episode_of
from trodden_services.tombstones import target_of, targets_of, traces_in, transcript_of, value_of


def inquire(history: History, order: Forgetting, waiting: Sequence[Event], now: float) -> Forgotten:
    """`waiting` are the events that are kept outside the history. An order given again gets its receipt."""

    def traces() -> Iterator[Trace]:
        everywhere = chain(history.traces(), held_traces(history.spans), *map(traces_in, waiting))
        return (trace for trace in everywhere if order.agent in (ANY_AGENT, trace.agent))

    target = target_of(order.agent, order.kind, order.name)
    named = [trace for trace in traces() if target in targets_of(trace)]
    transcripts, episodes = set(filter(None, map(transcript_of, named))), set(map(episode_of, named))

    def is_theirs(trace: Trace) -> bool:
        # An earlier revision may have come before the subject was known.
        if episode_of(trace) in episodes:
            return True
        # Two people may well say the same thing.
        return not (order.kind == "subject" and trace.subject) and transcript_of(trace) in transcripts

    theirs = list(filter(is_theirs, traces())) if named else []
    procedures = _procedures(history, order.agent)
    held, terms = set().union(*map(literals, procedures)), history.terms()
    enough = max((terms[trace.agent].policy.constant_tasks for trace in theirs), default=0)
    others = (trace for trace in traces() if not is_theirs(trace))
    own = _unshared(set().union(*(_found(held, trace) for trace in theirs)), others, enough)
    stated = [*order.values, *([order.name] if order.kind == "subject" and theirs else [])]
    own |= {each for each in held for value in spelled(stated) if f" {value} " in f" {each} "}
    holders = {procedure.id: procedure for procedure in procedures if own & literals(procedure)}
    if not theirs and not holders:
        return _earlier(history, order, target)
    values = {value_of(p.agent, each) for p in holders.values() for each in own & literals(p)}
    return Forgotten(
        id=digest("forgotten", target, now),
        agent=order.agent,
        at=now,
        by=order.by or "operator",
        kind=order.kind,
        target=target,
        episodes=tuple(sorted(set(map(episode_of, theirs)))),
        transcripts=tuple(sorted(set(filter(None, map(transcript_of, theirs))))),
        versions=tuple(sorted(holders)),
        values=tuple(sorted(values)),
    )


def withdrawals(history: History, forgotten: Forgotten) -> list[Withdrawn]:
    return [
        Withdrawn(
            id=digest("withdrawn", each.id),
            agent=each.agent,
            at=forgotten.at,
            family=each.family,
            version=each.id,
        )
        for each in _procedures(history, forgotten.agent)
        if each.id in forgotten.versions
    ]


def _earlier(history: History, order: Forgetting, target: str) -> Forgotten:
    for receipt in reversed(history.tombstones.receipts.values()):
        if receipt.target == target:
            return receipt
    whose = "" if order.agent == ANY_AGENT else f" of agent {order.agent!r}"
    label = "subject" if order.kind == "subject" else "id"
    raise TroddenError(
        f"no trace{whose} that is kept has this {label}, so nothing was erased or recorded; check its "
        "spelling, or if the traces have expired, name with --value what procedures must not hold"
    )


def _procedures(history: History, agent: str) -> list[Procedure]:
    events = history.read([Topic.PROPOSALS, Topic.EVIDENCE])
    found = {e.procedure.id: e.procedure for e in events if isinstance(e, Proposed | Checked)}
    return [procedure for procedure in found.values() if agent in (ANY_AGENT, procedure.agent)]


def _found(wanted: Collection[str], trace: Trace) -> set[str]:
    transcript = trace.transcript
    spoken = [utterance.text for utterance in (*transcript.said, *transcript.replies)]
    calls = [(call.arguments, call.result) for call in transcript.calls]
    text = f" {' '.join(spelled([transcript.instructions, spoken, calls, trace.extra]))} "
    return {literal for literal in wanted if f" {literal} " in text}


def _unshared(doubtful: set[str], others: Iterator[Trace], enough: int) -> set[str]:
    """Those that too few other people share for a procedure to have taken them in from these alone."""
    owners: defaultdict[str, set[str]] = defaultdict(set)
    while doubtful and (trace := next(others, None)):
        for literal in _found(doubtful, trace):
            owners[literal].add(trace.subject or trace.task or trace.id)
            if len(owners[literal]) >= enough:
                doubtful.remove(literal)
    return doubtful
