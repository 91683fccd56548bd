from itertools import count
from uuid import uuid4

import pytest

from help_desk import AGENT, CATALOGUE, CLOSE, HelpDesk, episode, writer
from trodden.errors import TroddenError
from trodden.events import ReplayRequested
from trodden.trace import ISSUED_PREFIX, Call
from trodden_jobs.replay import Replayer
from trodden_jobs.sandbox import load_sandbox

CLOSING = ("close_ticket", {})
HELLO, BYE = ("add_note", {"text": "hello there"}), ("add_note", {"text": "good bye"})


def replay(procedure, *cases, world=HelpDesk):
    reads = tuple(CATALOGUE.reads)
    request = ReplayRequested(id="r", agent=AGENT, at=0.0, procedure=procedure, reads=reads, cases=cases)
    answer = Replayer(world)(request)
    assert answer.answers == request.id
    return answer.observations


def verdicts(procedure, *cases, world=HelpDesk):
    seen = replay(procedure, *cases, world=world)
    return [each.verdict if each.sandboxed else f"{each.verdict} as recorded" for each in seen]


def raising(method, error):
    def fail(self, *arguments, **named):
        raise error

    return type("Faulty", (HelpDesk,), {method: fail})


@pytest.mark.parametrize(
    ("procedure", "case", "verdict"),
    [
        (CLOSE, episode(1, ("set_status", {"status": "closed"})), "right"),
        (writer(HELLO, BYE), episode(1, BYE, HELLO), "right"),
        (CLOSE, episode(1, CLOSING, HELLO), "wrong"),
        (writer(HELLO, BYE), episode(1, HELLO), "wrong"),
        (CLOSE, episode(1), "wrong"),
        (CLOSE, episode(1, CLOSING, success=False), "wrong"),
        (CLOSE, episode(1, HELLO, success=False), "nothing"),
        (writer(("set_status", {"status": "open"})), episode(1, success=False), "nothing as recorded"),
        (CLOSE, episode(0, CLOSING), "nothing"),
        (CLOSE, episode(1, CLOSING, call_id=f"{ISSUED_PREFIX}1"), "nothing"),
    ],
    ids=[
        "another route",
        "another order",
        "too little",
        "too much",
        "the agent declined",
        "repeats a failure",
        "differs from a failure",
        "changes as little as a failure",
        "abstains",
        "agrees with itself",
    ],
)
def test_a_writer_is_judged_by_its_change_of_state(procedure, case, verdict):
    assert verdicts(procedure, case) == [verdict]


def test_a_successful_sibling_has_the_run_that_excuses_a_failed_one():
    failed, succeeded = replay(CLOSE, episode(1, CLOSING, success=False), episode(1, CLOSING, attempt=1))
    assert (failed.verdict, succeeded.verdict) == ("wrong", "right")
    assert (failed.task, failed.run) == (succeeded.task, succeeded.run)


