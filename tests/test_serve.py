"""`trodden serve` and `trodden dead-letters`."""

import asyncio
import json
import os
import signal
import socket

import pytest

from fleet import PATIENCE_SECONDS, Fleet, eventually
from library_traces import SANDBOX
from runners import OnKafka, tick
from trodden.events import ANY_AGENT, Topic
from trodden.wire import encode
from trodden_cli.main import main
from trodden_services.fleet.publisher import Publisher
from trodden_services.fleet.records import DeadLetter, Record
from trodden_services.fleet.settings import KafkaSettings
from trodden_services.fleet.topics import DEAD_LETTERS


@pytest.mark.kafka
def test_serve_all_sets_the_terms_and_stops_the_rest_when_one_service_ends(kafka, tmp_path):
    with Fleet(tmp_path, kafka) as fleet:
        whole = fleet.start("all", "--sandbox", SANDBOX)
        eventually(lambda: len(whole.logged("assigned")) == 4 and len(whole.logged("listening")) == 2)
        os.kill(whole.logged("started the services")[0]["pids"]["promoter"], signal.SIGKILL)
        assert whole.popen.wait(PATIENCE_SECONDS) == 1
    assert whole.logged("the promoter ended with status -9, so the others were stopped")
    assert len(whole.logged("stopped")) == 5
    assert any("replays/0" in line["partitions"] for line in whole.logged("assigned"))
    (configured,) = OnKafka(kafka).read(Topic.SETTINGS)
    assert (configured.agent, configured.terms.sandbox) == (ANY_AGENT, True)
    assert configured.terms.catalogue.reads


@pytest.mark.kafka
def test_a_dead_letter_is_listed_and_sent_again_by_its_id(kafka, tmp_path, capsys):
    letter = DeadLetter.of(Record("cases", 1, 7, b"default", encode(tick("a"))), "verifier", "it raised")

    async def put_aside():
        async with Publisher(kafka, "test") as publisher:
            await publisher.send([(DEAD_LETTERS, b"key", b"not a letter")])
            await publisher.put_aside([letter, letter])

    def trodden(*arguments):
        return main(["dead-letters", *arguments, "--config", str(config)]), capsys.readouterr().out

    config = Fleet(tmp_path, kafka).config
    asyncio.run(put_aside())
    assert f"{letter.id}  cases, partition 1, offset 7" in trodden("list")[1]
    assert trodden("resend", "0123") == (1, "")
    assert trodden("resend", letter.id) == (0, "Sent 1 event again.\n")
    assert trodden("list") == (0, "No dead letters.\n")
    assert OnKafka(kafka).read(Topic.CASES) == [tick("a")]


def test_a_service_that_cannot_reach_kafka_says_where_it_looked(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with Fleet(tmp_path, KafkaSettings(servers=(address,))) as fleet:
            promoter = fleet.start("promoter")
            assert promoter.popen.wait(PATIENCE_SECONDS) == 1
    assert json.loads(promoter.log.read_text().splitlines()[-1])["message"].startswith(f"Kafka at {address}")


def test_only_serve_all_takes_terms(capsys):
    assert main(["serve", "promoter", "--policy", "lab"]) == 1
    assert "trodden configure" in capsys.readouterr().err


@pytest.mark.kafka
def test_serve_all_serves_the_lab_policy_if_asked_and_its_services_stop_when_it_is_killed(kafka, tmp_path):
    with Fleet(tmp_path, kafka) as fleet:
        whole = fleet.start("all", "--policy", "lab")
        eventually(lambda: len(whole.logged("assigned")) >= 4 and len(whole.logged("listening")) == 2)
        fleet.settle()
        lease, _ = fleet.client.lease("desk")
        assert lease.authority.policy.lab
        assert whole.logged("the gateway serves agents under the lab policy, which is for benchmarks only")
        whole.kill()
        eventually(lambda: len(whole.logged("stopped")) == 6)
