"""`trodden serve gateway --store`, as a real process."""

import json
import uuid
from contextlib import contextmanager

import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from exporting import export, librarian
from fleet import Process, eventually
from library_traces import active, looks_up, records, write_tools, write_traces
from trodden import Memory
from trodden.client import Client
from trodden.errors import TroddenError
from trodden.store import Store
from trodden_cli.demo.visitors import Visitors
from trodden_cli.demo.world import Library
from trodden_cli.main import main


@contextmanager
def serving(folder, *arguments):
    config, log = folder / "gateway.toml", folder / f"{uuid.uuid4().hex}.log"
    config.write_text("[gateway]\nlearn_seconds = 0.1\nquiet_seconds = 1\n")
    process = Process(log, "gateway", "--store", "store", "--port", "0", "--config", str(config), *arguments)
    try:
        process.port = eventually(lambda: process.logged("listening"))[0]["port"]
        process.url = f"http://127.0.0.1:{process.port}"
        yield process
    finally:
        process.stop()
        print(log.read_text())


def test_a_stock_exporter_leads_from_an_empty_store_to_an_active_look_up(tmp_path):
    store, visitors = tmp_path / "store", Visitors(Library())
    with serving(tmp_path, "--tools", str(write_tools(tmp_path / "tools.json"))) as gateway:
        client = Client(gateway.url)
        assert client.get("/healthz", dict)["healthy"]
        exporter = OTLPSpanExporter(f"{gateway.url}/v1/traces", compression=Compression.Gzip)
        processor = BatchSpanProcessor(exporter, max_export_batch_size=50)
        agent = librarian(processor)
        for _ in range(40):
            agent.run_sync(visitors.enquiry().text)
        processor.shutdown()

        look_up, *_ = eventually(lambda: active(store, "read"))
        assert looks_up(Memory.open(store))
        assert client.lease("default")[0].authority.active

        assert main(["quarantine", look_up.id, "--store", str(store), "--reason", "by hand"]) == 0
        assert look_up.id not in [change.version for change in client.lease("default")[0].authority.active]
    assert gateway.popen.returncode == 0


def test_what_was_acknowledged_survives_a_kill_and_the_routes_of_a_fleet_work(tmp_path, capsys):
    store, tools = tmp_path / "store", str(write_tools(tmp_path / "tools.json"))
    traces = write_traces(tmp_path / "traces.jsonl", records()[:40])
    with Store.create(store).lock(), serving(tmp_path) as gateway:
        assert main(["send", str(traces), "--url", gateway.url]) == 0
        gateway.kill()
    with serving(tmp_path) as gateway:
        url = ["--url", gateway.url]
        assert main(["configure", "--tools", tools, "--policy", "default", *url]) == 0
        look_up, *_ = eventually(lambda: active(store, "read"))
        assert main(["learn", "--store", str(store)]) == 0
        assert main(["quarantine", look_up.id, "--reason", "by the gateway", *url]) == 0
        capsys.readouterr()
        assert main(["list", "--json", *url]) == 0
        listed = {entry["id"]: entry["state"] for entry in json.loads(capsys.readouterr().out)}
        assert listed[look_up.id] == "quarantined"


def test_a_store_under_the_lab_policy_is_not_served_unless_asked(tmp_path):
    traces = write_traces(tmp_path / "traces.jsonl", records()[:2])
    assert main(["learn", str(traces), "--store", str(tmp_path / "store"), "--policy", "lab"]) == 0
    with serving(tmp_path) as gateway:
        with pytest.raises(TroddenError, match="lab policy"):
            Client(gateway.url).lease("default")
        (tmp_path / "store" / "inbox-episodes").write_text("a file where the folder should be")
        status, _, headers = export(gateway.port, traces.read_bytes(), "/v1/episodes", "text/plain")
        assert (status, headers["Retry-After"]) == (503, "1")
