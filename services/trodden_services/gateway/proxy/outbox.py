"""Keeps what the proxy has to report until the backend has it."""

import logging
from collections import deque
from itertools import islice

from trodden.errors import TroddenError
from trodden.events import QuarantineOrdered, TraceArrived
from trodden.link import Report
from trodden_services.gateway.backend import Backend
from trodden_services.gateway.metrics import EPISODES, REPORTS_DROPPED

log = logging.getLogger(__name__)

MOST_WAITING = 10_000
BATCH = 100


class Outbox:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._quarantines: deque[Report] = deque()
        self._others: deque[Report] = deque()

    def put(self, event: Report) -> None:
        """Any thread may call it."""
        if isinstance(event, QuarantineOrdered):
            self._quarantines.append(event)
            return
        if len(self._others) >= MOST_WAITING:
            REPORTS_DROPPED.inc()
            return
        try:
            self._backend.check(event)
            self._others.append(event)
        except TroddenError as error:
            REPORTS_DROPPED.inc()
            log.warning("dropped a %s: %s", type(event).__name__, error, extra={"agent": event.agent})

    async def deliver(self) -> None:
        """Raises `BackendUnavailableError`, and then keeps what is not confirmed."""
        while queue := self._quarantines or self._others:
            batch = list(islice(queue, BATCH))
            await self._backend.publish(batch)
            for event in batch:
                queue.popleft()
                if isinstance(event, QuarantineOrdered):
                    self._backend.grants.withhold(event.agent, event.family)
                elif isinstance(event, TraceArrived):
                    EPISODES.labels("recorded").inc()

    def __len__(self) -> int:
        return len(self._quarantines) + len(self._others)
