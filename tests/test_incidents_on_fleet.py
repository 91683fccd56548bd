"""Pausing, executions and spans, through a gateway."""

import asyncio
import os
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from msgspec.structs import replace

from broker import free_port
from gateways import CLOSE, SHOW, change, configured, eventually, gateway, on_a_loop, reader, writer
from trodden import Memory, TroddenError
from trodden.client import Client, RefusedError, UnavailableError
from trodden.events import CallsReported
from trodden.executions import Selection
from trodden_cli.main import main
from trodden_cli.sources import FleetSource
from trodden_services.fleet.observability import Health
from trodden_services.fleet.publisher import Publisher
from trodden_services.fleet.settings import GatewaySettings, HistorianSettings, Settings
from trodden_services.gateway import pause_relay
from trodden_services.gateway.kafka import serve
from trodden_services.historian.service import serve_historian
from trodden_services.promoter.decider import Promoter


@contextmanager
def running(service):
    async def start():
        return asyncio.create_task(service)

    async def stop(task):
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    with on_a_loop() as run:
        task = run(start())
        try:
            yield
        finally:
            run(stop(task))


def once_up(ask):
    def attempt():
        with suppress(UnavailableError):
            return ask()

    return eventually(attempt)


@contextmanager
def replica(kafka, folder, historian):
    own = GatewaySettings(port=free_port(), pauses_folder=folder)
    client = Client(f"http://127.0.0.1:{own.port}")
    with running(serve(Settings(kafka, gateway=own, historian=historian), Health(60))):
        once_up(client.identity)
        yield client


def test_only_an_operator_of_the_agent_may_pause_it(tmp_path):
    with gateway(tokens_file=tmp_path / "tokens") as served:
        agent = FleetSource(served.client("authority", "traces", holder="agent"))
        operator = FleetSource(served.client("operate", holder="on-call"))
        for source, whom in (agent, "desk"), (operator, "till"), (operator, "*"):
            with pytest.raises(RefusedError, match="403"):
                source.pause(whom, True, "why", "me")
        operator.pause("desk", True, "why", "someone else")

        assert [(pause.agent, pause.by) for pause in agent.pauses()] == [("desk", "on-call")]
        assert FleetSource(served.client("authority", agent="till", holder="other")).pauses() == []


def test_a_pause_reaches_an_agent_from_a_gateway_that_renews_no_other_lease():
    with gateway() as served, Memory.connect(served.url, "desk") as memory:
        served.backend.trouble = "Kafka is away"
        assert memory.next(SHOW).calls
        assert main(["pause", "--all", "--url", served.url]) == 0
        eventually(lambda: memory.paused)
        assert (memory.next(SHOW).calls, memory.next(CLOSE).calls) == ([], [])


def test_a_write_is_reported_before_it_is_made_or_else_refused():
    with gateway() as served, Memory.connect(served.url, "desk") as memory:
        memory.issued(memory.next(CLOSE), "chat-1")
        assert [event.announces_a_write for event in served.backend.events] == [True]

        served.backend.refuses = CallsReported
        with pytest.raises(TroddenError, match="503"):
            memory.issued(memory.next(CLOSE), "chat-2")
        memory.issued(memory.next(SHOW), "chat-3")
        served.backend.refuses = ()

        assert memory.flush()
        assert [event.trace for event in served.backend.events] == ["chat-1", "chat-3"]


@pytest.mark.kafka
def test_a_pause_given_without_kafka_outlasts_a_restart_and_reaches_the_fleet(
    kafka, tmp_path, monkeypatch, capsys
):
    async def grant():
        async with Publisher(kafka, "test") as publisher:
            await publisher.publish([configured(), change(writer()), change(reader())])

    asyncio.run(grant())
    monkeypatch.setattr(pause_relay, "CONFIRM_SECONDS", 0.1)
    historian = HistorianSettings(tmp_path / "history.duckdb", port=free_port())
    away, folder = replace(kafka, servers=(f"127.0.0.1:{free_port()}",)), tmp_path / "pauses"
    with (
        running(serve_historian(Promoter, {}, Settings(kafka, historian=historian), Health(60))),
        replica(kafka, tmp_path / "other", historian) as other,
        Memory.connect(other.url, "desk") as memory,
    ):
        memory.issued(eventually(lambda: (made := memory.next(CLOSE)).calls and made), "chat-1")
        with replica(away, folder, historian) as cut_off:
            assert main(["pause", "--agent", "desk", "--by", "on-call", "--url", cut_off.url]) == 0
            assert "at this gateway only" in capsys.readouterr().out
        with replica(away, folder, historian) as restarted:
            assert restarted.lease("desk")[0].authority.pause.by == "on-call"
        assert not memory.paused

        with replica(kafka, folder, historian):
            eventually(lambda: memory.paused and not list(folder.rglob("*.avro")))
        fleet = FleetSource(other)
        assert once_up(lambda: fleet.answer("SELECT operator FROM pauses").rows) == [["on-call"]]
        (write,) = once_up(lambda: fleet.executions(Selection(unsettled=True)).calls)
        assert (write.trace, write.version, write.fate) == ("chat-1", writer().id, "issued")
        assert main(["status", "--url", other.url]) == 0
        assert "agent desk is paused by on-call" in capsys.readouterr().out

        fleet.pause("desk", False, "over", "on-call")
        eventually(lambda: memory.next(CLOSE).calls)


def test_the_gateway_exports_spans_only_to_a_collector_that_was_named():
    received = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    # A process has one provider, so each gateway gets its own.
    program = (
        "import sys, trodden, gateways\n"
        "with gateways.gateway() as served, trodden.Memory.connect(served.url, 'desk') as memory:\n"
        "    memory.next(gateways.CLOSE)\n"
        "print('opentelemetry.sdk.trace' in sys.modules)"
    )
    plain = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}

    def has_exporter(**variables):
        command = [sys.executable, "-c", program]
        return subprocess.check_output(command, cwd=Path(__file__).parent, env=plain | variables).strip()

    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        assert has_exporter() == b"False"
        assert (
            has_exporter(OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{collector.server_port}") == b"True"
        )
        collector.shutdown()

    (body,) = received
    assert writer().id.encode() in body and b"ticket" not in body
