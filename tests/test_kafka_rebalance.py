import asyncio
import time

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.coordinator.assignors.range import RangePartitionAssignor

from trodden.events import Topic
from trodden_services.fleet.group import Member

pytestmark = pytest.mark.kafka


async def until(holds):
    async with asyncio.timeout(30):
        while not holds():
            await asyncio.sleep(0.02)


def test_a_partition_that_was_never_committed_is_read_whole_after_a_slow_rebalance(kafka):
    seen, held, topic = [], [], kafka.named(Topic.TRACES)

    async def work(assignment):
        held[:] = [partition.number for partition in assignment.partitions]
        await asyncio.sleep(0.001)
        time.sleep(0.3)  # A busy event loop lets a fetch return before Faust has resumed.
        while True:
            seen.extend(record.offset for record in await assignment.fetched())

    async def hand_over():
        member = asyncio.create_task(Member(kafka, "group", [Topic.TRACES], work).run())
        await until(lambda: len(held) == 2)
        other = AIOKafkaConsumer(
            topic,
            **kafka.connection(),
            group_id=kafka.named("group"),
            enable_auto_commit=False,
            partition_assignment_strategy=[RangePartitionAssignor],
        )
        async with AIOKafkaProducer(**kafka.connection()) as producer:
            async with other:
                await until(lambda: len(held) == 1)
                await asyncio.sleep(1)
                theirs = 1 - held[0]
                for _ in range(5):
                    await producer.send_and_wait(topic, b"x", partition=theirs)
            await until(lambda: len(held) == 2)
            await asyncio.sleep(1)
            await producer.send_and_wait(topic, b"x", partition=theirs)
        await until(lambda: 5 in seen)
        member.cancel()
        await asyncio.wait([member])

    asyncio.run(hand_over())
    assert set(seen) == set(range(6))
