"""The gateway on a real broker."""

import asyncio
from contextlib import contextmanager, suppress

import pytest
from msgspec.structs import replace

from broker import free_port
from gateways import CLOSE, SHOW, change, configured, eventually, line, on_a_loop, reader, writer
from trodden import Memory
from trodden.client import Client, UnavailableError
from trodden.events import OutcomeRecorded, Terms, Topic, TraceArrived
from trodden_services.fleet.follower import Reader, partitions_of, readable
from trodden_services.fleet.observability import Health
from trodden_services.fleet.publisher import Publisher
from trodden_services.fleet.settings import GatewaySettings, Settings
from trodden_services.gateway.kafka import serve

pytestmark = pytest.mark.kafka


async def publish(kafka, *events):
    async with Publisher(kafka, "test") as publisher:
        await publisher.publish(events)


async def stored(kafka, topic):
    async with Reader(kafka, partitions_of(kafka, [topic])) as topic_reader:
        return [event async for records in topic_reader.backlog() for event in readable(records)]


@contextmanager
def serving(kafka):
    settings = Settings(kafka, gateway=GatewaySettings(port=free_port()))
    client = Client(f"http://127.0.0.1:{settings.gateway.port}")

    async def start():
        return asyncio.create_task(serve(settings, Health(60)))

    async def stop(task):
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    def ready():
        with suppress(UnavailableError):
            return client.request("GET", "/healthz")

    with on_a_loop() as run:
        task = run(start())
        try:
            eventually(ready)
            yield client
        finally:
            run(stop(task))


def test_what_is_acknowledged_is_in_kafka_and_what_cannot_fit_is_rejected(kafka):
    with serving(replace(kafka, max_event_bytes=4096)) as client:
        receipt = client.send_episodes([line("a"), line("big", note="x" * 5000)])
        client.send_outcomes([b'{"id": "a", "success": true}'])
        events = asyncio.run(stored(kafka, Topic.ARRIVALS))

    assert [(type(event), event.key) for event in events] == [(TraceArrived, "a"), (OutcomeRecorded, "a")]
    assert [(each.line, "max_event_bytes" in each.error) for each in receipt.rejected] == [(2, True)]


def test_an_agent_gets_the_recorded_authority_and_then_every_change(kafka):
    asyncio.run(publish(kafka, configured(), change(writer()), change(reader())))
    with serving(kafka) as client, Memory.connect(client.url, "desk") as memory:
        assert memory.next(CLOSE).calls

        asyncio.run(publish(kafka, change(writer(), "quarantined", 2)))
        eventually(lambda: not memory.next(CLOSE).calls)
        assert memory.next(SHOW).calls

        client.order("quarantine", reader().id, "why", by="on-call")
        eventually(lambda: not memory.next(SHOW).calls)

        client.configure("desk", Terms())
        eventually(lambda: client.lease("desk")[0].authority.reads == ())

    assert [(each.version, each.by) for each in asyncio.run(stored(kafka, Topic.EVIDENCE))] == [
        (reader().id, "on-call")
    ]
