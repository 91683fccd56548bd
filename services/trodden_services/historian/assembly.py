"""Makes episodes of spans that come late, twice or out of order. Only arrivals for the joiner come out."""

import logging
from collections.abc import Callable, Iterator, Sequence
from math import inf
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from trodden.events import Event, OutcomeRecorded, SpansArrived, TraceArrived
from trodden.readers.otlp.episodes import Episode, assemble, conversation_of, outcomes
from trodden.readers.otlp.spans import EVALUATION, Span
from trodden.redaction import redact_trace
from trodden.trace import Trace, Transcript
from trodden.values import digest
from trodden_services.historian.held_spans import BUNDLE_BYTES, Body, Held, HeldSpans
from trodden_services.historian.joiner import Reassembled

log = logging.getLogger(__name__)

Covers: TypeAlias = Callable[[Trace], bool]
"""Whether a trace has been forgotten."""

AT_A_TIME = 256
_NANOSECONDS = 1e9


class _Reading(NamedTuple):
    episodes: list[Episode]
    judged: dict[str, bool]


def hold(held: HeldSpans, arrivals: Sequence[Event]) -> list[Event]:
    """Returns the arrivals that need not wait.

    An outcome of an episode that came as spans waits too, as the last spans may still be on their way.
    """
    held.add([row for event in arrivals if isinstance(event, SpansArrived) for row in _rows(event)])
    names = {event.trace for event in arrivals if isinstance(event, OutcomeRecorded)}
    quiet = held.quiet_periods(names) if names else {}
    passing, waiting = [], []
    for event in arrivals:
        if isinstance(event, OutcomeRecorded) and (event.agent, event.trace) in quiet:
            due = event.at + quiet[event.agent, event.trace]
            row = Held(event.id, event.agent, "outcome", event.id, "", event.trace, event.at, due)
            waiting.append(row._replace(success=event.success))
        elif not isinstance(event, SpansArrived):
            passing.append(event)
    held.add(waiting)
    return passing


def _rows(event: SpansArrived) -> Iterator[Held]:
    agent, keys = event.agent, event.id_attributes
    for span in event.spans:
        name = conversation_of(span, keys) or ""
        # One trace of a grader's may judge many conversations, so it must not link them.
        trace = "" if span.logged and name else span.trace_id
        item = digest(agent, span) if span.logged else digest(agent, span.trace_id, span.span_id, span.end)
        row = Held(item, agent, "span", item, trace, name, event.at, event.due, *Body(span, keys).packed())
        yield row._replace(kind="evaluation") if span.name == EVALUATION else row


def ripe(held: HeldSpans, now: float) -> list[str]:
    """The bundles that have fallen quiet, and those that must make room. All up to `now` must be held."""
    waiting = held.due(inf)
    chosen = {*held.due(now), *held.surplus(now)} if waiting else set()
    return [bundle for bundle in waiting if bundle in chosen]


def make_room(held: HeldSpans, now: float) -> None:
    """No span is let go before it has been assembled."""
    waiting = set(held.due(inf))
    held.release([bundle for bundle in held.surplus(now) if bundle not in waiting], now)
    held.trim()


