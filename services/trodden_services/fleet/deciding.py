"""Takes records through a decider and the workers. It runs on a thread, away from the event loop."""

import logging
import time
import traceback
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from trodden.errors import TroddenError
from trodden.events import Event, Observed, Topic
from trodden.values import digest
from trodden_jobs.isolation import ReplayUnavailable
from trodden_services.decider import Decider
from trodden_services.embedded import ParallelWorker, Worker, begin
from trodden_services.fleet.follower import readable
from trodden_services.fleet.publisher import Encoded
from trodden_services.fleet.records import Record

log = logging.getLogger(__name__)

_TURN_SECONDS = 0.5
_FATAL = MemoryError, ReplayUnavailable
"""No fault of the record, so the process ends and the record is delivered again."""


@dataclass
class Turn:
    """What came of the first records of a batch."""

    done: list[Record] = field(default_factory=list)
    said: list[Encoded] = field(default_factory=list)
    unusable: list[tuple[Record, str]] = field(default_factory=list)
    """Those of `done` that become dead letters, and why."""
    failure: str | None = None
    """Why the next record could not be decided. The decider may be half changed, and is not used again."""


def fold(decider: Decider, records: list[Record]) -> None:
    for event in readable(records):
        try:
            decider.evolve(event)
        except MemoryError:
            raise
        except Exception as error:  # Otherwise one recorded event would keep the service from ever starting.
            log.error(
                "skipped an event: %s", _place_of(error), extra={"event": event.id, "topic": event.topic}
            )


def take_turn(decider: Decider, workers: Mapping[Topic, Worker], records: Sequence[Record]) -> Turn:
    """Stops early when time is up, so that slow work is published and committed as it goes."""
    turn, deadline = Turn(), time.monotonic() + _TURN_SECONDS
    answers: list[list[Event]] = []
    asked: dict[int, Future[Event]] = {}
    """The workers' answers, by the place of the record."""
    for place, record in enumerate(records):
        try:
            event = record.event()
        except TroddenError as error:
            turn.unusable.append((record, str(error)))
            answers.append([])
        else:
            try:
                said = _decide(decider, event)
                if worker := workers.get(event.topic):
                    asked[place] = begin(worker, event)
                    _wait_for_room(worker, asked.values())
            except _FATAL:
                raise
            except Exception as error:
                log.error("could not decide: %s", _place_of(error), extra={"event": event.id})
                turn.failure = _cause_of(error)
                break
            answers.append(said)
        turn.done.append(record)
        # Stopping with fewer requests than workers would leave some of them idle until the next turn.
        if time.monotonic() > deadline and _is_busy(workers, len(asked)):
            break
    for place, answer in asked.items():
        try:
            answers[place].append(answer.result())
        except _FATAL:
            raise
        except Exception as error:
            log.error("a worker could not answer: %s", _place_of(error))
            turn, answers = _cut(turn, place, _cause_of(error)), answers[:place]
            break
    try:
        turn.said = _encoded(answers)
    except Exception:  # Encoding each answer apart costs more, so it is done only to find which one fails.
        return _cut_at_unencodable(turn, answers)
    return turn


def _encoded(answers: list[list[Event]]) -> list[Encoded]:
    return [Encoded.of(event) for event in merged(chain.from_iterable(answers))]


def _cut_at_unencodable(turn: Turn, answers: list[list[Event]]) -> Turn:
    """It counts as a failure of the decider, which may remember having said what nobody will hear."""
    for place, answer in enumerate(answers):
        try:
            _encoded([answer])
        except MemoryError:
            raise
        except Exception as error:
            log.error("could not encode an answer: %s", _place_of(error))
            turn = _cut(turn, place, f"its answer cannot be encoded: {_cause_of(error)}")
            break
    return Turn(turn.done, _encoded(answers[: len(turn.done)]), turn.unusable, turn.failure)


def _cut(turn: Turn, place: int, failure: str) -> Turn:
    done = turn.done[:place]
    return Turn(done, [], [(record, cause) for record, cause in turn.unusable if record in done], failure)


def merged(events: Iterable[Event]) -> list[Event]:
    """One `Observed` for each version, in the place of its first. Those that answer a request stay apart."""
    groups: defaultdict[tuple[str, str] | int, list[Event]] = defaultdict(list)
    for place, event in enumerate(events):
        key = (event.version, event.policy) if isinstance(event, Observed) and not event.answers else place
        groups[key].append(event)
    return [_union(group) for group in groups.values()]


def _union(group: list[Event]) -> Event:
    reports = [event for event in group if isinstance(event, Observed)]
    if len(reports) < 2:
        return group[0]
    return replace(
        reports[0],
        id=digest("merged", [report.id for report in reports]),
        at=max(report.at for report in reports),
        observations=tuple(observation for report in reports for observation in report.observations),
    )


def _decide(decider: Decider, event: Event) -> list[Event]:
    if event.topic not in decider.reads:
        return []
    decider.evolve(event)
    return list(decider.decide(event))


def _width(worker: Worker) -> int:
    return worker.width if isinstance(worker, ParallelWorker) else 1


def _is_busy(workers: Mapping[Topic, Worker], asked: int) -> bool:
    return not asked or asked >= max(map(_width, workers.values()))


def _wait_for_room(worker: Worker, asked: Iterable[Future[Event]]) -> None:
    pending = [answer for answer in asked if not answer.done()]
    if len(pending) >= _width(worker):
        wait(pending, return_when=FIRST_COMPLETED)


def _cause_of(error: Exception) -> str:
    """Valid Unicode whatever the message holds, since a dead letter has to be encoded too."""
    return f"{_place_of(error)}: {error}".encode(errors="backslashreplace").decode()


def _place_of(error: Exception) -> str:
    """Without its message, which may quote a trace and so stays out of the log."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {frame.name} ({Path(frame.filename).name}:{frame.lineno})"
