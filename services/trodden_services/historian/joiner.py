"""Decides what is new among arriving traces and outcomes, and joins the two in either order."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

from msgspec.structs import replace

from trodden.events import Event, OutcomeRecorded, TraceArrived, TraceRecorded
from trodden.evidence import Case, Sighting
from trodden.redaction.placeholders import is_redaction_of
from trodden.trace import Trace, Transcript, Utterance
from trodden.values import digest
from trodden_services.tombstones import Tombstones


class Ledger(Protocol):
    tombstones: Tombstones

    def sightings(self, names: Collection[str]) -> list[Sighting]:
        """In order of arrival."""

    def note(self, sightings: Sequence[Sighting]) -> None: ...

    def latest_case(self, episode: str) -> Case | None:
        """None once it has expired."""


class Reassembled(TraceArrived, frozen=True, kw_only=True):
    """An episode made again from more of its spans, which may belong anywhere in it. It is never sent."""

    judged: bool = False
    """All of it had begun when its last outcome came."""


def episode_of(trace: Trace) -> str:
    return digest(trace.agent, trace.id)


def recorded(case: Case, at: float) -> TraceRecorded:
    identity = digest("recorded", episode_of(case.trace), case.revision)
    return TraceRecorded(id=identity, agent=case.trace.agent, at=at, case=case)


def join(ledger: Ledger, arrivals: Sequence[Event]) -> list[TraceRecorded]:
    """The new traces and revisions. The caller records them before it joins any more."""
    arrivals = ledger.tombstones.sift(arrivals)
    named = [(_name(event), event) for event in arrivals if isinstance(event, TraceArrived | OutcomeRecorded)]
    batch = _Batch(ledger, ledger.sightings({name for name, _ in named}))
    published = []
    for name, event in named:
        for case in filter(
            None,
            batch.outcome(name, event) if isinstance(event, OutcomeRecorded) else [batch.trace(name, event)],
        ):
            batch.cases[episode_of(case.trace)] = case
            published.append(recorded(case, event.at))
    ledger.note(batch.noted)
    return published


def _name(event: TraceArrived | OutcomeRecorded) -> str:
    return digest(event.agent, event.key)


class _Batch:
    def __init__(self, ledger: Ledger, earlier: Iterable[Sighting]) -> None:
        self._ledger = ledger
        self._seen: defaultdict[str, list[Sighting]] = defaultdict(list)
        for sighting in earlier:
            self._seen[sighting.name].append(sighting)
        self.noted: list[Sighting] = []
        self.cases: dict[str, Case] = {}

    def outcome(self, name: str, event: OutcomeRecorded) -> list[Case | None]:
        """An outcome is of the latest episode to have used its id.

        A failure may be meant for an earlier one, so none of those goes on counting as a success.
        """
        if any(sighting.content == event.id for sighting in self._seen[name]):
            return []
        *earlier, episode = self._episodes(name)
        self._note(Sighting(name, event.id, event.success, episode, outcome=True))
        doubted = (
            [] if event.success else [case for e in earlier if (case := self._case(e)) and case.trace.success]
        )
        withdrawn = [_revised(case, replace(case.trace, success=None)) for case in doubted]
        return [*withdrawn, self._judged(episode, event.success)]

    def trace(self, name: str, event: TraceArrived) -> Case | None:
        trace = event.trace
        content = digest(replace(trace, success=None))
        if same := [sighting for sighting in self._seen[name] if sighting.content == content]:
            # Importing an old file again must not undo a correction that has come since.
            if trace.success is None or any(sighting.success == trace.success for sighting in same):
                return None
            self._note(Sighting(name, content, trace.success, same[0].episode))
            return self._judged(same[0].episode, trace.success)
        episode = self._episodes(name)[-1]
        known = self._case(episode)
        case: Case | None
        if known and isinstance(event, Reassembled) and (known.trace.flaws or not trace.flaws):
            before = known.trace
            stands = event.judged or before.success is False or before.transcript == trace.transcript
            case = _revised(known, replace(trace, id=before.id, success=before.success if stands else None))
        elif known and _same_episode(known.trace, trace):
            case = _continued(known, trace, self._reported(name, episode))
        else:
            if episode:
                trace = replace(trace, id=f"{trace.id}~{content[:10]}")
            elif (early := self._reported(name, "")) is not None:
                trace = replace(trace, success=early)
            case, episode = Case(trace, arrived=event.at), episode_of(trace)
        self._note(Sighting(name, content, event.trace.success, episode))
        return case

    def _note(self, sighting: Sighting) -> None:
        self._seen[sighting.name].append(sighting)
        self.noted.append(sighting)

    def _episodes(self, name: str) -> list[str]:
        return list(dict.fromkeys(["", *(sighting.episode for sighting in self._seen[name])]))

    def _reported(self, name: str, episode: str) -> bool | None:
        """The last outcome that came for the episode in an event of its own."""
        # Outcomes that came before any trace are of the first episode, whose digest is the name itself.
        episodes = (episode, "") if episode == name else (episode,)
        outcomes = (seen for seen in reversed(self._seen[name]) if seen.outcome and seen.episode in episodes)
        return next((seen.success for seen in outcomes), None)

    def _case(self, episode: str) -> Case | None:
        return self.cases.get(episode) or self._ledger.latest_case(episode) if episode else None

    def _judged(self, episode: str, success: bool) -> Case | None:
        known = self._case(episode)
        return known and _revised(known, replace(known.trace, success=success))


def _revised(known: Case, trace: Trace) -> Case | None:
    return None if trace == known.trace else Case(trace, known.arrived, known.revision + 1)


def _continued(known: Case, trace: Trace, reported: bool | None) -> Case | None:
    """The episode as a later recording has it. A recording that stops sooner adds nothing."""
    before = known.trace
    if not _begins(before.transcript, trace.transcript):
        return None
    # Going on neither undoes a failure, nor brings calls under a success that was judged without them.
    if before.transcript == trace.transcript or before.success is False:
        standing = before.success
    else:
        same_calls = before.transcript.calls == trace.transcript.calls
        standing = before.success if reported and same_calls else None
    merged = replace(
        trace,
        id=before.id,
        task=trace.task or before.task,
        subject=trace.subject or before.subject,
        timestamp=before.timestamp or trace.timestamp,
        success=standing if trace.success is None else trace.success,
    )
    return _revised(known, merged)


def _same_episode(one: Trace, other: Trace) -> bool:
    if other.flaws and not one.flaws:
        # As a revision it would reach no casebook, and nor would any correction after it.
        return False
    labels = ((one.task, other.task), (one.subject, other.subject))
    if any(mine and theirs and mine != theirs for mine, theirs in labels):
        return False
    return _begins(one.transcript, other.transcript) or _begins(other.transcript, one.transcript)


def _opens(start: list[Utterance], whole: list[Utterance]) -> bool:
    """A value may turn out to be a secret only later, and is then redacted in the longer recording alone."""
    return len(start) <= len(whole) and all(
        early == late or (early.turn == late.turn and is_redaction_of(late.text, early.text))
        for early, late in zip(start, whole, strict=False)
    )


def _begins(start: Transcript, whole: Transcript) -> bool:
    return (
        _opens(start.said, whole.said)
        and _opens(start.replies, whole.replies)
        and len(start.calls) <= len(whole.calls)
        and all(
            early.name == late.name
            and (early.key == late.key or is_redaction_of(late.arguments, early.arguments))
            and (early.text in (None, late.text) or is_redaction_of(late.result, early.result))
            for early, late in zip(start.calls, whole.calls, strict=False)
        )
    )
