"""How far each service is behind the topics that it reads."""

from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TypeAlias

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete
from aiokafka.coordinator.protocol import ConsumerProtocolMemberMetadata

from trodden.events import Topic
from trodden_services.fleet.dead_letters import waiting_letters
from trodden_services.fleet.follower import partitions_of
from trodden_services.fleet.records import Partition
from trodden_services.fleet.settings import KafkaSettings
from trodden_services.fleet.topics import DEAD_LETTERS

Groups: TypeAlias = Mapping[str, Collection[Topic]]
"""The topics that each consumer group reads."""

Positions: TypeAlias = Mapping[Partition, int]


@asynccontextmanager
async def lag_meter(kafka: KafkaSettings, groups: Groups) -> AsyncIterator["LagMeter"]:
    admin, consumer = AIOKafkaAdminClient(**kafka.connection()), AIOKafkaConsumer(**kafka.connection())
    async with AsyncExitStack() as stack:
        stack.push_async_callback(admin.close)
        stack.push_async_callback(consumer.stop)
        await admin.start()
        await consumer.start()
        yield LagMeter(kafka, groups, admin, consumer)


class LagMeter:
    def __init__(
        self, kafka: KafkaSettings, groups: Groups, admin: AIOKafkaAdminClient, consumer: AIOKafkaConsumer
    ) -> None:
        self._kafka, self._groups, self._admin, self._consumer = kafka, groups, admin, consumer
        self._named = {
            each: TopicPartition(kafka.named(each.topic), each.number)
            for each in partitions_of(kafka, [*Topic, DEAD_LETTERS])
        }
        self._letters: tuple[int, int] = 0, 0
        """The sum of the dead-letter topic's bounds when they were last counted, and their number."""

    async def committed(self) -> dict[str, Positions]:
        """By group. A service commits an event only once Kafka has all that it led to."""
        positions: dict[str, Positions] = {}
        for group, topics in self._groups.items():
            found = await self._admin.list_consumer_group_offsets(self._kafka.named(group))
            positions[group] = {
                each: found[self._named[each]].offset if self._named[each] in found else 0
                for each in partitions_of(self._kafka, topics)
            }
        return positions

    async def unattended(self, group: str, topic: Topic) -> bool:
        """Whether no member of the group reads the topic. In a rebalance that is unknown, and so false."""
        (answer,) = await self._admin.describe_consumer_groups([self._kafka.named(group)])
        (described,) = answer.to_object()["groups"]
        return described["state"] in ("Stable", "Empty", "Dead") and not any(
            self._kafka.named(topic)
            in ConsumerProtocolMemberMetadata.decode(member["member_metadata"]).subscription
            for member in described["members"]
        )

    async def spans(self) -> dict[Partition, range]:
        """The offsets that each partition holds."""
        named = list(self._named.values())
        starts, ends = await self._consumer.beginning_offsets(named), await self._consumer.end_offsets(named)
        return {each: range(starts[name], ends[name]) for each, name in self._named.items()}

    async def offsets_at(self, time: float, topics: Collection[str]) -> Positions:
        """In each partition, where the records that were published from that time on begin."""
        spans = {each: span for each, span in (await self.spans()).items() if each.topic in topics}
        found = await self._consumer.offsets_for_times(
            {self._named[each]: int(time * 1000) for each in spans}
        )
        return {
            each: first.offset if (first := found[self._named[each]]) else span.stop
            for each, span in spans.items()
        }

    async def cut(self, before: Positions) -> None:
        """Delete the records before these offsets."""
        spans = await self.spans()
        if cuts := {self._named[p]: RecordsToDelete(at) for p, at in before.items() if at > spans[p].start}:
            await self._admin.delete_records(cuts)

    async def dead_letters(self, spans: Mapping[Partition, range]) -> int:
        """Counting means reading them all, so it is done only when their topic has changed."""
        bounds = sum(span.start + span.stop for each, span in spans.items() if each.topic == DEAD_LETTERS)
        if bounds != self._letters[0]:
            self._letters = bounds, len(await waiting_letters(self._kafka))
        return self._letters[1]


def behind(positions: Positions, spans: Mapping[Partition, range]) -> dict[Partition, int]:
    """Events that have expired unread are waited for no longer."""
    return {each: len(range(max(at, spans[each].start), spans[each].stop)) for each, at in positions.items()}
