"""The embedded runner: every decider and worker in one process, with the history in place of a broker."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from itertools import islice
from typing import Any, Protocol, TypeAlias, runtime_checkable

from trodden.events import Event, Topic
from trodden_services.decider import Decider

BATCH = 256

Worker: TypeAlias = Callable[[Any], Event]
"""Does the I/O that an event asks for, and answers with another."""


@runtime_checkable
class ParallelWorker(Protocol):
    """A `Worker` that can have several events in hand."""

    width: int

    def submit(self, event: Any) -> Future[Event]: ...


def begin(worker: Worker, event: Event) -> Future[Event]:
    if isinstance(worker, ParallelWorker):
        return worker.submit(event)
    answer: Future[Event] = Future()
    answer.set_result(worker(event))
    return answer


class Log(Protocol):
    def append(self, events: Sequence[Event]) -> list[Event]:
        """Record the events whose ids have not been seen, and return those."""

    def read(self, topics: Collection[Topic]) -> Iterator[Event]: ...


def batches(events: Iterable[Event]) -> Iterator[list[Event]]:
    remaining = iter(events)
    while batch := list(islice(remaining, BATCH)):
        yield batch


class EmbeddedRunner:
    """Delivers first in, first out, so the same input always leads to the same history."""

    def __init__(
        self,
        log: Log,
        workers: Mapping[Topic, Worker] | None = None,
        watch: Callable[[Event], None] = lambda event: None,
    ) -> None:
        self._log = log
        self._workers = workers or {}
        self._watch = watch
        self._deciders: list[Decider] = []

    def start(self, *deciders: Decider) -> None:
        """Bring deciders up to date with the log, deciding nothing again, and deliver to them from now on."""
        restoring = [(decider, {*decider.recalls, *decider.follows}) for decider in deciders]
        for event in self._log.read({topic for _, topics in restoring for topic in topics}):
            for decider, topics in restoring:
                if event.topic in topics:
                    decider.evolve(event)
        self._deciders += deciders

    def publish(self, events: Iterable[Event]) -> None:
        """Record and deliver the events and all that they lead to, until nobody has more to say."""
        for wave in batches(events):
            while wave:
                wave = self._deliver(self._log.append(wave), self._deciders)

    def catch_up(self, events: Iterable[Event], *deciders: Decider) -> None:
        """Deliver events that are already in the log to deciders that have not had them, and settle."""
        for batch in batches(events):
            self.publish(self._deliver(batch, deciders))

    def _deliver(self, events: Sequence[Event], deciders: Sequence[Decider]) -> list[Event]:
        """Workers get all their events at once. Answers keep the order of asking, not that of finishing."""
        said: list[Event] = []
        asked = [begin(worker, e) if (worker := self._workers.get(e.topic)) else None for e in events]
        for event, answer in zip(events, asked, strict=True):
            for decider in deciders:
                if event.topic in decider.reads:
                    decider.evolve(event)
                    said += decider.decide(event)
                elif event.topic in decider.follows:
                    decider.evolve(event)
            if answer:
                said.append(answer.result())
            self._watch(event)
        return said