def assembled(held: HeldSpans, bundles: Sequence[str], covers: Covers) -> list[Event]:
    arrivals: list[Event] = []
    made: list[Held] = []
    forgotten = []
    for bundle, rows in held.read(bundles):
        if rows is None:
            log.warning("spans of over %d MiB are linked, and were not assembled", BUNDLE_BYTES // 2**20)
        elif reading := _read(rows):
            traces = [episode.trace for episode in reading.episodes]
            if any(map(covers, traces)):
                forgotten.append(bundle)
            arrivals += _arrivals(rows, reading, covers)
            made += [_receipt(rows[-1], trace.id) for trace in traces]
    held.mark_assembled(bundles)
    held.add(made)
    held.drop(forgotten)
    return arrivals


def held_traces(held: HeldSpans) -> Iterator[Trace]:
    """What the spans that are held would come to now."""
    for _, rows in held.read(held.with_content()):
        if reading := rows and _read(rows):
            yield from (episode.trace for episode in reading.episodes)


def drop_forgotten(held: HeldSpans, covers: Covers) -> None:
    """Drops each bundle that holds a forgotten episode, or of which that cannot be told."""
    readings = ((bundle, rows and _read(rows)) for bundle, rows in held.read(held.with_content()))
    held.drop([name for name, read in readings if not read or any(covers(e.trace) for e in read.episodes)])


def _receipt(row: Held, episode: str) -> Held:
    item = digest("episode", row.agent, episode)
    return Held(row.bundle, row.agent, "episode", item, "", episode, row.arrived, row.due, assembled=True)


def _read(rows: list[Held]) -> _Reading | None:
    bodies = [row.unpacked() for row in rows if row.body]
    if not bodies:
        return _Reading([], {})
    agent, keys = rows[0].agent, bodies[-1].id_attributes
    try:
        found, judged = assemble([_addressed(span, rows, keys) for span, _ in bodies], keys)
        for episode in found:
            # The sender's token has settled the agent, and a success comes only as an outcome.
            episode.trace = redact_trace(replace(episode.trace, agent=agent, success=None))
    except MemoryError:
        raise
    except Exception as error:  # Otherwise one conversation would stop all learning for good.
        log.error("spans could not be assembled: %s", type(error).__name__, extra={"agent": agent})
        return None
    return _Reading(found, judged)


def _addressed(span: Span, rows: list[Held], keys: Sequence[str]) -> Span:
    """Once its spans are let go, only their rows tell which conversation an OTel trace was of.

    As ever, a success of an early part of a conversation does not count.
    """
    if span.name != EVALUATION or conversation_of(span, keys):
        return span
    names = {row.conversation for row in rows if row.trace == span.trace_id and not row.body} - {""}
    if len(names) != 1:
        return span
    *_, last = (row.trace for row in rows if row.kind == "span" and row.conversation in names)
    if last != span.trace_id and any(success for _, success in outcomes([span], keys)):
        return span
    return replace(span, attributes=span.attributes | {keys[0]: names.pop()})


def _arrivals(rows: list[Held], reading: _Reading, covers: Covers) -> Iterator[Event]:
    agent, at = rows[0].agent, rows[-1].arrived
    earlier = {row.conversation for row in rows if row.kind == "episode"}
    episodes = {episode.trace.id: episode for episode in reading.episodes}
    for stray in sorted(earlier - episodes.keys()):
        # It was taken for an episode of its own, until the span came that says where it belongs.
        yield Reassembled(id=stray, agent=agent, at=at, trace=Trace(stray, Transcript(), agent))
    spans = [row for row in rows if row.kind == "span" and row.body]
    grown = any(not row.assembled for row in spans)
    told = {row.conversation for row in rows if row.kind == "outcome"}
    for name in sorted({*episodes, *reading.judged, *told}):
        outcome, episode = _outcome(name, rows, reading), episodes.get(name)
        if episode and covers(episode.trace):
            continue
        # A success says nothing of what the agent began after it was reported.
        began = max((span.start / _NANOSECONDS for span in episode.spans), default=0) if episode else 0
        judged = outcome is not None and began <= outcome.at
        if episode and grown and name in earlier:
            yield Reassembled(id=name, agent=agent, at=at, trace=episode.trace, judged=judged)
        elif episode and grown:
            yield TraceArrived(id=name, agent=agent, at=spans[0].arrived, trace=episode.trace)
        if outcome and (judged or not outcome.success):
            yield outcome


def _outcome(name: str, rows: list[Held], reading: _Reading) -> OutcomeRecorded | None:
    """The last to come, whether as an outcome or in a log."""
    told = [row for row in rows if row.kind == "outcome" and row.conversation == name]
    verdicts = [(row.arrived, row.item, bool(row.success)) for row in told]
    logged = [row for row in rows if row.kind == "evaluation" and name.startswith(row.conversation)]
    if logged and name in reading.judged:
        verdicts.append((logged[-1].arrived, digest(name, logged[-1].item), reading.judged[name]))
    if not verdicts:
        return None
    at, identity, success = max(verdicts)
    return OutcomeRecorded(id=identity, agent=rows[0].agent, at=at, trace=name, success=success)
