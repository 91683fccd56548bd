"""The historian's part in forgetting on a fleet: it gives the order, and then sweeps Kafka."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from math import inf
from typing import Any

from aiokafka.errors import KafkaError

from trodden.api import Forgetting
from trodden.errors import TroddenError
from trodden.events import CONTENT_TOPICS, CaseFiled, Event, Topic, TraceRecorded
from trodden.status import Erasure
from trodden_services.fleet.dead_letters import event_of, waiting_letters
from trodden_services.fleet.lag import LagMeter, Positions, behind
from trodden_services.fleet.publisher import Publisher
from trodden_services.fleet.settings import KafkaSettings
from trodden_services.fleet.sweeping import Sweep
from trodden_services.historian.archive import Archive
from trodden_services.historian.inquiry import inquire, withdrawals

log = logging.getLogger(__name__)

EXPIRE_EVERY_SECONDS = 86_400.0
_RETRY_SECONDS = 10.0
_CATCH_UP_SECONDS = 20.0


class Eraser:
    def __init__(
        self,
        kafka: KafkaSettings,
        archive: Archive,
        on_thread: Callable[..., Awaitable[Any]],
        publisher: Publisher,
        meter: LagMeter,
        read: Positions,
    ) -> None:
        """`read` moves as the historian reads."""
        self._kafka, self._archive, self._on_thread = kafka, archive, on_thread
        self._publisher, self._meter, self._read = publisher, meter, read
        self._turn, self._ordered = asyncio.Lock(), asyncio.Event()

    async def forget(self, order: Forgetting) -> Erasure:
        async with self._turn:
            try:
                await asyncio.wait_for(self._catch_up(list(Topic)), _CATCH_UP_SECONDS)
            except TimeoutError:
                raise TroddenError(
                    "the historian is too far behind to find every trace, so nothing was erased; "
                    "try again after `trodden status --wait`"
                ) from None
            letters = [event_of(each.letter) for each in await waiting_letters(self._kafka)]
            withdrawn, forgotten = await self._on_thread(self._inquire, order, list(filter(None, letters)))
            # In this order, a crash between the two leaves nothing served that should not be.
            await self._publisher.publish(withdrawn)
            if await self._publisher.publish([forgotten]):
                raise TroddenError(
                    "the tombstone is larger than kafka.max_event_bytes; raise that, and try again"
                )
            await self._catch_up([Topic.ERASURES])
        self._ordered.set()
        return next(each for each in await self.receipts() if each.id == forgotten.id)

    async def receipts(self) -> list[Erasure]:
        waits = "Kafka's topics and dead letters, which are swept once every service has read what is on them"

        def listed() -> list[Erasure]:
            unswept, events = self._archive.unswept(), self._archive.history.tombstones.receipts.values()
            return [Erasure.of(event, *[waits] * (event.id in unswept)) for event in events]

        return sorted(await self._on_thread(listed), key=lambda each: each.at)

    async def keep_sweeping(self) -> None:
        expired = -inf
        while True:
            self._ordered.clear()
            if time.monotonic() > expired + EXPIRE_EVERY_SECONDS and await self._tried(self._expire()):
                expired = time.monotonic()
            await self._tried(self._sweep())
            with suppress(TimeoutError):
                await asyncio.wait_for(self._ordered.wait(), _RETRY_SECONDS)

    def _inquire(self, order: Forgetting, waiting: list[Event]) -> tuple[Collection[Event], Event]:
        forgotten = inquire(self._archive.history, order, waiting, time.time())
        return withdrawals(self._archive.history, forgotten), forgotten

    async def _catch_up(self, topics: Collection[Topic]) -> None:
        spans = await self._meter.spans()
        while any(count for each, count in behind(self._read, spans).items() if each.topic in topics):
            await asyncio.sleep(0.05)

    async def _tried(self, sweep: Awaitable[None]) -> bool:
        try:
            await sweep
        except (KafkaError, TimeoutError) as error:
            log.warning("the sweep waits for Kafka, or for a service that is behind: %r", error)
            return False
        return True

    async def _sweep(self) -> None:
        if unswept := await self._on_thread(self._archive.unswept):
            tombstones = self._archive.history.tombstones
            sweep = Sweep(self._kafka, self._publisher, self._meter, tombstones.left_of, self._read)
            await sweep.forget(procedures=any(tombstones.receipts[each].versions for each in unswept))
            await self._on_thread(self._archive.swept, unswept)
            log.info("swept", extra={"erasures": sorted(unswept)})

    async def _expire(self) -> None:
        now, terms = time.time(), await self._on_thread(lambda: self._archive.history.terms())

        def left_of(event: Event) -> Event | None:
            began = event.case.arrived if isinstance(event, CaseFiled | TraceRecorded) else event.at
            is_over = began <= now - terms[event.agent].policy.retention_seconds
            return None if is_over and event.topic in CONTENT_TOPICS else event

        # Agents share the topics that are only cut, so there the shortest period holds for all.
        shortest = terms.shortest_retention()
        await Sweep(self._kafka, self._publisher, self._meter, left_of, self._read).expire(now - shortest)
