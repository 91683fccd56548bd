"""A pass has a date on which it runs out, and a counter that each use raises."""

from datetime import date, timedelta
from shutil import copytree

import pytest

from shop import Episode, alone, learned, opening, tool
from trodden import Memory


class Passes:
    def __init__(self):
        self.passes = {}

    def tools(self):
        return [tool("get_pass", True, code="string"), tool("admit", False, code="string")]

    def snapshot(self):
        return {code: each for code, each in self.passes.items() if each["uses"] != 3}

    def call(self, name, arguments):
        code = arguments["code"]
        expires = date(2030, 6, 1) + timedelta(days=int(code[1:]))
        held = self.passes.setdefault(code, {"code": code, "expires": expires.isoformat(), "uses": 3})
        return dict(held) if name == "get_pass" else self.admit(held)

    def admit(self, held):
        held["uses"] += 1
        return "Admitted."


def request(number):
    return opening(f"Admit the holder of pass P{number:03}")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    records = []
    for number in range(80):
        episode = Episode(Passes(), request(number))
        for name in "get_pass", "admit":
            episode.call(name, code=f"P{number:03}")
        records.append(episode.record(str(number)))
    return learned(tmp_path_factory.mktemp("passes") / "store", records, Passes)


def test_a_date_that_always_lay_ahead_must_not_have_passed(store):
    memory = Memory.open(store)
    assert alone(memory, Passes(), request(90))[0].done
    decision, calls = alone(memory, Passes(), request(90), now="2030-12-01T09:00:00")
    assert [call.name for call in calls] == ["get_pass"]
    assert "expires" in decision.reason


def test_a_counter_that_does_not_move_fails_a_postcondition(store, tmp_path):
    idle = type("Idle", (Passes,), {"admit": lambda self, held: "Admitted."})
    decision, _ = alone(Memory.open(copytree(store, tmp_path / "copy")), idle(), request(90))
    assert "postcondition" in decision.reason
