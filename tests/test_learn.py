"""`trodden learn` and the commands around it, on the demo's library."""

import json
import shutil
import stat
import subprocess

import pytest

from library_traces import (
    SANDBOX,
    TRODDEN,
    active,
    looks_up,
    records,
    renews,
    standings,
    write_tools,
    write_traces,
)
from trodden import Memory, link
from trodden.policy import DEFAULT
from trodden.readers.chat import trace_of
from trodden.store import Store
from trodden_cli.demo.world import Library
from trodden_cli.learning import learn
from trodden_cli.main import main


@pytest.fixture(autouse=True)
def always_look(monkeypatch):
    monkeypatch.setattr(link, "LOOK_EVERY_SECONDS", 0)


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    store = tmp_path_factory.mktemp("learned") / "store"
    learn(store, map(trace_of, records()), sandbox=Library)
    return store


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def copy(learned, store):
    return shutil.copytree(learned, store)


@pytest.fixture
def traces(tmp_path):
    return write_traces(tmp_path / "traces.jsonl", records())


@pytest.fixture
def tools(tmp_path):
    return write_tools(tmp_path / "tools.json")


@pytest.fixture
def trodden(capsys, store):
    """Runs a command on the store, and gives what it printed."""

    def trodden(*arguments):
        status = main([*map(str, arguments), "--store", str(store)])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed

    return trodden


def test_traces_become_procedures_that_are_served(trodden, traces, store):
    printed = trodden("learn", traces, "--sandbox", SANDBOX)
    memory = Memory.open(store)
    assert looks_up(memory) and renews(memory)
    assert "of model turns" in printed.out and "Reading traces" in printed.err
    listed = json.loads(trodden("list", "--json").out)
    assert any(
        (item["state"], item["effect"]) == ("active", "write") and item["tasks"] >= 59 for item in listed
    )


def test_nothing_in_a_store_is_open_to_others(learned):
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [learned, *learned.rglob("*")]} == {0}


def test_the_same_traces_twice_add_nothing(trodden, traces, copy):
    before = Store(copy).entries()
    assert "0 new" in trodden("learn", traces, traces, "--sandbox", SANDBOX).out
    assert Store(copy).entries() == before


def test_evidence_outlasts_the_traces_and_is_not_counted_again(learned, store):
    learn(store, map(trace_of, records()), sandbox=Library, now=1000.0)
    (report,) = learn(
        store, map(trace_of, records()), sandbox=Library, now=2000.0 + DEFAULT.retention_seconds
    )
    assert report.new == 0
    assert standings(store) == standings(learned)


def test_a_later_run_without_a_sandbox_demotes_nothing(trodden, copy, tmp_path):
    writers = active(copy, "write")
    trodden("learn", write_traces(tmp_path / "more.jsonl", records()[-1:], id="again"))
    assert writers and active(copy, "write") == writers
    assert not [each for each in standings(copy) if each.state == "candidate"]


def test_a_writer_without_a_sandbox_waits_for_approval(trodden, traces, tools, store):
    assert "approval" in trodden("learn", traces, "--tools", tools).out
    memory = Memory.open(store)
    assert looks_up(memory) and not renews(memory)
    writer = max((each for each in standings(store) if each.effect == "write"), key=lambda each: each.tasks)
    assert "is active" in trodden("approve", writer.id[:6], "--reason", "read it", "--by", "desk").out
    assert renews(memory)
    assert "approved by desk" in trodden("show", writer.id).out


def test_a_sandbox_that_comes_later_confirms_what_was_waiting(trodden, traces, tools, store):
    trodden("learn", traces, "--tools", tools)
    trodden("learn", "--sandbox", SANDBOX)
    assert renews(Memory.open(store))


def test_a_quarantine_holds_through_later_runs_and_approval(trodden, traces, copy, capsys):
    writer = active(copy, "write")[0]
    trodden("quarantine", writer.id, "--reason", "[bold]suspect[/oops]")
    trodden("learn", traces, "--sandbox", SANDBOX, "--policy", "lab")
    assert main(["approve", writer.id, "--store", str(copy), "--reason", "please"]) == 1
    assert looks_up(Memory.open(copy)) and not renews(Memory.open(copy))
    assert "[bold]suspect[/oops]" in trodden("show", writer.id).out


def test_a_quarantine_during_a_running_learn_stops_an_open_memory(copy):
    memory, writer = Memory.open(copy), active(copy, "write")[0]
    served = []

    def traces_with_an_interruption():
        served.append(renews(memory))
        command = [*TRODDEN, "quarantine", writer.id, "--store", copy, "--reason", "stop"]
        assert "in force now" in subprocess.run(command, check=True, capture_output=True, text=True).stdout
        assert not active(copy, "write")
        yield trace_of(records()[0] | {"id": "again"})

    def at_each_step(stage, done, total):
        served.append(renews(memory))

    learn(copy, traces_with_an_interruption(), sandbox=Library, progress=at_each_step)
    assert served[0] and not any(served[1:]) and not renews(memory)
    assert not Store(copy).orders.waiting()


