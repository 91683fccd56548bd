"""The fleet's topics, and how long each keeps its events."""

import asyncio

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import TopicAlreadyExistsError, for_code

from trodden.errors import TroddenError
from trodden.events import CONTENT_TOPICS, Topic
from trodden_services.fleet.settings import KafkaSettings

DEAD_LETTERS = "dead-letters"
BATCH_BYTES = 256 * 1024

_EXPIRING = frozenset({*CONTENT_TOPICS, DEAD_LETTERS})
_DAY_MS = 86_400_000
_FOR_EVER = {"retention.ms": "-1", "retention.bytes": "-1"}


def record_limit(kafka: KafkaSettings) -> int:
    """Leaves room for a key and headers, and for a batch of small events."""
    return kafka.max_event_bytes + BATCH_BYTES


async def create_topics(kafka: KafkaSettings) -> None:
    """Make those that are missing, and refuse any that would lose events or keep them from meeting."""
    admin = AIOKafkaAdminClient(**kafka.connection())
    try:
        await admin.start()
        wanted = {kafka.named(topic): _config(kafka, topic) for topic in (*Topic, DEAD_LETTERS)}
        if missing := wanted.keys() - set(await admin.list_topics()):
            answer = await admin.create_topics(
                [
                    NewTopic(name, kafka.partitions, kafka.replication, topic_configs=wanted[name])
                    for name in sorted(missing)
                ]
            )
            for name, code, message in answer.topic_errors:
                if code not in (0, TopicAlreadyExistsError.errno):
                    raise TroddenError(f"Kafka did not create {name}: {message or for_code(code).__name__}")
            # The controller answers before the brokers have heard.
            async with asyncio.timeout(30):
                while missing - set(await admin.list_topics()):
                    await asyncio.sleep(0.05)
        await _check_partitions(admin, kafka, list(wanted))
        await _check_configs(admin, kafka, wanted)
    finally:
        await admin.close()


async def expect_topics(kafka: KafkaSettings) -> None:
    admin = AIOKafkaAdminClient(**kafka.connection())
    try:
        await admin.start()
        if kafka.named(DEAD_LETTERS) not in await admin.list_topics():
            raise TroddenError(f"no fleet on these brokers has the prefix {kafka.prefix}; check kafka.prefix")
    finally:
        await admin.close()


def _config(kafka: KafkaSettings, topic: str) -> dict[str, str]:
    expiring = {"retention.ms": str(round(kafka.retention_days * _DAY_MS))}
    return {
        # Kafka takes only whole segments off its disk, and by default fills one for a week.
        "segment.ms": str(_DAY_MS),
        "cleanup.policy": "delete",
        "max.message.bytes": str(record_limit(kafka)),
        "min.insync.replicas": str(min(2, kafka.replication)),
        **(expiring if topic in _EXPIRING else _FOR_EVER),
    }


async def _check_partitions(admin: AIOKafkaAdminClient, kafka: KafkaSettings, names: list[str]) -> None:
    for topic in await admin.describe_topics(names):
        if (found := len(topic["partitions"])) != kafka.partitions:
            raise TroddenError(
                f"{topic['topic']} has {found} partitions and the settings say {kafka.partitions}; "
                "every topic must keep the number that the fleet began with"
            )


async def _check_configs(
    admin: AIOKafkaAdminClient, kafka: KafkaSettings, wanted: dict[str, dict[str, str]]
) -> None:
    for answer in await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, n) for n in wanted]):
        for code, message, _, name, entries in answer.resources:
            if code:
                raise TroddenError(f"Kafka did not describe {name}: {message or for_code(code).__name__}")
            found = {entry[0]: entry[1] for entry in entries}
            permanent = _FOR_EVER.items() <= wanted[name].items()
            unfit = [
                setting
                for setting in ("cleanup.policy", *(_FOR_EVER if permanent else ()))
                if found[setting] != wanted[name][setting]
            ]
            if int(found["max.message.bytes"]) < record_limit(kafka):
                unfit.append("max.message.bytes")
            if unfit:
                cure = ", ".join(f"{setting}={wanted[name][setting]}" for setting in unfit)
                raise TroddenError(f"{name} would lose events as it is configured; set {cure} on it")
