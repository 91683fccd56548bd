"""Takes out of Kafka what has been forgotten or has expired, without waiting for Kafka's own retention.

Kafka can only cut off the start of a partition. Where a service rebuilds its state from a topic, what must
stay is first published again, which every reader takes as a second delivery. The cut comes last, so a sweep
that is killed leaves copies and loses nothing.
"""

import asyncio
from collections.abc import Callable, Collection

from msgspec.structs import replace

from trodden.errors import TroddenError
from trodden.events import Event, SpansArrived, Tick, Topic
from trodden.wire import encode
from trodden_services.fleet.dead_letters import event_of, waiting_letters
from trodden_services.fleet.follower import Reader, partitions_of
from trodden_services.fleet.lag import LagMeter, Positions
from trodden_services.fleet.publisher import Publisher
from trodden_services.fleet.records import Partition, Record
from trodden_services.fleet.settings import KafkaSettings
from trodden_services.fleet.topics import DEAD_LETTERS
from trodden_services.tombstones import ERASED

PASSING = (Topic.ARRIVALS, Topic.TRACES, Topic.REPLAYS)
"""No decider rebuilds its state from these."""
_WITH_PROCEDURES = (Topic.PROPOSALS, Topic.EVIDENCE, Topic.LIFECYCLE)
_LOOK_SECONDS = 0.2
_PATIENCE_SECONDS = 120


class Sweep:
    """`left_of` gives what may be kept of an event, and `read` how far the historian has read."""

    def __init__(
        self,
        kafka: KafkaSettings,
        publisher: Publisher,
        meter: LagMeter,
        left_of: Callable[[Event], Event | None],
        read: Positions,
    ) -> None:
        self._kafka, self._publisher, self._meter = kafka, publisher, meter
        self._left_of, self._read = left_of, read

    async def forget(self, procedures: bool) -> None:
        """In the order that content flows, so that what was on its way is found where it arrives."""
        for topic in PASSING[:2]:
            await self._empty(topic)
        for topic in (Topic.CASES, *(_WITH_PROCEDURES if procedures else ())):
            await self._until_read(await self._ends([topic]))
            await self._rewrite(topic)
        await self._letters(everything=True)
        # Last, because a sandbox may be slow, and what fails there becomes a dead letter too.
        await self._empty(Topic.REPLAYS)
        await self._letters(everything=False)

    async def expire(self, before: float) -> None:
        """What nobody has read goes too, as it does when Kafka's retention ends."""
        await self._meter.cut(await self._meter.offsets_at(before, [*PASSING, DEAD_LETTERS]))
        await self._letters(everything=False)
        await self._rewrite(Topic.CASES)

    async def _ends(self, topics: Collection[str]) -> Positions:
        return {each: span.stop for each, span in (await self._meter.spans()).items() if each.topic in topics}

    async def _empty(self, topic: Topic) -> None:
        ends = await self._ends([topic])
        await self._until_read(ends)
        await self._meter.cut(ends)

    async def _until_read(self, ends: Positions) -> None:
        """Raises `TimeoutError` where a service is stopped or far behind."""
        async with asyncio.timeout(_PATIENCE_SECONDS):
            while True:
                readers = [self._read, *(await self._meter.committed()).values()]
                spans = await self._meter.spans()
                if all(
                    max(at.get(p, end), spans[p].start) >= end for at in readers for p, end in ends.items()
                ):
                    return
                await asyncio.sleep(_LOOK_SECONDS)

    async def _rewrite(self, topic: Topic) -> None:
        cuts = {}
        async with Reader(self._kafka, partitions_of(self._kafka, [topic])) as reader:
            async for records in reader.backlog():
                for record in await asyncio.to_thread(list, filter(self._must_go, records)):
                    cuts[Partition(topic, record.partition)] = record.offset + 1
        if not cuts:
            return
        if topic is not Topic.CASES:
            # Copying the whole keeps a family's story in its order.
            cuts = {
                partition: end for partition, end in (await self._ends([topic])).items() if partition in cuts
            }
        await self._until_read(cuts)
        for partition, cut in cuts.items():
            await self._copy(partition, cut)
        # A replica that is rebuilding its state has then met the copies too.
        ends = await self._ends([topic])
        await self._until_read({partition: ends[partition] for partition in cuts})
        await self._meter.cut(cuts)

    async def _copy(self, partition: Partition, cut: int) -> None:
        async with Reader(self._kafka, [partition]) as reader:
            async for records in reader.backlog():
                events = [event for record in records if record.offset < cut and (event := _event(record))]
                # A tick says nothing once it has passed, and would set off synthesis again.
                left = map(self._left_of, (event for event in events if not isinstance(event, Tick)))
                await self._publisher.publish(await asyncio.to_thread(list, filter(None, left)))
                if records and records[-1].offset >= cut:
                    return

    def _must_go(self, record: Record) -> bool:
        event = _event(record)
        return event is not None and self._left_of(event) is not event

    async def _letters(self, everything: bool) -> None:
        """A letter that cannot be read may be anybody's, as may a batch of spans, so neither survives."""
        ends = await self._ends([DEAD_LETTERS])
        letters = [each.letter for each in await waiting_letters(self._kafka)]
        readable = [
            (letter, event, self._left_of(event)) for letter in letters if (event := event_of(letter))
        ]
        if everything or any(left is not event for _, event, left in readable):
            await self._publisher.put_aside(
                letter if left is event else replace(letter, value=encode(left), cause=ERASED)
                for letter, event, left in readable
                if left and not isinstance(left, SpansArrived)
            )
            await self._meter.cut(ends)


def _event(record: Record) -> Event | None:
    try:
        return record.event()
    except TroddenError:
        return None