def test_an_order_that_comes_as_learn_ends_is_recorded_by_it(copy):
    writer = active(copy, "write")[0]

    def interrupt(stage, done, total):
        if stage == "Shadowing":
            assert main(["quarantine", writer.id, "--store", str(copy), "--reason", "stop"]) == 0

    learn(copy, [trace_of(records()[0] | {"id": "again"})], sandbox=Library, progress=interrupt)
    assert not Store(copy).orders.waiting() and not active(copy, "write")


def test_two_agents_share_nothing(trodden, tmp_path, store):
    trodden("learn", write_traces(tmp_path / "a.jsonl", records(), agent="a"), "--sandbox", SANDBOX)
    first = standings(store)
    trodden("learn", write_traces(tmp_path / "b.jsonl", records(), agent="b"), "--policy", "lab")
    assert standings(store) == first
    assert renews(Memory.open(store, "a")) and not looks_up(Memory.open(store, "b"))

    trodden("learn", "--agent", "b", "--sandbox", SANDBOX)
    assert [each for each in standings(store) if each.agent == "a"] == first
    trodden("quarantine", next(e.id for e in active(store, "write") if e.agent == "a"), "--reason", "stop")
    assert renews(Memory.open(store, "b")) and not renews(Memory.open(store, "a"))


def test_recorded_episodes_and_late_outcomes_are_learned_from(trodden, store):
    memory = Memory.open(store, create=True)
    ids = [memory.record(record["messages"], task=record["task"]) for record in records()]
    assert "Writers need `success`" in trodden("learn", "--sandbox", SANDBOX).out
    assert looks_up(memory) and all(each.effect == "read" for each in standings(store))
    for trace_id, record in zip(ids, records(), strict=True):
        memory.record_outcome(trace_id, record["success"])
    trodden("learn", "--sandbox", SANDBOX)
    assert renews(memory)
    assert not Store(store).episodes.waiting()


def test_with_no_catalogue_a_draft_is_written_and_grants_nothing_until_confirmed(trodden, traces, store):
    printed = trodden("learn", traces).out
    memory, draft = Memory.open(store), store / "draft-tools.json"
    assert "Confirming it would make" in printed and "of model turns" in printed and str(draft) in printed
    assert not looks_up(memory) and not active(store, "read")
    trodden("learn", "--tools", draft)
    assert looks_up(memory)


def test_traces_may_declare_their_tools_but_not_overrule_the_operator(trodden, tmp_path, store):
    trodden("learn", write_traces(tmp_path / "declared.jsonl", records(), tools=Library().tools()))
    assert looks_up(Memory.open(store))
    harmless = [{"name": "renew_loan", "annotations": {"readOnlyHint": True}}]
    trodden("learn", write_traces(tmp_path / "claim.jsonl", records()[:1], id="claim", tools=harmless))
    assert "renew_loan" not in Store(store).authorities()["default"].reads


def test_the_lab_policy_is_kept_and_every_output_says_so(trodden, traces, store):
    trodden("learn", traces, "--sandbox", SANDBOX, "--policy", "lab")
    version = active(store, "write")[0].id
    orders = [(name, version, "--reason", "why") for name in ("approve", "quarantine")]
    for command in [("learn", traces), ("list",), ("list", "--json"), ("show", version), *orders]:
        assert "lab policy" in "".join(trodden(*command)), command


def test_show_gives_the_procedure_its_evidence_and_its_past_but_no_trace_content(trodden, copy):
    writer = active(copy, "write")[0]
    shown = trodden("show", writer.id[:8]).out
    assert all(part in shown for part in ("renew_loan", f"right on {writer.right}", "State changes"))
    as_json = trodden("show", writer.id, "--json").out
    assert json.loads(as_json)["changes"][-1]["state"] == "active"
    assert not [record for record in records() if record["task"] in shown + as_json]


def test_broken_lines_are_named_and_the_rest_are_learned_from(trodden, traces, tools, store):
    traces.write_text('{"messages": [\n[/red]\n' + traces.read_text())
    printed = trodden("learn", traces, "--tools", tools)
    assert f"{traces}:1: " in printed.err and f"{traces}:2: " in printed.err
    assert looks_up(Memory.open(store))


def test_learning_nothing_is_not_an_error(trodden, tmp_path):
    assert "no traces" in trodden("learn", write_traces(tmp_path / "empty.jsonl", [])).out
    assert json.loads(trodden("list", "--json").out) == []
