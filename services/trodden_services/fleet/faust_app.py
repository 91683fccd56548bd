"""Faust, set up to do two things: keep a consumer group, and fetch its records."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, cast

import faust
from aiokafka import AIOKafkaConsumer
from aiokafka.coordinator.assignors.range import RangePartitionAssignor
from faust.app.base import BootStrategy as FaustBootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message
from mode import ServiceT

from trodden_services.fleet.follower import FETCH_WAIT_MS
from trodden_services.fleet.settings import KafkaSettings

BATCH = 500

# Faust narrates each of its services through the logger of the module that defines it.
logging.getLogger(__name__).setLevel(logging.WARNING)


class GroupApp(faust.App):
    """`assigned` and `revoked` are awaited within a rebalance, before Faust does its own part.

    `fetched` gets each fetch whole. Through an agent's stream, a record costs more than decoding it does.
    """

    class BootStrategy(FaustBootStrategy):
        enable_kafka_producer = False
        enable_web = False

    def __init__(
        self,
        kafka: KafkaSettings,
        service: str,
        assigned: Callable[[set[TP], int], None],
        revoked: Callable[[], Awaitable[None]],
        fetched: Callable[[list[Message]], Awaitable[None]],
    ) -> None:
        self.kafka, self.assigned, self.revoked, self.fetched = kafka, assigned, revoked, fetched
        super().__init__(
            kafka.named(service),
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            stream_wait_empty=False,
        )

    async def commit_offsets(self, offsets: Mapping[TP, int]) -> None:
        """In place of Faust's acknowledgements, which also cover the records that it skips in a rebalance."""
        await cast(_Consumer, self.consumer).commit_offsets(offsets)

    def _new_transport(self) -> "_Transport":
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """There are no tables, so it needs no disk."""


class _Thread(driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: driver.Transport) -> Any:
        """Faust's own waits 1.5 s for a fetch, and a partition that was left out of it waits as long."""
        app = cast(GroupApp, self.app)
        session_ms = int(app.kafka.session_seconds * 1000)
        return AIOKafkaConsumer(
            **app.kafka.connection(),
            group_id=app.conf.id,
            client_id=app.conf.id,
            # All topics have as many partitions, so this gives a replica the same numbers of each.
            partition_assignment_strategy=[RangePartitionAssignor],
            auto_offset_reset="earliest",
            enable_auto_commit=False,
            fetch_max_wait_ms=FETCH_WAIT_MS,
            max_poll_records=BATCH,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=session_ms // 5,
            rebalance_timeout_ms=30_000,
            # A long decision stops the fetching, not the heartbeats. /healthz reports one that never ends.
            max_poll_interval_ms=24 * 3600 * 1000,
        )

    async def seek_to_committed(self) -> Mapping[TP, int]:
        return cast(Mapping[TP, int], await self.call_thread(self._rewind))

    async def _rewind(self) -> Any:
        """Faust drops what it fetched during a rebalance, and aiokafka rewinds only to a commit."""
        consumer = self._ensure_consumer()
        committed = await consumer.seek_to_committed()
        if untouched := [partition for partition, offset in committed.items() if not offset]:
            await consumer.seek_to_beginning(*untouched)
        return committed


class _Consumer(driver.Consumer):
    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def commit_offsets(self, offsets: Mapping[TP, int]) -> None:
        await self._commit(offsets)

    async def _drain_messages(self, fetcher: ServiceT) -> None:
        try:
            while not (self.should_stop or fetcher.should_stop):
                await self.sleep(0)
                await cast(GroupApp, self.app).fetched([each async for _, each in self.getmany(timeout=1.0)])
        except self.consumer_stopped_errors:
            if not self.app.should_stop:
                raise

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        cast(GroupApp, self.app).assigned(assigned, generation_id)
        await super().on_partitions_assigned(assigned, generation_id)

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        await cast(GroupApp, self.app).revoked()
        await super().on_partitions_revoked(revoked)

    def verify_event_path(self, now: float, tp: TP) -> None:
        """It would log an error for every quiet partition."""


class _Transport(driver.Transport):
    Consumer = _Consumer
