"""The history, and the joining of traces with their outcomes."""

import uuid

import duckdb
import pytest

from trodden.errors import TroddenError
from trodden.events import CaseFiled, Configured, OutcomeRecorded, Terms, Topic, TraceArrived
from trodden.evidence import Case
from trodden.policy import DEFAULT
from trodden.readers.chat import trace_of
from trodden.trace import Call
from trodden_services.historian.history import open_history
from trodden_services.historian.joiner import join, recorded


def arrival(*said, at=100.0, id="one", **fields):
    messages = [{"role": "user", "content": text} for text in said or ["hello"]]
    trace = trace_of({"id": id, "messages": messages, **fields})
    return TraceArrived(id=uuid.uuid4().hex, agent=trace.agent, at=at, trace=trace)


def record(id="one"):
    return recorded(Case(arrival(id=id).trace, 100.0), 100.0)


def outcome(success, at=200.0, agent="default"):
    return OutcomeRecorded(id=uuid.uuid4().hex, agent=agent, at=at, trace="one", success=success)


def settings(number):
    return Configured(id=f"settings-{number}", agent="default", at=number, terms=Terms())


@pytest.fixture
def file(tmp_path):
    return tmp_path / "history.duckdb"


@pytest.fixture(params=["together", "one at a time"])
def admit(request, file):
    """The cases that arrivals lead to, whether they share a batch or each meets only what is on disk."""

    def admit(*arrivals):
        cases = []
        for batch in [arrivals] if request.param == "together" else [[each] for each in arrivals]:
            with open_history(file) as history:
                cases += [event.case for event in history.append(join(history, batch))]
        return cases

    return admit


def outcomes(cases):
    return [(case.revision, case.trace.success) for case in cases]


def test_the_same_trace_twice_is_recorded_once(admit):
    assert len(admit(arrival(), arrival(at=500.0))) == 1


def test_a_late_outcome_makes_the_next_revision_and_keeps_the_time_of_arrival(admit):
    cases = admit(arrival(), outcome(True), outcome(True), outcome(False))
    assert outcomes(cases) == [(0, None), (1, True), (2, False)]
    assert {case.arrived for case in cases} == {100.0}


def test_an_outcome_may_come_before_its_trace(admit):
    assert outcomes(admit(outcome(False), arrival())) == [(0, False)]


def test_an_outcome_delivered_again_does_not_undo_its_correction(admit):
    first = outcome(True)
    assert outcomes(admit(arrival(), first, outcome(False), first))[-1] == (2, False)


def test_importing_again_with_another_outcome_corrects_it_once(admit):
    good, bad = arrival(success=True), arrival(success=False)
    assert outcomes(admit(good, bad, good, bad, arrival())) == [(0, True), (1, False)]


def test_ids_are_per_agent(admit):
    cases = admit(arrival(agent="a"), arrival(agent="b"), outcome(True, agent="b"))
    assert [(case.trace.agent, case.trace.success) for case in cases] == [
        ("a", None),
        ("b", None),
        ("b", True),
    ]


def test_a_longer_conversation_is_a_revision_and_a_shorter_one_is_nothing(admit):
    cases = admit(arrival("a", "b"), arrival("a", "b", "c", at=300.0), arrival("a"))
    seen = [(case.trace.id, case.revision, case.arrived, len(case.trace.transcript.said)) for case in cases]
    assert seen == [("one", 0, 100.0, 2), ("one", 1, 100.0, 3)]


def test_the_outcome_inside_a_shorter_recording_does_not_vouch_for_a_longer_one(admit):
    assert outcomes(admit(arrival("a", success=True), arrival("a", "b"))) == [(0, True), (1, None)]


def test_a_reported_outcome_outlasts_a_longer_recording(admit):
    assert outcomes(admit(outcome(False), arrival("a"), arrival("a", "b"))) == [(0, False), (1, False)]


def test_going_on_does_not_undo_a_failure(admit):
    assert outcomes(admit(arrival("a", success=False), arrival("a", "b"))) == [(0, False), (1, False)]


def test_a_success_does_not_cover_calls_that_were_recorded_after_it(admit):
    called = arrival("a")
    called.trace.transcript.calls.append(Call("1", "refund", {}, text="done"))
    assert outcomes(admit(arrival("a"), outcome(True), called)) == [(0, None), (1, True), (2, None)]


def test_reusing_an_id_does_not_shield_a_success_from_its_correction(admit):
    cases = admit(arrival("a", success=True), arrival("b"), outcome(False))
    assert [case.trace.success for case in cases if case.trace.id == "one"] == [True, None]


def test_an_id_reused_for_other_content_loses_neither_trace(admit):
    first, second, judged = admit(arrival("a"), arrival("b"), arrival("a"), arrival("b"), outcome(True))
    assert first.trace.id != second.trace.id
    assert (judged.trace.id, judged.trace.success) == (second.trace.id, True)


def test_content_expires_and_the_same_trace_still_adds_nothing(admit, file):
    admit(arrival("my address"), arrival("later", id="two", at=5000.0))
    with open_history(file) as history:
        history.append([settings(1)])
        history.expire(DEFAULT.retention_seconds + 1000.0)
        assert [event.key for event in history.read(list(Topic))] == ["two", "default"]
    assert admit(arrival("my address", at=DEFAULT.retention_seconds + 2000.0), outcome(True)) == []


def test_a_case_is_stored_once_however_many_events_carry_it(file):
    trace = record()
    filed = [CaseFiled(id=shape, agent="default", at=1.0, case=trace.case, shape=shape) for shape in "xy"]
    with open_history(file) as history:
        history.append([trace, filed[0]])
        history.append([filed[1]])
        assert list(history.read([Topic.TRACES, Topic.CASES])) == [trace, *filed]
    with duckdb.connect(file) as connection:
        assert connection.execute("SELECT count(*) FROM cases").fetchall() == [(1,)]


def test_events_are_read_back_in_order_across_pages_and_tables(file):
    events = [settings(n) if n % 700 == 0 else record(str(n)) for n in range(2500)]
    with open_history(file) as history:
        assert history.append(events + events[:10]) == events
    with open_history(file) as history:
        assert history.append(events[::100]) == []
        assert list(history.read([Topic.TRACES, Topic.SETTINGS])) == events
        assert list(history.read([Topic.SETTINGS], after=1)) == events[700::700]


def test_a_run_that_fails_leaves_nothing(file):
    with pytest.raises(KeyboardInterrupt), open_history(file) as history:
        history.append([settings(1)])
        raise KeyboardInterrupt
    with open_history(file) as history:
        assert list(history.read(list(Topic))) == []


def test_a_damaged_file_is_named(file):
    file.write_bytes(b"not a database" * 1000)
    with pytest.raises(TroddenError, match=r"history\.duckdb cannot be used"), open_history(file):
        pass
