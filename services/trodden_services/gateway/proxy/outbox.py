"""Keeps what the proxy has to report until the backend has it."""

import asyncio
import logging
from collections import deque
from itertools import islice

from trodden.errors import TroddenError
from trodden.events import CallsReported, QuarantineOrdered, TraceArrived
from trodden.link import Report
from trodden_services.gateway.backend import Backend
from trodden_services.gateway.metrics import EPISODES, REPORTS_DROPPED

log = logging.getLogger(__name__)

MOST_WAITING = 10_000
BATCH = 100


class _Queue:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._delivering = backend, asyncio.Lock()
        self.events: deque[Report] = deque()

    async def deliver(self) -> None:
        async with self._delivering:
            while batch := list(islice(self.events, BATCH)):
                await self._backend.publish(batch)
                for event in batch:
                    self.events.popleft()
                    if isinstance(event, QuarantineOrdered):
                        self._backend.grants.withhold(event.agent, event.family)
                    elif isinstance(event, TraceArrived):
                        EPISODES.labels("recorded").inc()


class Outbox:
    """A delivery may raise `BackendUnavailableError`. What is not confirmed is then kept."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._urgent, self._others = _Queue(backend), _Queue(backend)

    def put(self, event: Report) -> None:
        """Quarantines and writes are never dropped: the procedures and the cap bound their number."""
        if isinstance(event, QuarantineOrdered) or (
            isinstance(event, CallsReported) and event.announces_a_write
        ):
            self._urgent.events.append(event)
        elif len(self._others.events) < MOST_WAITING and self._fits(event):
            self._others.events.append(event)
        else:
            REPORTS_DROPPED.inc()

    async def deliver_urgent(self) -> None:
        await self._urgent.deliver()

    async def deliver(self) -> None:
        await self._urgent.deliver()
        await self._others.deliver()

    def __len__(self) -> int:
        return len(self._urgent.events) + len(self._others.events)

    def _fits(self, event: Report) -> bool:
        try:
            self._backend.check(event)
        except TroddenError as error:
            log.warning("dropped a %s: %s", type(event).__name__, error, extra={"agent": event.agent})
            return False
        return True
