"""`trodden forget`, and expiry, on a fleet of real processes."""

import asyncio
import json
import time

import pytest
from msgspec.structs import replace

from fleet import Fleet, eventually
from gateways import change, reader, writer
from planted import ADDRESS, CATALOGUE, SUBJECT, hers, is_planted, others, places
from test_historian_service import publish, published
from trodden.events import ANY_AGENT, CaseFiled, Configured, Forgotten, Terms, Topic, TraceArrived
from trodden.evidence import Case
from trodden.policy import DEFAULT
from trodden.procedures.render import describe
from trodden.readers.chat import trace_of
from trodden.wire import encode
from trodden_cli.main import main
from trodden_cli.sources import FleetSource
from trodden_services.fleet.dead_letters import waiting_letters
from trodden_services.fleet.follower import Reader, partitions_of
from trodden_services.fleet.records import DeadLetter
from trodden_services.fleet.settings import SERVICES
from trodden_services.fleet.topics import DEAD_LETTERS
from trodden_services.gateway.grants import FollowedGrants
from trodden_services.graph_versions import GraphVersions


def planted_topics(kafka):
    async def read():
        async with Reader(kafka, partitions_of(kafka, [*Topic, DEAD_LETTERS])) as reader:
            return {r.topic async for batch in reader.backlog() for r in batch if is_planted(r.key + r.value)}

    return asyncio.run(read())


def letter_of(value):
    letter = DeadLetter(topic="arrivals", key=b"key", value=value, service="test", cause="it raised")
    return [(DEAD_LETTERS, letter.id.encode(), part) for part in letter.parts(10**6)]


def arrival(record, at=None):
    trace = trace_of(record)
    return TraceArrived(id=trace.id, agent=trace.agent, at=at or time.time(), trace=trace)


@pytest.mark.kafka
def test_a_forgotten_address_leaves_the_topics_and_stays_out_of_a_rebuilt_history(kafka, tmp_path, capsys):
    def send(records):
        fleet.client.send_episodes(json.dumps(record).encode() for record in records)
        fleet.settle()

    def filed():
        return {
            event.case.trace.id for event in published(kafka, Topic.CASES) if isinstance(event, CaseFiled)
        }

    def standings():
        return {e.standing.id: (e.standing.state, e.standing.tasks, e.changes) for e in source.entries()}

    with Fleet(tmp_path, kafka) as fleet:
        running, source = {service: fleet.start(service) for service in SERVICES}, FleetSource(fleet.client)
        eventually(fleet.status)
        fleet.client.configure(ANY_AGENT, Terms(CATALOGUE))
        send([*hers(subject=None), *others()])
        send(hers())
        stranger = encode(arrival(others(41)[-1]))
        for value in encode(arrival(hers(31)[-1])), b"torn " + ADDRESS.encode(), stranger:
            publish(kafka, raw=letter_of(value))
        held = sorted(e.standing.id for e in source.entries() if ADDRESS in describe(e.standing.procedure))
        before, cases = standings(), filed()
        assert planted_topics(kafka) >= {
            "arrivals",
            "traces",
            "cases",
            "proposals",
            "lifecycle",
            DEAD_LETTERS,
        }

        capsys.readouterr()
        assert main(["forget", "--subject", SUBJECT, "--url", fleet.client.url, "--json"]) == 0
        [receipt] = json.loads(capsys.readouterr().out)
        fleet.settle()

        assert (receipt["traces"], receipt["procedures"], receipt["waits"]) == (31, held, [])
        assert planted_topics(kafka) == set()
        assert GraphVersions(published(kafka, Topic.GRAPHS)).graph().edges
        assert [each.letter.value for each in asyncio.run(waiting_letters(kafka))] == [stranger]
        assert filed() == {name for name in cases if not name.startswith("hers")} != set()
        after = standings()
        assert {version: after[version][:2] for version in before} == {
            version: ("retired" if version in held else state, tasks)
            for version, (state, tasks, _) in before.items()
        }
        running["historian"].stop()
        assert places(tmp_path) == set()

        for file in tmp_path.glob("trodden-history.duckdb*"):
            file.unlink()
        historian = fleet.start("historian")
        eventually(lambda: historian.logged("swept"))
        send([*hers(), *(record | {"id": f"copy-{record['id']}", "subject": None} for record in hers())])
        assert standings() == after
        assert planted_topics(kafka) <= {"arrivals"}
        assert main(["forget", "--receipts", "--url", fleet.client.url, "--json"]) == 0
        assert json.loads(capsys.readouterr().out) == [receipt]
    assert places(tmp_path) == set()


@pytest.mark.kafka
def test_the_historian_takes_expired_content_out_of_kafka_with_no_new_traces(kafka, tmp_path):
    now, terms = time.time(), Terms(policy=replace(DEFAULT, retention_days=2))
    old, recent = (
        CaseFiled(id=record["id"], agent="default", at=now, case=Case(trace_of(record), now - age), shape="")
        for record, age in ((hers(1)[0], 3 * 86_400), (others(1)[0], 86_400))
    )
    publish(kafka, [Configured(id="terms", agent=ANY_AGENT, at=now, terms=terms), recent, old])
    publish(kafka, raw=letter_of(encode(arrival(hers(1)[0], now - 3 * 86_400))))
    assert planted_topics(kafka) == {"cases", DEAD_LETTERS}
    with Fleet(tmp_path, kafka) as fleet:
        for service in "proposer", "verifier", "historian":
            fleet.start(service)
        eventually(lambda: not planted_topics(kafka))
    assert [event for event in published(kafka, Topic.CASES) if isinstance(event, CaseFiled)] == [recent]
    assert places(tmp_path) == set()


def test_a_gateway_stops_serving_an_erased_version_without_the_promoter():
    grants, digests = FollowedGrants(), {"target": "", "episodes": (), "transcripts": (), "values": ()}
    for procedure in writer(), reader():
        grants.evolve(change(procedure))
    assert len(grants.authority("desk").active) == 2
    grants.evolve(
        Forgotten(id="a", agent=ANY_AGENT, at=0, by="", kind="trace", versions=(writer().id,), **digests)
    )
    assert [each.version for each in grants.authority("desk").active] == [reader().id]
