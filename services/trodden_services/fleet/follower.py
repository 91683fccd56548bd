"""Reading whole topics, with no consumer group."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from math import inf
from typing import Self

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError, KafkaTimeoutError

from trodden.errors import TroddenError
from trodden.events import Event
from trodden_services.fleet.records import Partition, Record
from trodden_services.fleet.settings import KafkaSettings

log = logging.getLogger(__name__)

# A partition that had unread records when a fetch began is left out of it, and waits so long for the next.
FETCH_WAIT_MS = 100
_POLL_RECORDS = 1000
_CONFIRM_SECONDS = 1.0


def partitions_of(kafka: KafkaSettings, topics: Collection[str]) -> list[Partition]:
    return [Partition(str(topic), number) for topic in topics for number in range(kafka.partitions)]


def readable(records: list[Record]) -> list[Event]:
    """Skips the others. Whoever consumes their topic makes dead letters of them."""
    events = []
    for record in records:
        try:
            events.append(record.event())
        except TroddenError as error:
            place = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
            log.warning("skipped an unreadable event: %s", error, extra=place)
    return events


class Reader:
    """Use it with `async with`. It reads partitions from their start, or from the offsets in `start`."""

    def __init__(
        self, kafka: KafkaSettings, partitions: Collection[Partition], start: Mapping[Partition, int] = {}
    ) -> None:
        self._kafka, self._start = kafka, start
        self._next = dict(start)
        self.skips = 0
        """How often it met a cut. What a sweep has cut off is then found beyond the ends that were known."""
        self._partitions = {TopicPartition(kafka.named(each.topic), each.number): each for each in partitions}

    async def __aenter__(self) -> Self:
        self._consumer = AIOKafkaConsumer(
            **self._kafka.connection(),
            auto_offset_reset="earliest",
            enable_auto_commit=False,
            fetch_max_wait_ms=FETCH_WAIT_MS,
            max_poll_records=_POLL_RECORDS,
        )
        # On the consumer's connection, a question would queue behind a fetch that is waiting for events.
        self._asker = AIOKafkaConsumer(**self._kafka.connection())
        try:
            await self._consumer.start()
            await self._asker.start()
        except BaseException:
            await self.__aexit__()
            raise
        self._consumer.assign(list(self._partitions))
        for assigned, partition in self._partitions.items():
            if partition in self._start:
                self._consumer.seek(assigned, self._start[partition])
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._consumer.stop()
        await self._asker.stop()

    async def poll(self, seconds: float = 0.2) -> list[Record]:
        """Returns as soon as there is something, and with nothing after `seconds`, even if Kafka is away."""
        fetched = await self._consumer.getmany(timeout_ms=int(seconds * 1000))
        for assigned, records in fetched.items():
            self._move(self._partitions[assigned], records[0].offset, records[-1].offset + 1)
        return [
            Record(*self._partitions[assigned], each.offset, each.key or b"", each.value or b"")
            for assigned, records in fetched.items()
            for each in records
        ]

    async def ends(self) -> dict[Partition, int]:
        """The offset that each partition's next record will get. While Kafka is away, it waits."""
        while True:
            try:
                ends = await self._asker.end_offsets(list(self._partitions))
                return {self._partitions[assigned]: offset for assigned, offset in ends.items()}
            except KafkaError as error:
                if not (error.retriable or isinstance(error, KafkaTimeoutError)):
                    raise
                log.warning("waiting for Kafka: %r", error)
                await asyncio.sleep(_CONFIRM_SECONDS)

    async def positions(self) -> dict[Partition, int]:
        """The offset from which each partition is read next."""
        positions = {each: await self._consumer.position(tp) for tp, each in self._partitions.items()}
        for partition, position in positions.items():
            self._move(partition, position, position)
        return positions

    def _move(self, partition: Partition, first: int, then: int) -> None:
        self.skips += first != self._next.get(partition, 0)
        self._next[partition] = then

    async def backlog(self) -> AsyncIterator[list[Record]]:
        """At least all that was published before the call."""
        skips = None
        while skips != self.skips:
            skips, ends = self.skips, await self.ends()
            while not _reached(await self.positions(), ends):
                yield await self.poll()


class Follower:
    """Hands every event of some topics to `apply`, from their start and for as long as `run` runs."""

    def __init__(self, kafka: KafkaSettings, topics: Collection[str], apply: Callable[[Event], None]) -> None:
        self._reader, self._apply = Reader(kafka, partitions_of(kafka, topics)), apply
        self._applied: dict[Partition, int] = {}
        self._moved = asyncio.Condition()
        self.caught_up = asyncio.Event()
        """Set once all that was there at the start has been applied."""
        self.current_at = -inf
        """All that was published before this `time.monotonic()` has been applied. It moves every second."""

    async def run(self) -> None:
        async with self._reader, asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_confirming())
            while True:
                positions = await self._reader.positions()
                async with self._moved:
                    self._applied = positions
                    self._moved.notify_all()
                for event in readable(await self._reader.poll()):
                    self._apply(event)

    async def catch_up(self) -> None:
        """Wait until all that was published before the call has been applied."""
        await self.caught_up.wait()
        await self._confirm()

    async def _keep_confirming(self) -> None:
        while True:
            await self._confirm()
            self.caught_up.set()
            await asyncio.sleep(_CONFIRM_SECONDS)

    async def _confirm(self) -> None:
        asked, skips = time.monotonic(), None
        while skips != self._reader.skips:
            skips, ends = self._reader.skips, await self._reader.ends()
            async with self._moved:
                while not _reached(self._applied, ends):
                    await self._moved.wait()
        self.current_at = max(self.current_at, asked)


def _reached(positions: Mapping[Partition, int], ends: Mapping[Partition, int]) -> bool:
    return all(positions.get(partition, 0) >= end for partition, end in ends.items())
