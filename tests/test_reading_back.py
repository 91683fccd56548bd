from copy import deepcopy
from shutil import copytree
from types import SimpleNamespace

import pytest

from help_desk import HelpDesk, configured, episode, filed, tell
from library_traces import standings
from shop import CANCEL, Episode, Shop, alone, cancellations, learned, may_cancel, opening, tool
from trodden import Memory
from trodden.events import ProbeRequested, Proposed, Tick
from trodden.procedures.read_backs import read_backs
from trodden.procedures.render import describe
from trodden.readers.chat import transcript_of
from trodden.readers.tools import catalogue_of
from trodden.recall import DONE, Grant, Library
from trodden_jobs.replay import Replayer
from trodden_services.proposer.decider import Proposer


@pytest.fixture(scope="module")
def cancelling(tmp_path_factory):
    return learned(tmp_path_factory.mktemp("shop") / "store", cancellations(120))


def cancel(store, tmp_path, shop, fault=None):
    """On a copy of the store, since a failed postcondition quarantines."""
    memory = Memory.open(copytree(store, tmp_path / "copy"))
    order = next(o for o in list(shop.orders.values())[400:] if may_cancel(o) and 50 < o["total"] < 400)
    request = opening(CANCEL[0].format(email=shop.email_of(order), order=order["id"]), shop.email_of(order))
    decision, _ = alone(memory, shop, list(request), fault=fault)
    return decision, alone(memory, Shop(), list(request))[0].done


def test_there_is_one_version_and_recordings_without_the_read_back_count_for_it(cancelling):
    [writer] = [each for each in standings(cancelling) if each.effect == "write"]
    assert writer.state == "active" and writer.right >= 59
    assert read_backs(writer.procedure) == {"get_order_after"}


@pytest.mark.parametrize("idle", ["refund", "cancel_order"])
def test_a_write_that_answers_well_and_does_nothing_fails_a_postcondition(cancelling, tmp_path, idle):
    lying = type("Lying", (Shop,), {idle: lambda self, **given: getattr(Shop(), idle)(**given)})
    decision, still_serves = cancel(cancelling, tmp_path, lying())
    assert not decision.done and "postcondition" in decision.reason
    assert f"took effect before sending it again: {idle}" in decision.note and DONE not in decision.note
    assert not still_serves


def test_an_unrelated_change_meanwhile_is_harmless(cancelling, tmp_path):
    class Busy(Shop):
        def cancel_order(self, order_id, reason):
            self.orders[order_id] |= {"gift": True, "courier": "changed"}
            return super().cancel_order(order_id, reason)

    assert cancel(cancelling, tmp_path, Busy())[0].done


@pytest.mark.parametrize(
    "answer",
    ["Error: 504 timed out", "Error: 404", "Access denied.", {"id": "x"}, {"status": "sent", "refunded": 1}],
)
def test_a_read_back_that_settles_nothing_is_not_done_and_blames_nobody(cancelling, tmp_path, answer):
    called = []

    def fault(name):
        called.append(name)
        return answer if name == "get_order" and "refund" in called else None

    decision, still_serves = cancel(cancelling, tmp_path, Shop(), fault)
    assert not decision.done and "refund(" in decision.note and "Not done" not in decision.note
    assert still_serves


def test_a_second_look_after_an_outage_blames_nobody(cancelling, tmp_path):
    memory, shop = Memory.open(copytree(cancelling, tmp_path / "copy")), Shop()
    order = next(o for o in list(shop.orders.values())[400:] if may_cancel(o) and 50 < o["total"] < 400)
    messages = opening(CANCEL[0].format(email=shop.email_of(order), order=order["id"]), shop.email_of(order))
    faults = {"refund": {"order_id": order["id"], "amount": order["total"], "state": "paid"}}
    alone(memory, shop, messages, fault=(faults | {"cancel_order": "Error: 503"}).get)
    Episode(shop, messages).call("get_order", order_id=order["id"])
    decision, calls = alone(memory, shop, messages)
    assert not calls and not decision.broken and "not known whether cancel_order" in decision.reason


class Rooms:
    """With `idle`, its writes answer as ever and change nothing."""

    def __init__(self, idle=False):
        self.idle = idle
        self.rooms = {f"R-{n}": {"room": f"R-{n}", "chairs": n % 7, "state": "dirty"} for n in range(10, 60)}
        self.bookings = {f"B-{n}": {"id": f"B-{n}", "room": f"R-{n}"} for n in range(10, 60)}

    def tools(self):
        return [
            tool("get_room", True, room="string"),
            tool("get_booking", True, booking="string"),
            tool("list_bookings", True, room="string"),
            tool("clean", False, room="string"),
            tool("add_chairs", False, room="string", count="number"),
            tool("book", False, room="string"),
            tool("drop", False, True, booking="string"),
        ]

    def snapshot(self):
        return {"rooms": self.rooms, "bookings": self.bookings}

    def call(self, name, arguments):
        world = Rooms() if self.idle and not name.startswith(("get", "list")) else self
        return deepcopy(getattr(world, name)(**arguments))

    def get_room(self, room):
        return self.rooms[room]

    def get_booking(self, booking):
        return self.bookings.get(booking, "Error: booking not found")

    def list_bookings(self, room):
        return [each for each in self.bookings.values() if each["room"] == room] or "No bookings found."

    def clean(self, room):
        self.rooms[room]["state"] = "clean"
        return self.rooms[room]

    def add_chairs(self, room, count):
        self.rooms[room]["chairs"] += count
        return "Added."

    def book(self, room):
        self.bookings[f"N{room}"] = {"id": f"N{room}", "room": room}
        return {"id": f"N{room}"}

    def drop(self, booking):
        del self.bookings[booking]
        return "Dropped."


