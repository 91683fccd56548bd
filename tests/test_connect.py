"""`Memory.connect` and `trodden send`, against a gateway."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from broker import free_port
from gateways import CLOSE, LARGEST_EVENT, SHOW, change, eventually, gateway, line, writer
from library_traces import records, write_traces
from trodden import Memory, TroddenError
from trodden.events import OutcomeRecorded, QuarantineOrdered, TraceArrived
from trodden.readers.files import read_traces
from trodden.remote import following, outbox
from trodden.tokens import AGENT_RIGHTS
from trodden_cli.commands import send
from trodden_cli.main import main


@pytest.fixture
def door():
    with gateway() as running:
        yield running


@pytest.fixture
def guarded(tmp_path):
    with gateway(tokens_file=tmp_path / "tokens.jsonl") as running:
        yield running


@pytest.fixture
def memory(door):
    connected = Memory.connect(door.url, "desk")
    yield connected
    connected.close(0)


def traces(door):
    return [event.trace for event in door.backend.events if isinstance(event, TraceArrived)]


def test_it_serves_at_once_and_follows_a_quarantine(door, memory):
    assert [call.name for call in memory.next(CLOSE).calls] == ["close"]
    door.hear(change(writer(), "quarantined", 2))

    eventually(lambda: not memory.next(CLOSE).calls)
    assert memory.next(SHOW).calls


def test_out_of_contact_writers_lapse_and_reads_go_on_until_contact_returns(door, memory, monkeypatch):
    door.backend.trouble = "Kafka is away"
    assert memory.next(CLOSE).calls
    monkeypatch.setattr(following, "monotonic", lambda: time.monotonic() + 31)
    door.hear(change(writer(), sequence=2))

    decision = memory.next(CLOSE)
    assert not decision.calls
    assert "lease of 30 s" in decision.reason
    assert memory.next(SHOW).calls

    door.backend.trouble = ""
    eventually(lambda: memory.next(CLOSE).calls)
    assert "lease" not in memory.next(CLOSE).reason


def test_an_agent_starts_while_the_gateway_is_down_and_its_records_wait():
    port = free_port()
    memory = Memory.connect(f"http://127.0.0.1:{port}", "desk")
    memory.record_outcome(memory.record(CLOSE, id="a"), True)
    assert "granted nothing yet" in memory.next(CLOSE).reason
    assert not memory.flush(0)

    with gateway(port=port) as door, memory:
        assert memory.flush(20)
        assert [type(event) for event in door.backend.events] == [TraceArrived, OutcomeRecorded]
        eventually(lambda: memory.next(CLOSE).calls)


def test_the_reports_of_one_id_keep_their_order(door, memory):
    door.backend.refuses = (TraceArrived,)
    memory.record(CLOSE, id="first")
    eventually(lambda: door.backend.put_off)
    memory.record_outcome("a", False)
    memory.record(CLOSE, True, id="a")
    door.backend.refuses = ()

    assert memory.flush(20)
    assert [type(event) for event in door.backend.events[1:]] == [OutcomeRecorded, TraceArrived]


def test_a_failed_postcondition_overtakes_the_queue(door, memory):
    door.backend.refuses = (TraceArrived,)
    memory.record(CLOSE)
    [call] = memory.next(CLOSE).calls
    request = {"id": call.id, "function": {"name": call.name, "arguments": json.dumps(call.arguments)}}
    result = {"role": "tool", "tool_call_id": call.id, "content": '{"state": "open"}'}

    assert memory.next([*CLOSE, {"role": "assistant", "tool_calls": [request]}, result]).broken
    assert not memory.next(CLOSE).calls
    [order] = eventually(lambda: door.backend.events)
    assert (type(order), order.family) == (QuarantineOrdered, writer().family)


def test_a_full_queue_drops_and_counts(door, memory, monkeypatch, caplog):
    monkeypatch.setattr(outbox, "MOST_BYTES", 1000)
    door.backend.refuses = (TraceArrived,)
    for number in range(30):
        memory.record(CLOSE, id=str(number))
    door.backend.refuses = ()

    assert not memory.flush(20)
    memory.close()
    assert 0 < len(traces(door)) < 30
    assert f"{30 - len(traces(door))} reports in all were not delivered" in caplog.text


def test_an_image_still_counts_as_more_than_words(door, memory):
    memory.record([{"role": "user", "content": [{"type": "text", "text": "this"}, {"type": "image_url"}]}])

    assert memory.flush(20)
    [trace] = traces(door)
    assert (trace.transcript.opaque, trace.transcript.said[0].text) == (True, "this")


def test_the_token_names_the_agent_and_bounds_what_is_recorded(guarded, caplog):
    token = guarded.token(*AGENT_RIGHTS)
    with Memory.connect(guarded.url, token=token) as memory:
        memory.record(CLOSE, id="kept")
        memory.record(CLOSE, True, id="graded")
        assert not memory.flush(20)
    with Memory.connect(guarded.url, token=guarded.token("outcomes")) as grader:
        grader.record_outcome("kept", True)

    assert [(event.agent, event.key) for event in guarded.backend.events] == [("desk", "kept")] * 2
    assert "graded: `success` needs the `outcomes` right" in caplog.text
    assert not memory.next(SHOW).calls
    for agent, secret, words in (("other", token, "is for agent 'desk'"), ("desk", "wrong", "401")):
        with pytest.raises(TroddenError, match=words):
            Memory.connect(guarded.url, agent, secret)


def test_a_revoked_token_is_served_nothing(guarded, tmp_path):
    with Memory.connect(guarded.url, token=guarded.token(*AGENT_RIGHTS)) as memory:
        (tmp_path / "tokens.jsonl").write_text("")
        guarded.hear(change(writer(), sequence=2))

        eventually(lambda: "revoked" in memory.next(SHOW).reason)
        assert not memory.next(SHOW).calls


def test_the_manuals_example_runs(door):
    manual = (Path(__file__).parents[1] / "docs" / "memory.md").read_text("utf-8")
    example = manual.partition("```py\n")[2].partition("```")[0]
    names = {"Memory": Memory, "messages": CLOSE}
    exec(example.replace("http://127.0.0.1:8470", door.url), names)

    assert names["decision"].calls
    assert [trace.id for trace in traces(door)] == ["chat-17"]


FORKING = """
import multiprocessing, sys, time
from trodden import Memory

