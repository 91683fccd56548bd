"""The Kafka runner: one decider, and any workers, as one replica of a service.

For each batch, in this order: catch up on what the decider follows, decide, publish, commit.
"""

import asyncio
import logging
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from aiokafka.errors import KafkaError

from trodden.events import Topic
from trodden_services.decider import Decider
from trodden_services.embedded import Worker
from trodden_services.fleet.deciding import Turn, fold, take_turn
from trodden_services.fleet.follower import Reader, partitions_of
from trodden_services.fleet.group import Assignment, Member
from trodden_services.fleet.lag import behind, lag_meter
from trodden_services.fleet.observability import CONSUMED, LAG, Health
from trodden_services.fleet.publisher import Publisher
from trodden_services.fleet.records import DeadLetter, Record
from trodden_services.fleet.settings import KafkaSettings

log = logging.getLogger(__name__)

_LAG_SECONDS = 2

T = TypeVar("T")


class KafkaRunner:
    def __init__(
        self,
        kafka: KafkaSettings,
        health: Health,
        make: Callable[[], Decider],
        workers: Mapping[Topic, Worker] | None = None,
    ) -> None:
        self._kafka, self._make, self._workers = kafka, make, workers or {}
        self._progressed = partial(health.progressed, "consumer")
        self._blank = make()
        self._topics = {*self._blank.reads, *self._workers}
        self._publisher = Publisher(kafka, self._blank.name)
        # One thread, because neither a decider nor a user's sandbox expects a second.
        self._thread = ThreadPoolExecutor(1)

    async def run(self) -> None:
        """Until it is cancelled."""
        async with self._publisher, lag_meter(self._kafka, {self._blank.name: self._topics}) as self._meter:
            await Member(self._kafka, self._blank.name, self._topics, self._work).run()

    async def _work(self, assignment: Assignment) -> None:
        restored = asyncio.Event()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._watch_lag(assignment, restored))
            await self._serve(assignment, restored)

    async def _serve(self, assignment: Assignment, restored: asyncio.Event) -> None:
        """A decider that raises is replaced. A record on which its successor raises too is put aside."""
        batch: list[Record] = []
        suspect: Record | None = None
        while True:
            async with Reader(self._kafka, partitions_of(self._kafka, self._blank.follows)) as followed:
                decider = await self._restore(assignment, followed)
                restored.set()
                batch, failure = await self._decide_until_failure(assignment, decider, followed, batch)
            if batch[0] is suspect:
                await self._finish(assignment, Turn(done=[batch.pop(0)], unusable=[(suspect, failure)]))
            else:
                suspect = batch[0]

    async def _watch_lag(self, assignment: Assignment, restored: asyncio.Event) -> None:
        """Having nothing to do counts as progress, but only on Kafka's word."""
        await restored.wait()
        while True:
            try:
                committed = (await self._meter.committed())[self._blank.name]
                lag = behind(
                    {each: committed[each] for each in assignment.partitions}, await self._meter.spans()
                )
            except KafkaError as error:
                log.warning("cannot measure the lag: %r", error)
            else:
                for topic in self._topics:
                    LAG.labels(topic).set(sum(count for each, count in lag.items() if each.topic == topic))
                if not any(lag.values()):
                    self._progressed()
            await asyncio.sleep(_LAG_SECONDS)

    async def _restore(self, assignment: Assignment, followed: Reader) -> Decider:
        decider = self._make()
        await self._catch_up(decider, followed)
        recalled = [partition for partition in assignment.partitions if partition.topic in decider.recalls]
        async with Reader(self._kafka, recalled) as reader:
            await self._catch_up(decider, reader)
        log.info("restored")
        return decider

    async def _decide_until_failure(
        self, assignment: Assignment, decider: Decider, followed: Reader, batch: list[Record]
    ) -> tuple[list[Record], str]:
        """What is left of the batch, from the record that failed, and why it did."""
        while True:
            batch = batch or await assignment.fetched()
            await self._catch_up(decider, followed)
            turn = await self._off_the_loop(take_turn, decider, self._workers, batch)
            await self._finish(assignment, turn)
            batch = batch[len(turn.done) :]
            if turn.failure:
                return batch, turn.failure

    async def _catch_up(self, decider: Decider, reader: Reader) -> None:
        async for records in reader.backlog():
            if records:
                await self._off_the_loop(fold, decider, records)
                self._progressed()

    async def _finish(self, assignment: Assignment, turn: Turn) -> None:
        if not turn.done:
            return
        async with assignment.kept:
            await self._publisher.publish(turn.said)
            await self._publisher.put_aside(
                DeadLetter.of(record, self._blank.name, cause) for record, cause in turn.unusable
            )
            await assignment.commit(turn.done)
        for record in turn.done:
            CONSUMED.labels(record.topic).inc()
        self._progressed()

    async def _off_the_loop(self, work: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)
