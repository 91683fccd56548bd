"""Shares requests out among workers, and gives a dead worker's request to another."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any, Protocol

from trodden.events import Event
from trodden_jobs.isolation import ReplayUnavailable

log = logging.getLogger(__name__)

MOST_ATTEMPTS = 4
STRANDED_SECONDS = 300.0


class WorkerDied(Exception):
    """Its process or its node went away."""


class Bench(Protocol):
    """Where one request at a time is replayed."""

    def warm(self) -> None:
        """Returns once it can take a request, which may be never. Called again after `WorkerDied`."""

    def __call__(self, event: Any) -> Event: ...

    def close(self) -> None: ...


@dataclass
class _Job:
    event: Event
    answer: Future[Event] = field(default_factory=Future)
    attempts: int = 0


class Pool:
    """A worker takes requests only while it is warm, so one that waits for a node holds nothing up."""

    def __init__(
        self, make_bench: Callable[[], Bench], width: int, stranded_seconds: float = STRANDED_SECONDS
    ) -> None:
        self.width, self._stranded_seconds = width, stranded_seconds
        self.deaths = 0
        self._benches = [make_bench() for _ in range(width)]
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._unanswered: set[Future[Event]] = set()
        self._warm: set[Bench] = set()
        self._failure: Exception | None = None
        self._started = False

    def __call__(self, event: Any) -> Event:
        return self.submit(event).result()

    def submit(self, event: Any) -> Future[Event]:
        job = _Job(event)
        with self._lock:
            if self._failure:
                raise self._failure
            self._unanswered.add(job.answer)
        self.start()
        self._jobs.put(job)
        return job.answer

    def start(self) -> None:
        """Warm the workers now, rather than at the first request."""
        if not self._started:
            self._started = True
            for bench in self._benches:
                threading.Thread(target=self._work, args=[bench], name="trodden-replay", daemon=True).start()
            threading.Thread(target=self._watch, name="trodden-pool", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._fail(ReplayUnavailable("replay has been stopped"))
        for bench in self._benches:
            self._jobs.put(None)
            bench.close()

    def _work(self, bench: Bench) -> None:
        false_starts = 0
        while not self._failure:
            try:
                bench.warm()
            except WorkerDied as death:
                false_starts += 1
                if false_starts == MOST_ATTEMPTS:
                    self._fail(ReplayUnavailable(f"a worker could not be started: {death}"))
            except Exception as error:
                self._fail(error)
            else:
                false_starts = 0
                self._warm.add(bench)
                self._serve(bench)
                self._warm.discard(bench)

    def _serve(self, bench: Bench) -> None:
        """Until the worker dies or the pool stops."""
        while (job := self._jobs.get()) and not self._failure:
            try:
                self._settle(job.answer, bench(job.event))
            except WorkerDied as death:
                self._retry(job, death)
                return
            except Exception as error:
                self._settle(job.answer, error)

    def _retry(self, job: _Job, death: WorkerDied) -> None:
        if self._closed.is_set():
            return
        self.deaths += 1
        job.attempts += 1
        # Workers die together with their node, and each may take this request before it is found dead.
        if job.attempts < MOST_ATTEMPTS + self.width:
            log.warning("a worker died, so its request goes to another")
            self._jobs.put(job)
        else:
            self._fail(ReplayUnavailable(f"{job.attempts} workers died on one request: {death}"))

    def _watch(self) -> None:
        served = time.monotonic()
        while not self._closed.wait(min(1, self._stranded_seconds)):
            if self._warm or not self._unanswered:
                served = time.monotonic()
            elif time.monotonic() - served > self._stranded_seconds:
                cause = f"no worker was to be had for {self._stranded_seconds:g} s"
                self._fail(ReplayUnavailable(f"{cause}; each needs one free CPU of the cluster"))

    def _settle(self, answer: Future[Event], outcome: Event | Exception) -> None:
        with self._lock:
            if answer not in self._unanswered:
                return
            self._unanswered.remove(answer)
        if isinstance(outcome, Exception):
            answer.set_exception(outcome)
        else:
            answer.set_result(outcome)

    def _fail(self, error: Exception) -> None:
        with self._lock:
            self._failure = self._failure or error
            unanswered = list(self._unanswered)
        for answer in unanswered:
            self._settle(answer, self._failure)