@pytest.mark.parametrize("period", [1, 2, 3, 5])
def test_random_ids_and_stamps_are_ignored_however_seldom_the_clock_moves(period):
    clock = count()

    class Stamping(HelpDesk):
        def add_note(self, number, text):
            self.notes.append(
                {"id": str(uuid4()), "at": next(clock) // period, "ticket": number, "text": text}
            )
            return {"ok": True}

    cases = [episode(number, HELLO) for number in range(1, 9)]
    assert set(verdicts(writer(HELLO), *cases, world=Stamping)) == {"right"}
    assert set(verdicts(writer(BYE), *cases, world=Stamping)) == {"wrong"}


@pytest.mark.parametrize(
    ("error", "first", "verdict"),
    [
        (TimeoutError(), HELLO, "nothing"),
        (TimeoutError(), BYE, "wrong"),
        (ValueError("locked"), HELLO, "wrong"),
    ],
)
def test_stopping_after_a_write_is_excused_only_by_an_outage_on_the_right_path(error, first, verdict):
    case = episode(1, HELLO, ("set_status", {"status": "closed"}))
    assert verdicts(writer(first, CLOSING), case, world=raising("close_ticket", error)) == [verdict]


@pytest.mark.parametrize("method", ["__init__", "prepare", "snapshot", "get_ticket", "set_status"])
def test_a_sandbox_that_raises_confirms_nothing(method):
    [seen] = replay(CLOSE, episode(1, CLOSING), world=raising(method, RuntimeError()))
    assert not seen.sandboxed or seen.verdict == "nothing"


def test_a_sandbox_that_cannot_judge_does_not_hide_what_the_recording_shows():
    class Blind(HelpDesk):
        def snapshot(self):
            return {}

    for world in Blind, raising("prepare", RuntimeError()):
        assert verdicts(CLOSE, episode(1, CLOSING), episode(2), world=world) == [
            "nothing as recorded",
            "wrong as recorded",
        ]


def test_a_case_from_another_world_counts_only_if_the_sandbox_can_prepare_it():
    class Elsewhere(HelpDesk):
        def __init__(self):
            super().__init__()
            self.tickets[1]["team"] = "mobile"

    class Preparing(HelpDesk):
        def prepare(self, trace):
            assert trace["messages"][0]["role"] == "user"
            if trace["id"] == "1-1":
                self.tickets[1]["team"] = "mobile"

    cases = episode(1, CLOSING), episode(1, CLOSING, world=Elsewhere, attempt=1)
    assert verdicts(CLOSE, *cases) == ["right", "nothing as recorded"]
    assert verdicts(CLOSE, *cases, world=Preparing) == ["right", "right"]


def test_added_fields_and_request_ids_do_not_make_a_case_unreproducible():
    class Chatty(HelpDesk):
        def get_ticket(self, number):
            return self.tickets[number] | {"request": str(uuid4())}

    cases = episode(1, CLOSING), episode(2, CLOSING, world=Chatty)
    assert verdicts(CLOSE, *cases, world=Chatty) == ["right", "right"]


def test_a_request_counter_does_not_make_a_case_unreproducible():
    def counting_from(first):
        class Counting(HelpDesk):
            def get_ticket(self, number):
                return self.tickets[number] | {"meta": {"requestId": first, "region": "north"}}

        return Counting

    assert verdicts(CLOSE, episode(1, CLOSING, world=counting_from(881)), world=counting_from(1)) == ["right"]


def test_a_write_that_was_retried_after_an_outage_is_made_once():
    case = episode(1, HELLO)
    calls = case.trace.transcript.calls
    calls.insert(1, Call("lost", "add_note", calls[1].arguments, 1, "Error: 503 Service Unavailable"))
    assert verdicts(writer(HELLO), case) == ["right"]


def test_traces_of_one_request_share_their_runs():
    worlds = []

    def counting():
        worlds.append(HelpDesk())
        return worlds[-1]

    cases = [episode(1, CLOSING, attempt=attempt) for attempt in range(20)]
    assert set(verdicts(CLOSE, *cases, world=counting)) == {"right"}
    assert len(worlds) == 3


def test_a_sandbox_is_loaded_from_a_file_or_a_module(tmp_path):
    path = tmp_path / "calendar.py"
    path.write_text("import calendar\nfrom help_desk import HelpDesk\nassert calendar.isleap(2000)\n")
    assert load_sandbox(f"{path}:HelpDesk") is load_sandbox("help_desk:HelpDesk") is HelpDesk


@pytest.mark.parametrize(
    ("source", "spec", "message"),
    [
        ("", "{path}", "file.py:Name or module:Name"),
        ("", "{path}x.py:World", "there is no file"),
        ("", "absent_module:World", "No module named"),
        ("1 / 0", "{path}:World", "ZeroDivisionError"),
        ("", "{path}:World", "no class or function called World"),
        ("def World(size): ...", "{path}:World", "should make a fresh world"),
        ("class World:\n def call(self): ...", "{path}:World", "needs a method snapshot"),
        ("class World:\n call = print\n snapshot = object", "{path}:World", "should give JSON data"),
    ],
)
def test_a_sandbox_that_cannot_be_used_says_why(tmp_path, source, spec, message):
    path = tmp_path / "world.py"
    path.write_text(source)
    with pytest.raises(TroddenError, match=message):
        load_sandbox(spec.format(path=path))