def serving(writer):
    """As a memory would, had it earned its authority."""
    library = Library([Grant(writer.procedure, (0,))], {"get_room", "get_booking", "list_bookings"})
    return SimpleNamespace(next=lambda messages, **given: library.decide(transcript_of(messages)))


def clean(agent, n):
    agent.call("get_room", room=f"R-{n}")
    agent.call("clean", room=f"R-{n}")


def add_chairs(agent, n):
    agent.call("get_room", room=f"R-{n}")
    agent.call("add_chairs", room=f"R-{n}", count=n - 5)


def add_chairs_and_look(agent, n):
    add_chairs(agent, n)
    agent.call("get_room", room=f"R-{n}")


def book(agent, n):
    agent.call("book", room=f"R-{n}")


def drop(agent, n):
    agent.call("drop", booking=f"B-{n}")


def clear(agent, n):
    agent.call("drop", booking=agent.call("list_bookings", room=f"R-{n}")[0]["id"])


@pytest.mark.parametrize(
    ("request_text", "work", "sandbox"),
    [
        ("Clean room R-{n}", clean, Rooms),
        ("Add {count} chairs to R-{n}", add_chairs, Rooms),
        ("Book room R-{n}", book, Rooms),
        ("Drop booking B-{n}", drop, Rooms),
        ("Drop the booking of room R-{n}", clear, Rooms),
        ("Clean room R-{n}", clean, None),
        ("Add {count} chairs to R-{n}", add_chairs_and_look, None),
    ],
    ids=["a status", "growth", "a new item", "gone", "off a list", "from an echo", "from a second look"],
)
def test_each_kind_of_effect_is_read_back(tmp_path, request_text, work, sandbox):
    browsing = Episode(Rooms(), opening("What is booking B-10?"))
    browsing.call("get_booking", booking="B-10")
    records = [browsing.record("browsing")]
    for n in set(range(10, 30)) - {20}:
        agent = Episode(Rooms(), opening(request_text.format(n=n, count=n - 5)))
        work(agent, n)
        records.append(agent.record(str(n)))
    store = learned(tmp_path / "store", records, sandbox, catalogue=catalogue_of(Rooms().tools()))
    [writer] = [each for each in standings(store) if each.effect != "read"]
    assert writer.state == "shadow" and writer.right and writer.hard_cases
    assert "R-1" not in describe(writer.procedure)
    memory, request = serving(writer), request_text.format(n=20, count=15)
    assert alone(memory, Rooms(), opening(request))[0].done
    assert alone(memory, Rooms(idle=True), opening(request))[0].broken


def test_a_loop_reads_back_each_round_and_an_outage_there_leaves_a_true_note(tmp_path):
    class Crowded(Rooms):
        def __init__(self):
            super().__init__()
            self.bookings = {f"B-{n}": {"id": f"B-{n}", "room": f"R-{n % 30}"} for n in range(100, 175)}

    records = []
    for n in range(11, 30):
        agent = Episode(Crowded(), opening(f"Drop all bookings of R-{n}"))
        for booking in agent.call("list_bookings", room=f"R-{n}"):
            agent.call("drop", booking=booking["id"])
        records.append(agent.record(str(n)))
    store = learned(tmp_path / "store", records, Crowded)
    [writer] = [each for each in standings(store) if each.effect != "read"]
    answers = iter([None, None, "Error: 503"])
    decision, calls = alone(
        serving(writer), Crowded(), opening("Drop all bookings of R-10"), fault=lambda name: next(answers)
    )
    assert writer.state == "shadow" and not decision.broken
    assert [call.name for call in calls] == ["list_bookings", "drop", "list_bookings"]
    assert [line.partition(":")[0] for line in decision.note.splitlines()] == [DONE, "Not done", "Not done"]


def test_a_draft_that_waits_for_its_probe_is_not_drafted_again_until_patience_ends():
    def tick(at):
        said = tell(proposer, Tick(id=str(at), agent="default", at=at))
        assert not any(isinstance(event, Proposed) and event.procedure.writes for event in said)
        return [event for event in said if isinstance(event, ProbeRequested)]

    proposer, cases = Proposer(), [filed(episode(n, ("close_ticket", {}))) for n in range(1, 30)]
    tell(proposer, configured(sandbox=True), *cases[:20])
    [first] = tick(2.0)
    tell(proposer, *cases[20:])
    assert not tick(3.0)
    assert tick(4000.0)
    answer = Replayer(HelpDesk)(first)
    [proposal] = tell(proposer, answer, answer)
    assert read_backs(proposal.procedure)
