"""`inspect`, flawed traces, outcomes from files, and the limits on files."""

import gzip
import json
import subprocess
import sys

import pytest

import recordings
from gateways import gateway
from library_traces import SANDBOX, TRODDEN, active, records, standings, write_traces
from trodden.errors import TroddenError
from trodden.events import OutcomeRecorded
from trodden.readers.outcomes import read_outcomes
from trodden_cli.main import main

TURNS = [[("a", "count", {"shelf": "B"}, "0", False)]]


def learn(store, *arguments):
    assert main(["learn", *map(str, arguments), "--store", str(store), "--sandbox", SANDBOX]) == 0


def test_inspect_shows_each_format_in_a_folder_as_understood(tmp_path, capsys):
    for number, write in enumerate(recordings.WRITERS):
        (tmp_path / f"{number}.json.gz").write_bytes(
            gzip.compress(json.dumps(write(TURNS), indent=1).encode())
        )

    assert main(["inspect", str(tmp_path), "--json"]) == 0
    shown = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [each["format"] for each in shown] == list(recordings.WRITERS.values())
    call = {"name": "count", "arguments": {"shelf": "B"}, "result": 0, "status": "ok", "turn": 0}
    assert all(each["calls"] == [call] for each in shown)


def test_inspect_shows_no_credential_and_no_control_character(tmp_path, capsys):
    turns = [[("a", "log\x1b[2Jin", {"password": "hunter2hunter2"}, "true", False)]]
    assert main(["inspect", str(write_traces(tmp_path / "t.jsonl", [recordings.chat(turns)]))]) == 0
    out = capsys.readouterr().out
    assert "-> ok: true" in out
    assert "hunter2" not in out and "\x1b" not in out


def test_flawed_traces_are_reported_and_neither_teach_nor_count(tmp_path, capsys):
    flawed = write_traces(tmp_path / "flawed.jsonl", records(), flaws=["raise LIMIT"])
    learn(tmp_path / "empty", flawed)
    assert "160 flawed traces: raise LIMIT" in capsys.readouterr().err
    assert standings(tmp_path / "empty") == []

    learn(tmp_path / "store", write_traces(tmp_path / "few.jsonl", records()[30:55]))
    before = [(each.id, each.tasks) for each in standings(tmp_path / "store")]
    learn(tmp_path / "store", flawed)
    assert before and [(each.id, each.tasks) for each in standings(tmp_path / "store")] == before


@pytest.mark.parametrize("order", ["traces outcomes", "outcomes traces"])
def test_outcomes_from_a_file_make_a_writer_before_or_after_their_traces(tmp_path, order):
    outcomes = tmp_path / "outcomes.csv"
    outcomes.write_text("id,success\n" + "".join(f"{each['id']},{each['success']}\n" for each in records()))
    traces = write_traces(tmp_path / "traces.jsonl", records(), success=None)
    first, second = ({"traces": [traces], "outcomes": ["--outcomes", outcomes]}[x] for x in order.split())

    learn(tmp_path / "store", *first)
    assert not active(tmp_path / "store", "write")
    learn(tmp_path / "store", *second)
    assert active(tmp_path / "store", "write")


def test_send_gives_outcomes_to_the_agent_of_their_trace_and_a_repeat_is_the_same_event(tmp_path, capsys):
    traces = write_traces(tmp_path / "t.jsonl", [recordings.chat(TURNS)], id="a", agent="desk")
    outcomes = write_traces(tmp_path / "o.jsonl", [{"id": "a", "success": False}, {"id": "b", "success": 1}])
    with gateway() as door:
        for _ in range(2):
            assert main(["send", str(traces), "--outcomes", str(outcomes), "--url", door.url]) == 0
    sent = {
        e.id: (e.agent, e.trace, e.success) for e in door.backend.events if isinstance(e, OutcomeRecorded)
    }
    assert list(sent.values()) == [("desk", "a", False), ("default", "b", True)]
    assert "1 of 2 outcomes had no trace" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("id,success\n007,true\n8,true\n9,\n8,false\n", "utf-8"),
        (
            'Review, March\r\n\r\nNote;Trace ID ;Success\r\n"a;\r\nb";007;TRUE\r\n;;\r\n;8;FALSE\r\n',
            "utf-8-sig",
        ),
        ("id\tsuccess\r007\tyes\r8\t0\r", "utf-16"),
        (
            '{"id": "007", "success": true}\n{"id": 8, "success": "false"}\n{"id": 9, "success": null}',
            "utf-8",
        ),
        ('[\n{"id": "007", "success": 1.0},\n{"id": 8.0, "success": 0}\n]', "utf-8"),
    ],
)
def test_outcomes_are_read_as_people_save_them(tmp_path, text, encoding):
    (tmp_path / "outcomes").write_bytes(text.encode(encoding))
    assert [(o.id, o.success) for o in read_outcomes(tmp_path / "outcomes")] == [("007", True), ("8", False)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("a,true\n", "no header"),
        ("id,success\na,true\nb,0.5\n", 'outcomes:3: `success` must be true, false or empty, not "0.5"'),
        ("id,success\n,false\n", "`id` must be"),
        ("id,success\n1.23457E+15,false\n", "rounded"),
        ('id,success\n"a,true\nb,false\n', "quotation marks"),
        ("id,success\na,1,5\n", "more cells"),
        ('{"id": "a", "success": true}\n{"id": "b"', "outcomes:2: not valid JSON"),
    ],
)
def test_a_doubtful_outcome_refuses_the_file(tmp_path, text, cause):
    (tmp_path / "outcomes").write_text(text)
    with pytest.raises(TroddenError, match=cause):
        read_outcomes(tmp_path / "outcomes")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: gzip.compress(b"0" * 2**24) * 600, "expands more than 500 times"),
        (lambda: gzip.compress(b"\n" * 2**24) * 600, "lines in a row hold no JSON"),
        (lambda: b"[\n" + b" " * 2**26, "longer than 64 MiB"),
        (lambda: b"[" + b"{}," * 10**7 + b"{}]", "more than 3,000,000 values"),
        (lambda: b"[" * 10**6, "nested more than 100"),
    ],
    ids=["bomb", "bomb of lines", "size", "values", "nesting"],
)
def test_a_file_beyond_a_limit_is_refused_within_half_a_gibibyte(tmp_path, content, cause):
    (tmp_path / "traces").write_bytes(content())
    capped = [
        "sh",
        "-c",
        'ulimit -d 524288 && exec "$@"',
        "sh",
        *TRODDEN,
        "inspect",
        str(tmp_path / "traces"),
    ]
    done = subprocess.run(capped, capture_output=True, text=True, check=False, timeout=60)
    assert done.returncode == 1
    assert cause in done.stderr and "Traceback" not in done.stderr
