"""The gateway of a fleet."""

import asyncio
from collections.abc import Sequence
from math import inf
from time import monotonic

from aiokafka.errors import KafkaError

from trodden.events import Event, Topic
from trodden_services.fleet.follower import Follower
from trodden_services.fleet.observability import Health
from trodden_services.fleet.publisher import Publisher
from trodden_services.fleet.settings import KafkaSettings, Settings
from trodden_services.gateway.backend import BackendUnavailableError, check_size
from trodden_services.gateway.grants import FollowedGrants
from trodden_services.gateway.server import listening

CURRENT_SECONDS = 5.0
"""How lately the gateway must have been level with Kafka to renew a lease."""
PUBLISH_SECONDS = 10.0


class KafkaBackend:
    def __init__(self, kafka: KafkaSettings, publisher: Publisher) -> None:
        self._publisher, self._largest = publisher, kafka.max_event_bytes
        self.grants = FollowedGrants()
        self.follower = Follower(kafka, (Topic.SETTINGS, Topic.LIFECYCLE, Topic.ERASURES), self.grants.evolve)

    def doubt(self) -> str:
        behind = monotonic() - self.follower.current_at
        if behind == inf:
            return "the gateway is still reading the lifecycle"
        return f"the gateway has not heard from Kafka for {behind:.0f} s" if behind > CURRENT_SECONDS else ""

    def check(self, event: Event) -> None:
        check_size(event, self._largest)

    async def publish(self, events: Sequence[Event]) -> None:
        try:
            await asyncio.wait_for(self._publisher.publish(events), PUBLISH_SECONDS)
        except (KafkaError, TimeoutError) as error:
            raise BackendUnavailableError(f"Kafka has not confirmed it ({type(error).__name__})") from error


async def serve(settings: Settings, health: Health) -> None:
    async with Publisher(settings.kafka, "gateway") as publisher:
        backend = KafkaBackend(settings.kafka, publisher)
        health.watch("lifecycle", lambda: backend.follower.current_at)
        async with listening(settings, backend):
            await backend.follower.run()
