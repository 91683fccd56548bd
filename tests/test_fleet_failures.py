"""One fleet of separate processes, hurt in several ways while traces stream in.

The traces are of distinct tasks that one writer gets right, so its evidence counts them exactly.
"""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

import pytest

from broker import Broker
from fleet import Fleet, eventually
from runners import OnKafka
from shop import Shop, receipts
from trodden.client import UnavailableError
from trodden.events import ANY_AGENT, Observed, Terms, Topic, TraceRecorded
from trodden.readers.tools import catalogue_of
from trodden.status import Entry
from trodden.values import digest
from trodden_cli.main import main
from trodden_services.fleet.publisher import Publisher
from trodden_services.fleet.settings import SERVICES, KafkaSettings

pytestmark = pytest.mark.kafka

TO_LEARN, STREAMED = 90, 30


class Trial:
    def __init__(self, fleet, broker, kafka):
        self.fleet, self.broker, self.kafka = fleet, broker, kafka
        self.running = {service: fleet.start(service) for service in SERVICES}
        self._unsent = [record | {"id": record["task"]} for record in receipts(400)]
        self._acknowledged = []

    def learn(self):
        eventually(self.fleet.status)
        self.fleet.client.configure(ANY_AGENT, Terms(catalogue_of(Shop().tools()), sandbox=True))
        self._send(TO_LEARN)
        self.fleet.settle()
        assert self._writer().state == "active"

    @contextmanager
    def streaming(self):
        """Traces flow before the block, during it and after it. Then all of them must be accounted for."""
        flowing, over = Event(), Event()

        def stream():
            for number in range(STREAMED):
                if number == STREAMED // 3:
                    flowing.set()
                if number == STREAMED - 3:
                    over.wait()
                self._send(1)
                time.sleep(0.02)

        with ThreadPoolExecutor(1) as thread:
            sending = thread.submit(stream)
            try:
                eventually(flowing.is_set)
                yield
            finally:
                over.set()
            sending.result()
        self.fleet.settle()
        self._account()

    def _send(self, count):
        records, self._unsent = self._unsent[:count], self._unsent[count:]

        def acknowledged():
            with suppress(UnavailableError):
                return self.fleet.client.send_episodes(json.dumps(record).encode() for record in records)

        eventually(acknowledged)
        self._acknowledged += [record["id"] for record in records]

    def _writer(self):
        entries = self.fleet.client.get("/v1/history/entries", list[Entry])
        (writer,) = (entry.standing for entry in entries if entry.standing.effect == "write")
        return writer

    def _account(self):
        writer, events = self._writer(), OnKafka(self.kafka).read(Topic.TRACES, Topic.CASES, Topic.EVIDENCE)
        assert (writer.state, writer.wrong) == ("active", 0)
        assert writer.right == len(self._acknowledged) - len(writer.built_from)
        joined = {(e.case.trace.id, e.case.revision) for e in events if isinstance(e, TraceRecorded)}
        assert sorted(trace for trace, _ in joined) == sorted(self._acknowledged)
        # Either route to the promoter would hide a loss on the other, so each is checked.
        streamed = {digest(trace) for trace in self._acknowledged[TO_LEARN:]}
        reports = [e for e in events if isinstance(e, Observed) and e.version == writer.id]
        for by_verifier in True, False:
            route = (report for report in reports if bool(report.answers) == by_verifier)
            assert streamed <= {seen.trace for report in route for seen in report.observations}


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    sandbox = json.dumps(f"{Path(__file__).with_name('shop.py')}:Shop")
    with Broker(tmp_path_factory.mktemp("kafka")) as broker:
        kafka = KafkaSettings(servers=(broker.address,), partitions=2, session_seconds=3)
        with Fleet(tmp_path_factory.mktemp("fleet"), kafka, f"verifier.sandbox = {sandbox}") as fleet:
            trial = Trial(fleet, broker, kafka)
            trial.learn()
            yield trial


@pytest.mark.parametrize("service", SERVICES)
def test_a_killed_service_loses_nothing(trial, service):
    with trial.streaming():
        trial.running[service].kill()
        trial.running[service] = trial.fleet.start(service)


def test_the_services_outlive_a_killed_broker_and_lose_nothing(trial):
    with trial.streaming():
        trial.broker.kill()
        trial.broker.start()
    assert [name for name, process in trial.running.items() if process.popen.poll() is not None] == []


def test_second_replicas_share_the_partitions_and_lose_nothing(trial):
    with trial.streaming():
        replicas = {service: trial.fleet.start(service) for service in SERVICES[:4]}
        for replica in replicas.values():
            eventually(lambda replica=replica: replica.logged("restored"))
    for service, replica in replicas.items():
        shares = (
            process.logged("assigned")[-1]["partitions"] for process in (replica, trial.running[service])
        )
        assert sorted(sorted({name[-1] for name in share}) for share in shares) == [["0"], ["1"]]
    with trial.streaming():
        assert [replica.stop() for replica in replicas.values()] == [0] * 4


def test_a_poison_message_on_every_topic_is_listed_and_stops_nothing(trial, capsys):
    async def poison():
        async with Publisher(trial.kafka, "test") as publisher:
            await publisher.send((topic, b"default", b"not an event") for topic in Topic)

    with trial.streaming():
        asyncio.run(poison())
    assert main(["dead-letters", "list", "--json", "--config", str(trial.fleet.config)]) == 0
    letters = json.loads(capsys.readouterr().out)
    assert sorted(letter["topic"] for letter in letters) == sorted(Topic)
    assert all("Avro single-object header" in letter["cause"] for letter in letters)


def test_every_service_is_healthy_has_metrics_and_stops_cleanly(trial):
    for service, process in trial.running.items():
        assert process.get("/healthz")[0] == 200
        counter = "published" if service == "gateway" else "consumed"
        assert f"trodden_events_{counter}_total{{" in process.get("/metrics")[1]
    assert [process.stop() for process in trial.running.values()] == [0] * len(SERVICES)
    assert all(process.logged("stopped") for process in trial.running.values())
