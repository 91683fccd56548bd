"""`trodden forget`, and expiry, on a store."""

import json
import os
import shutil
import time

import pytest
from msgspec.structs import replace

from library_traces import standings
from planted import ADDRESS, CATALOGUE, SUBJECT, hers, others, places
from shop import Shop, opening
from telemetry import Telemetry
from trodden import Memory
from trodden.api import Forgetting
from trodden.events import SpansArrived, TraceArrived
from trodden.policy import DEFAULT, LAB
from trodden.procedures.render import describe
from trodden.readers.chat import trace_of
from trodden.readers.otlp.episodes import ID_ATTRIBUTES
from trodden.store import Store
from trodden_cli import forgetting
from trodden_cli.learning import learn
from trodden_cli.main import main
from trodden_services.historian import history

DAY = 86_400


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    store = tmp_path_factory.mktemp("planted") / "store"
    learn(store, map(trace_of, [*hers(subject=None), *others()]), sandbox=Shop, policy=LAB)
    learn(store, map(trace_of, hers()), sandbox=Shop)
    return store


@pytest.fixture
def store(learned, tmp_path):
    return shutil.copytree(learned, tmp_path / "store")


@pytest.fixture
def trodden(store, capsys):
    def trodden(*arguments, status=0):
        assert main([*arguments, "--store", str(store)]) == status
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in arguments else " ".join(" ".join(printed).split())

    return trodden


def holders(store):
    return [each for each in standings(store) if ADDRESS in describe(each.procedure)]


def wait_in_inbox(store, record, at=None):
    trace = trace_of(record)
    Store(store).send(TraceArrived(id=trace.id, agent=trace.agent, at=at or time.time(), trace=trace))


def test_a_forgotten_address_is_in_no_byte_of_the_store(store, trodden):
    wait_in_inbox(store, hers(31)[-1])
    wait_in_inbox(store, others(41)[-1])
    for name in "torn.unreadable", ".writing-killed":
        (file := store / "inbox-episodes" / name).write_text(ADDRESS)
        os.utime(file, (0, 0))
    assert {"history.duckdb", "events", "authority.json", "status.json", "torn.unreadable"} <= places(store)

    [receipt] = trodden("forget", "--subject", SUBJECT, "--by", "desk", "--json")

    assert places(store) == set()
    assert (receipt["by"], receipt["traces"], receipt["waits"]) == ("desk", 31, [])
    assert len(Store(store).episodes.waiting()) == 1
    assert trodden("forget", "--receipts", "--json") == [receipt]
    assert trodden("forget", "--subject", SUBJECT, "--json") == [receipt]


def test_a_procedure_that_holds_her_address_retires_and_keeps_its_history(store, trodden):
    def record():
        tables = "observations", "states", "checks", "proposals"
        return [
            trodden("history", "--sql", f"SELECT count(*) FROM {t}", "--json")["rows"][0][0] for t in tables
        ]

    def served():
        request = opening(f"Post the receipt of {list(Shop().orders)[50]} to my home at {ADDRESS}")
        return any(ADDRESS in str(call.arguments) for call in Memory.open(store).next(request).calls)

    before, held, rows = {each.id: each for each in standings(store)}, holders(store), record()
    assert served()
    [receipt] = trodden("forget", "--subject", SUBJECT, "--json")

    after = {each.id: each for each in standings(store)}
    assert not served() and receipt["procedures"] == sorted(each.id for each in held)
    for was in held:
        now, _ = after.pop(was.id), before.pop(was.id)
        assert (now.state, now.family, now.tasks, now.right) == ("retired", was.family, was.tasks, was.right)
        assert "erased" in trodden("show", was.id)
        assert [m["what"] for m in trodden("history", was.id, "--json")][-3:] == [
            "active",
            "withdrawn",
            "retired",
        ]
    assert after == before and any(each.state == "active" for each in after.values())
    assert record() == [rows[0], rows[1] + len(held), *rows[2:]]


def test_nothing_brings_her_back(store, trodden):
    trodden("forget", "--subject", SUBJECT)
    renamed = [record | {"id": f"copy-{record['id']}", "subject": None} for record in hers()]
    (report,) = learn(store, map(trace_of, [*hers(40), *renamed]), sandbox=Shop)
    assert report.new == 0 and places(store) == set()


def test_her_address_is_not_proposed_again_from_traces_that_do_not_name_her(store, trodden):
    trodden("forget", "--subject", SUBJECT)
    (report,) = learn(store, (trace_of(record | {"subject": None}) for record in hers(60)[30:]), sandbox=Shop)
    assert report.new == 30 and not holders(store)
    assert all(each.procedure.erased or "home" not in describe(each.procedure) for each in standings(store))


def test_one_trace_goes_and_the_procedures_that_others_share_stay(store, trodden):
    before, gone = standings(store), others()[0]
    [receipt] = trodden("forget", "--trace", gone["id"], "--json")
    assert (receipt["traces"], receipt["procedures"], standings(store)) == (1, [], before)
    assert learn(store, map(trace_of, [gone, gone | {"id": "again"}]))[0].new == 0
    assert trodden("history", "--sql", "SELECT count(DISTINCT episode) FROM traces", "--json")["rows"] == [
        [69]
    ]