assert "http.client" not in sys.modules
memory = Memory.connect(sys.argv[1], "desk")
request = [{"role": "user", "content": "close ticket 7"}]

def work():
    assert memory.next(request).calls
    memory.record(request, id="child")
    while memory.next(request).calls:
        time.sleep(0.01)
    memory.record(request, id="child's last")

memory.record(request, id="before")
child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
child.start()
child.join(20)
memory.record(request, id="after")
sys.exit(child.exitcode != 0)
"""


def test_a_forked_child_follows_and_records_and_both_flush_at_exit(door):
    with subprocess.Popen([sys.executable, "-c", FORKING, door.url]) as agent:
        eventually(lambda: "child" in [trace.id for trace in traces(door)])
        door.hear(change(writer(), "quarantined", 2))

    assert agent.returncode == 0
    assert sorted(trace.id for trace in traces(door)) == ["after", "before", "child", "child's last"]


def test_send_delivers_what_learn_would_read_through_an_outage(door, tmp_path, monkeypatch):
    monkeypatch.setattr(send, "BATCH_LINES", 50)
    file = write_traces(tmp_path / "traces.jsonl", records())
    door.backend.refuses = (TraceArrived,)
    with ThreadPoolExecutor() as pool:
        status = pool.submit(main, ["send", str(file), "--url", door.url])
        eventually(lambda: door.backend.put_off)
        door.backend.refuses = ()

    assert status.result() == 0
    assert traces(door) == list(read_traces([file], pytest.fail))


def test_send_names_what_it_could_not_read_and_what_was_rejected(door, tmp_path, capsys):
    file = tmp_path / "traces.jsonl"
    file.write_bytes(b"\n".join([line("a"), b"{oops", line("big", note="x" * LARGEST_EVENT)]))

    assert main(["send", str(file), "--url", door.url, "--agent", "desk"]) == 1
    out, err = capsys.readouterr()
    assert f"{file}:2: not valid JSON" in err
    assert "trace big: it is too large" in err
    assert "Sent 1 trace" in out
    assert [trace.agent for trace in traces(door)] == ["desk"]


def test_send_gives_up_when_its_patience_ends(door, tmp_path, capsys):
    (tmp_path / "traces.jsonl").write_bytes(line("a"))
    door.backend.trouble = "Kafka is away"

    assert main(["send", str(tmp_path), "--url", door.url, "--patience", "0"]) == 1
    assert "503: Kafka is away" in capsys.readouterr().err


def test_send_says_that_declared_tools_are_ignored_and_how_to_set_them(door, tmp_path, capsys):
    tools = [{"name": "close", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}]
    (tmp_path / "traces.jsonl").write_bytes(line("a", tools=tools))

    assert main(["send", str(tmp_path), "--url", door.url]) == 0
    err = capsys.readouterr().err
    assert "are ignored" in err
    assert f"trodden configure --url {door.url} --tools FILE" in err
    assert [type(event) for event in door.backend.events] == [TraceArrived]
