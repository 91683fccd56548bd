"""`trodden history` on a store, and the limits of its SQL."""

import json
import subprocess

import pytest

from library_traces import TRODDEN, active, records, standings
from trodden import Memory
from trodden.errors import TroddenError
from trodden.readers.chat import trace_of
from trodden.store import Store
from trodden_cli.demo.world import Library
from trodden_cli.learning import learn
from trodden_cli.main import main
from trodden_services.historian.database import connected
from trodden_services.historian.readable import VIEWS
from trodden_services.historian.sql import Query
from trodden_services.historian.sql_process import MOST_ROWS


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history") / "store"
    learn(folder, map(trace_of, records()), sandbox=Library)
    quarantined = active(folder, "write")[0].id
    assert main(["revalidate", active(folder, "read")[0].id, "--store", str(folder)]) == 0
    assert main(["quarantine", quarantined, "--store", str(folder), "--reason", "odd", "--by", "desk"]) == 0
    memory = Memory.open(folder)
    for record in list(records())[:20]:
        for end in range(1, len(record["messages"])):
            memory.issued(memory.next(record["messages"][:end]), "chat")
    learn(folder)
    assert main(["pause", "--all", "--store", str(folder)]) == 0
    return folder


def ask(store, text, **limits):
    with Query(text) as query:
        with connected(Store(store).history_file) as connection:
            query.extract(connection)
        return query.answer(**limits)


def test_a_timeline_runs_from_the_proposal_to_the_last_state(store, capsys):
    writer = next(each for each in standings(store) if each.state == "quarantined")
    capsys.readouterr()
    assert main(["history", writer.id[:8], "--store", str(store), "--json"]) == 0
    moments = json.loads(capsys.readouterr().out)
    told = [moment["what"] for moment in moments]
    assert told[:3] == ["proposed", "checked", "observed"]
    assert told[-3:] == ["active", "ordered", "quarantined"]
    assert moments[-2]["detail"] == "quarantine, by desk: odd"


def test_sql_agrees_with_list(store):
    answer = ask(store, "SELECT version, state, effect FROM Versions ORDER BY version")
    assert answer.rows == sorted([each.id, each.state, each.effect] for each in standings(store))


def test_no_table_holds_trace_content(store):
    assert [name for (name,) in ask(store, "SHOW TABLES").rows] == sorted(VIEWS)
    tables = ", ".join(f"(SELECT string_agg({name}::VARCHAR) FROM {name})" for name in VIEWS)
    [dumps] = ask(store, f"SELECT {tables}").rows
    assert all(dumps)
    private = ["@example.org", *(record["task"] for record in records())]
    assert [value for value in private if value in "".join(dumps)] == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("DELETE FROM states", "one SELECT"),
        ("SELECT 1; SELECT 2", "one SELECT"),
        ("SET memory_limit = '8GB'", "one SELECT"),
        ("LOAD json", "one SELECT"),
        ("COPY states TO '{store}/copy.csv'", "one SELECT"),
        ("WITH gone AS (DELETE FROM states RETURNING *) FROM gone", "read-only"),
        ("FROM read_text('{store}/status.json')", "disabled"),
        ("FROM cases", "does not exist"),
        ("SELECT repeat('x', 2000000000)", "Out of Memory"),
        ("SELECT repeat('x', 20000000)", "larger than"),
    ],
)
def test_what_is_not_a_modest_read_is_refused(store, text, cause):
    with pytest.raises(TroddenError, match=cause):
        ask(store, text.format(store=store))


def test_an_endless_query_is_stopped_and_a_long_answer_is_cut(store):
    with pytest.raises(TroddenError, match="stopped after"):
        ask(store, "SELECT sum(hash(range)) FROM range(1000000000000000)", seconds=0.5)
    answer = ask(store, "FROM range(1000000000000000)")
    assert (len(answer.rows), answer.truncated) == (MOST_ROWS, True)


def test_it_waits_for_the_holder_of_the_lock_and_says_so(store):
    command = [*TRODDEN, "history", "--sql", "SELECT count(*) FROM traces", "--store", store, "--json"]
    with Store(store).lock(), connected(Store(store).history_file):
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        assert "Waiting for another process" in process.stderr.readline()
    assert json.loads(process.communicate()[0])["rows"] == [[len(records())]]