@pytest.mark.parametrize(("people", "retires"), [(5, True), (6, False)])
def test_a_shared_value_stays_only_while_enough_others_share_it(tmp_path, people, retires):
    records = [record | {"subject": f"tenant-{number % people}"} for number, record in enumerate(hers())]
    learn(tmp_path, map(trace_of, records), catalogue=CATALOGUE)
    assert holders(tmp_path)
    forgetting.forget(Store(tmp_path), Forgetting("subject", "tenant-0"))
    assert bool(holders(tmp_path)) != retires


@pytest.mark.parametrize("held", [False, True], ids=["in the inbox", "held"])
def test_spans_that_wait_are_erased_and_those_of_others_in_their_batch_are_not(tmp_path, held):
    told, now, store = Telemetry(), time.time(), Store.create(tmp_path)
    for subject, title in (SUBJECT, ADDRESS), ("other", "Emma"):
        with told.span(None, {"enduser.id": subject}) as root:
            told.look_up(root, [], title, 1)
    spans = tuple(told.decoded())
    store.send(
        SpansArrived(id="a", agent="desk", at=now, spans=spans, id_attributes=ID_ATTRIBUTES, due=now + 60)
    )
    if held:
        learn(tmp_path, now=now)
    assert places(tmp_path)

    assert forgetting.forget(store, Forgetting("subject", SUBJECT)).traces == 1
    assert places(tmp_path) == set()
    assert [report.new for report in learn(tmp_path, now=now + 61)] == [1]


def test_a_named_value_retires_its_holders_though_their_traces_have_expired(store, trodden):
    forgetting.expire(Store(store), time.time() + 31 * DAY)
    trodden("forget", "--subject", SUBJECT, status=1)
    trodden("forget", "--subject", SUBJECT, "--value", ADDRESS.upper())
    assert places(store) == set()


def test_erasing_a_quarantined_version_does_not_lift_the_quarantine(store, trodden):
    version = holders(store)[0].id
    trodden("quarantine", version, "--reason", "odd")
    trodden("forget", "--subject", SUBJECT)
    learn(store, sandbox=Shop, now=time.time() + 2 * DAY)
    assert {each.id: each.state for each in standings(store)}[version] == "quarantined"
    assert places(store) == set()


def test_an_unknown_id_erases_nothing_and_says_so(store, trodden):
    assert "nothing was erased" in trodden("forget", "--trace", "no-such", status=1)
    assert "nothing was erased" in trodden("forget", "--subject", SUBJECT, "--agent", "other", status=1)
    assert "Nothing has been forgotten" in trodden("forget", "--receipts")


@pytest.mark.parametrize("step", [(Store, "write_snapshots"), (history, "rewrite")], ids=lambda step: step[1])
def test_a_forget_that_is_interrupted_loses_nothing_else_and_can_be_repeated(store, trodden, step):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(*step, interrupt)
        forgetting.forget(Store(store), Forgetting("subject", SUBJECT))
    assert places(store)
    assert trodden("forget", "--subject", SUBJECT, "--json")[0]["traces"] == 30
    assert places(store) == set()
    assert trodden("history", "--sql", "SELECT count(*) FROM traces", "--json")["rows"] == [[40]]


@pytest.mark.parametrize(
    "run", [lambda store, now: learn(store, now=now), lambda store, now: forgetting.expire(Store(store), now)]
)
def test_content_expires_after_the_policys_period_with_no_new_traces(tmp_path, run):
    store, start = tmp_path / "store", time.time()
    policy = replace(DEFAULT, retention_days=3)
    learn(store, map(trace_of, hers(1)), catalogue=CATALOGUE, policy=policy, now=start)
    wait_in_inbox(store, hers(2)[1], start)
    (store / "inbox-episodes" / "torn.unreadable").write_text(ADDRESS)
    run(store, start + 2 * DAY)
    assert {"history.duckdb", "torn.unreadable"} <= places(store)
    run(store, start + 4.1 * DAY)
    assert places(store) == set()


def asking(subject, text="What are your opening hours?"):
    return trace_of({"id": subject[:3], "subject": subject, "messages": opening(text, "guest@example.org")})


def erased_of(store, subject, capsys):
    assert main(["forget", "--subject", subject, "--store", str(store)]) == 0
    return " ".join(capsys.readouterr().out.split())


def test_others_who_said_the_same_are_kept_and_still_heard(tmp_path, capsys):
    learn(tmp_path / "store", map(asking, ["ann", "bob"]))
    assert "1 trace" in erased_of(tmp_path / "store", "ann", capsys)
    learn(tmp_path / "store", [asking("cyd")])
    assert all("1 trace" in erased_of(tmp_path / "store", other, capsys) for other in ("bob", "cyd"))


def test_a_subject_that_was_redacted_can_be_forgotten_alone(tmp_path, capsys):
    traces = [asking(name, f"email: {name}") for name in ("ann@example.org", "bob@example.org")]
    learn(tmp_path / "store", traces, policy=replace(DEFAULT, redact=("email",)))
    assert "1 trace" in erased_of(tmp_path / "store", "ann@example.org", capsys)
