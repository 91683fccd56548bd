"""The verifier service, with its sandbox on a Ray of its own."""

import asyncio

import pytest

from desks import request
from fleet import Fleet, eventually
from help_desk import HelpDesk
from trodden.events import Topic
from trodden_jobs.replay import Replayer
from trodden_services.fleet.follower import Reader, partitions_of, readable
from trodden_services.fleet.publisher import Publisher

pytestmark = [pytest.mark.kafka, pytest.mark.ray]


def test_it_answers_every_request_and_stops_cleanly(kafka, tmp_path, monkeypatch, pytestconfig):
    requests = [request(number, number + 1) for number in range(1, 20, 2)]

    async def ask():
        async with Publisher(kafka, "test") as publisher:
            await publisher.publish(requests)

    async def answers():
        async with Reader(kafka, partitions_of(kafka, [Topic.EVIDENCE])) as reader:
            return {event.answers: event async for records in reader.backlog() for event in readable(records)}

    asyncio.run(ask())
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath / "tests"))
    with Fleet(tmp_path, kafka, 'verifier.sandbox = "help_desk:HelpDesk"') as fleet:
        verifier = fleet.start("verifier", "--ray", "local", "--workers", "2")
        eventually(lambda: verifier.popen.poll() is not None or len(asyncio.run(answers())) == len(requests))
        assert verifier.stop() == 0 and verifier.logged("stopped")
    assert asyncio.run(answers()) == {each.id: Replayer(HelpDesk)(each) for each in requests}
