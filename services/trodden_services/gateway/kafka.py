"""The gateway of a fleet."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import AsyncExitStack
from math import inf
from time import monotonic

from aiokafka.errors import KafkaError, KafkaTimeoutError

from trodden.events import Event, PauseOrdered, Topic, TraceArrived
from trodden.pauses import PauseFolder
from trodden_services.fleet.follower import Follower
from trodden_services.fleet.observability import Health
from trodden_services.fleet.process import explaining_kafka_errors
from trodden_services.fleet.publisher import Publisher
from trodden_services.fleet.settings import KafkaSettings, Settings
from trodden_services.fleet.topics import create_topics
from trodden_services.gateway.backend import BackendUnavailableError, check_size
from trodden_services.gateway.grants import FollowedGrants
from trodden_services.gateway.pause_relay import PauseRelay
from trodden_services.gateway.server import listening

log = logging.getLogger(__name__)

CURRENT_SECONDS = 5.0
"""How lately the gateway must have been level with Kafka to renew a lease."""
PUBLISH_SECONDS = 10.0
_RETRY_SECONDS = 2.0


class KafkaBackend:
    def __init__(self, kafka: KafkaSettings, pauses: PauseFolder) -> None:
        self._kafka = kafka
        self._publisher: Publisher | None = None
        self._uncatalogued: set[str] = set()
        self.grants = FollowedGrants()
        followed = Topic.SETTINGS, Topic.LIFECYCLE, Topic.ERASURES, Topic.PAUSES, Topic.GRAPHS
        self.follower = Follower(kafka, followed, self.grants.evolve)
        self.relay = PauseRelay(pauses, self.grants.evolve, self.publish)

    async def connect(self, stack: AsyncExitStack) -> None:
        """While Kafka is away, it waits."""
        while self._publisher is None:
            try:
                await create_topics(self._kafka)
                self._publisher = await stack.enter_async_context(Publisher(self._kafka, "gateway"))
            except KafkaError as error:
                if not (error.retriable or isinstance(error, KafkaTimeoutError)):
                    raise
                log.warning("waiting for Kafka at %s: %s", ", ".join(self._kafka.servers), error)
                await asyncio.sleep(_RETRY_SECONDS)

    def doubt(self) -> str:
        if self._publisher is None:
            return "the gateway has not reached Kafka yet"
        behind = monotonic() - self.follower.current_at
        if behind == inf:
            return "the gateway is still reading the lifecycle"
        return f"the gateway has not heard from Kafka for {behind:.0f} s" if behind > CURRENT_SECONDS else ""

    def check(self, event: Event) -> None:
        check_size(event, self._kafka.max_event_bytes)

    async def pause(self, order: PauseOrdered) -> str:
        return await self.relay.take(order)

    async def publish(self, events: Sequence[Event]) -> None:
        if self._publisher is None:
            raise BackendUnavailableError(self.doubt())
        try:
            await asyncio.wait_for(self._publisher.publish(events), PUBLISH_SECONDS)
        except (KafkaError, TimeoutError) as error:
            raise BackendUnavailableError(f"Kafka has not confirmed it ({type(error).__name__})") from error
        for agent in {event.agent for event in events if isinstance(event, TraceArrived)}:
            if agent not in self._uncatalogued and not self.grants.authority(agent).reads:
                self._uncatalogued.add(agent)
                log.warning(
                    "no tool is known to be read-only, so no look-up can be learned; "
                    "give a catalogue with `trodden configure --tools`",
                    extra={"agent": agent},
                )


async def serve(settings: Settings, health: Health) -> None:
    """It listens before it connects, so that the proxy passes traffic while Kafka is away."""
    backend = KafkaBackend(
        settings.kafka, PauseFolder(settings.gateway.pauses_folder / settings.kafka.prefix)
    )
    health.watch("lifecycle", lambda: backend.follower.current_at)
    # The connection is closed last, since the proxy publishes what it holds as it stops.
    async with AsyncExitStack() as connection, listening(settings, backend):
        with explaining_kafka_errors(settings.kafka):
            await backend.connect(connection)
        relaying = asyncio.create_task(backend.relay.run())
        try:
            await backend.follower.run()
        finally:
            relaying.cancel()
