"""A bounded queue that a thread delivers in order, trying again for as long as it takes."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from trodden.api import BATCH_BYTES, BATCH_LINES, LARGEST_BODY
from trodden.client import RefusedError, UnavailableError
from trodden.errors import TroddenError
from trodden.remote.pauses import pause

log = logging.getLogger(__name__)

MOST_BYTES = 64 * 2**20


class Letter(NamedTuple):
    about: str
    """The id of a trace or a version."""
    line: bytes
    outcome: bool = False


Deliver = Callable[[Sequence[Letter]], list[str]]
"""Returns the causes for which letters were rejected for good."""


class Outbox:
    def __init__(self, deliver: Deliver, batch_lines: int = BATCH_LINES) -> None:
        self._deliver, self._batch_lines = deliver, batch_lines
        self._letters: deque[Letter] = deque()
        self._bytes = self._dropped = self._dropped_at_flush = 0
        self._changed = threading.Condition()
        self._closed = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._send, name="trodden-outbox", daemon=True).start()

    def put(self, letter: Letter) -> None:
        with self._changed:
            if self._closed.is_set():
                self._drop("the Memory is closed")
            elif len(letter.line) > LARGEST_BODY:
                self._drop(f"{letter.about} is larger than {LARGEST_BODY // 2**20} MiB")
            elif self._bytes + len(letter.line) > MOST_BYTES:
                self._drop(f"{MOST_BYTES // 2**20} MiB already wait for the gateway")
            else:
                self._letters.append(letter)
                self._bytes += len(letter.line)
                self._changed.notify_all()

    def flush(self, timeout: float) -> bool:
        """Whether nothing waits, and nothing has been dropped since the last flush."""
        with self._changed:
            self._changed.wait_for(lambda: not self._letters or self._closed.is_set(), timeout)
            whole = self._dropped == self._dropped_at_flush
            self._dropped_at_flush = self._dropped
            return whole and not self._letters

    def close(self) -> None:
        with self._changed:
            if not self._closed.is_set() and (lost := self._dropped + len(self._letters)):
                log.error("%d reports in all were not delivered to the gateway", lost)
            self._closed.set()
            self._changed.notify_all()

    def _drop(self, cause: str) -> None:
        self._dropped += 1
        # At each power of two, so that an outage does not flood the agent's log.
        if self._dropped.bit_count() == 1:
            log.error("a report was dropped (%d so far): %s", self._dropped, cause)

    def _send(self) -> None:
        failures = 0
        while batch := self._next_batch():
            try:
                causes = self._deliver(batch)
            except RefusedError as error:
                causes = [str(error)] * len(batch)
            except TroddenError as error:
                if not failures:
                    log.warning("reports will wait until the gateway takes them: %s", error)
                failures += 1
                asked = error.retry_after if isinstance(error, UnavailableError) else 0.0
                self._closed.wait(pause(failures, asked))
                continue
            failures = 0
            with self._changed:
                for cause in causes:
                    self._drop(cause)
                self._bytes -= sum(len(self._letters.popleft().line) for _ in batch)
                self._changed.notify_all()

    def _next_batch(self) -> list[Letter]:
        """It stays in the queue until it has been delivered. Empty once closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._letters or self._closed.is_set())
            if self._closed.is_set():
                return []
            batch: list[Letter] = []
            size, judged = 0, set()
            for letter in self._letters:
                size += len(letter.line)
                # A batch's episodes go before its outcomes, which must not reorder those of one id.
                overtakes = not letter.outcome and letter.about in judged
                if batch and (size > BATCH_BYTES or len(batch) == self._batch_lines or overtakes):
                    break
                batch.append(letter)
                if letter.outcome:
                    judged.add(letter.about)
            return batch
