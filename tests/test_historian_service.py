"""The historian as a process on Kafka: crashes, a lost file, and what it serves."""

import asyncio
import time
from contextlib import suppress

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete

from fleet import Fleet, eventually
from library_traces import records
from test_historian import arrival, outcome
from trodden.client import Client, RefusedError, UnavailableError
from trodden.events import CaseFiled, Tick, Topic
from trodden.evidence import Case
from trodden.readers.chat import trace_of
from trodden.status import FleetStatus
from trodden.store import Store
from trodden_cli.demo.world import Library
from trodden_cli.learning import learn
from trodden_cli.sources import FleetSource
from trodden_services.fleet.follower import Reader, partitions_of
from trodden_services.fleet.publisher import Publisher
from trodden_services.fleet.settings import read_settings
from trodden_services.historian.archive import open_archive
from trodden_services.historian.history import open_history
from trodden_services.historian.joiner import recorded

pytestmark = pytest.mark.kafka


class Historian:
    """The historian of a fleet in which nothing else runs, asked directly."""

    def __init__(self, fleet):
        self.fleet, self.file = fleet, fleet.folder / "trodden-history.duckdb"
        self.client = Client(f"http://127.0.0.1:{read_settings(fleet.config, {}).historian.port}")

    def start(self):
        self.process = self.fleet.start("historian")

    def kill(self):
        self.process.kill()

    def lose_file(self):
        self.kill()
        for file in self.file.parent.glob(f"{self.file.name}*"):
            file.unlink()

    def until(self, holds):
        def answered():
            assert self.process.popen.poll() is None
            with suppress(UnavailableError):
                return holds()

        eventually(answered)

    def status(self):
        return self.client.get("/v1/history/status", FleetStatus)

    def settle(self):
        self.until(lambda: self.process.logged("restored") and not self.status().lag["historian"])

    def rows(self, query):
        return FleetSource(self.client).answer(query).rows


@pytest.fixture
def historian(kafka, tmp_path):
    with Fleet(tmp_path, kafka) as fleet:
        yield Historian(fleet)


def publish(kafka, events=(), raw=()):
    async def send():
        async with Publisher(kafka, "test") as publisher:
            await publisher.publish(events)
            await publisher.send(raw)

    asyncio.run(send())


def published(kafka, topic):
    async def read():
        async with Reader(kafka, partitions_of(kafka, [topic])) as reader:
            return [record.event() async for batch in reader.backlog() for record in batch]

    return asyncio.run(read())


def expire(kafka, topic):
    """What Kafka does to everything now on the topic when its time is up."""

    async def delete():
        async with Reader(kafka, partitions_of(kafka, [topic])) as reader:
            ends = await reader.ends()
        admin = AIOKafkaAdminClient(**kafka.connection())
        await admin.start()
        name = kafka.named(topic)
        await admin.delete_records(
            {TopicPartition(name, p.number): RecordsToDelete(n) for p, n in ends.items()}
        )
        await admin.close()

    asyncio.run(delete())


def test_a_kill_in_mid_stream_loses_no_trace_and_doubles_none(historian, kafka):
    arrivals = [arrival(id=str(number), at=time.time()) for number in range(4000)]
    publish(kafka, arrivals * 2, raw=[(Topic.ARRIVALS, b"key", b"poison")])
    historian.start()
    historian.until(lambda: historian.status().lag["historian"] != len(arrivals) * 2 + 1)
    historian.kill()
    historian.start()
    historian.settle()

    cases = {event.id: event.case for event in published(kafka, Topic.TRACES)}.values()
    assert sorted((case.trace.id, case.revision) for case in cases) == sorted((a.key, 0) for a in arrivals)
    assert historian.rows("SELECT count(*) FROM traces") == [[len(arrivals)]]
    status = historian.status()
    assert (status.dead_letters, status.caught_up, status.lag["promoter"]) == (1, False, 0)
    assert status.lag["proposer"] >= len(arrivals)


def test_a_join_that_was_committed_and_never_published_is_published_at_the_next_start(historian, kafka):
    with open_archive(historian.file) as archive:
        traces, sightings = archive.write([arrival(at=time.time())], {}, 1.0).to_publish
    historian.start()
    historian.settle()
    assert published(kafka, Topic.TRACES) == traces
    assert [event.id for event in published(kafka, Topic.SIGHTINGS)] == [event.id for event in sightings]


def test_a_lost_file_is_rebuilt_with_the_same_states_and_no_new_evidence(historian, kafka, tmp_path):
    store, now = tmp_path / "store", time.time()
    learn(store, map(trace_of, records()), sandbox=Library)
    with open_history(Store(store).history_file) as history:
        publish(kafka, list(history.read([Topic.SETTINGS, Topic.PROPOSALS, Topic.EVIDENCE, Topic.LIFECYCLE])))
    early = [arrival("a", at=now), arrival("old", id="two", at=now)]
    publish(kafka, early)
    historian.start()
    historian.settle()
    # What is left would, if joined anew, be a first revision and a trace that was never seen.
    expire(kafka, Topic.ARRIVALS)
    expire(kafka, Topic.TRACES)
    publish(kafka, [arrival("a", "b", at=now), outcome(True), early[1]])
    historian.settle()
    source, traces = FleetSource(historian.client), published(kafka, Topic.TRACES)
    entries = source.entries()
    timelines = [source.timeline(entry.standing.id) for entry in entries]
    observations = historian.rows("SELECT count(*) FROM observations")
    assert entries == Store(store).entries()
    assert [event.case.revision for event in traces] == [1, 2]

    historian.lose_file()
    historian.start()
    historian.settle()
    assert source.entries() == entries
    assert [source.timeline(entry.standing.id) for entry in entries] == timelines
    assert historian.rows("SELECT count(*) FROM observations") == observations
    assert published(kafka, Topic.TRACES) == traces

    publish(kafka, [outcome(False)])
    historian.settle()
    latest = published(kafka, Topic.TRACES)[-1].case
    assert (latest.revision, latest.trace.success) == (3, False)


def test_old_content_is_deleted_and_a_tick_waits_until_the_last_was_dealt_with(historian, kafka):
    old = arrival(at=1.0)
    case = Case(old.trace, old.at)
    busy, idle = (CaseFiled(id=agent, agent=agent, at=1.0, case=case, shape="") for agent in ("busy", "idle"))
    publish(kafka, [recorded(case, 1.0), Tick(id="unanswered", agent="busy", at=1.0), busy, idle])
    historian.start()
    historian.until(lambda: historian.status().ticks_due == 1)
    ticked = sorted(event.agent for event in published(kafka, Topic.CASES) if isinstance(event, Tick))
    assert ticked.count("busy") == ticked.count("idle") == 1
    assert historian.rows("SELECT count(*) FROM traces") == [[0]]


def test_beyond_loopback_it_needs_a_token(kafka, tmp_path):
    # A short form of 127.0.0.1 that the check does not know, so even without it nothing would be exposed.
    with Fleet(tmp_path, kafka, 'historian.host = "127.1"') as fleet:
        refused = fleet.start("historian")
        assert refused.popen.wait(60) == 1 and "only with a token" in refused.log.read_text()


def test_with_a_token_it_answers_the_gateway_and_no_stranger(kafka, tmp_path):
    with Fleet(tmp_path, kafka, 'historian.token = "right"') as fleet:
        fleet.start("historian")
        fleet.start("gateway")
        fleet.settle()
        for token in None, "wrong":
            with pytest.raises(RefusedError, match="401"):
                FleetSource(Client(Historian(fleet).client.url, token)).entries()
