"""`trodden revalidate` on a store whose world changes, and `Memory` in an outage."""

import json
import shutil
import time

import pytest

from library_traces import standings
from shop import CANCEL, Shop, alone, cancellations, learned, may_cancel, opening, receipts
from trodden import Memory, outages
from trodden.readers.tools import catalogue_of
from trodden.store import Store
from trodden_cli.learning import learn
from trodden_cli.main import main


class Wider(Shop):
    def get_order(self, order_id):
        return super().get_order(order_id) | {"region": "north"}


class Renamed(Shop):
    def get_order(self, order_id):
        return {key.replace("total", "sum"): value for key, value in super().get_order(order_id).items()}


class Idle(Shop):
    def cancel_order(self, order_id, reason):
        return "Order cancelled."


class Otherwise(Shop):
    def send_receipt(self, order_id, subject):
        self.orders[order_id]["mailed"] = True
        return "Receipt sent."


class Empty(Shop):
    def get_order(self, order_id):
        return "Error: no such order"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return learned(tmp_path_factory.mktemp("shop") / "store", cancellations() + receipts())


@pytest.fixture
def store(original, tmp_path):
    return shutil.copytree(original, tmp_path / "store")


def users(store, tool):
    return [each for each in standings(store) if tool in each.procedure.tools and each.procedure.writes]


def revalidate(store, *arguments):
    assert main(["revalidate", "--store", str(store), *map(str, arguments)]) == 0
    return users(store, "refund")[0]


def tools_with(store, edit):
    tools = Shop().tools()
    edit(next(tool for tool in tools if tool["name"] == "refund"))
    file = store.parent / "tools.json"
    file.write_text(json.dumps(tools))
    return file


def add_optional(tool):
    tool["description"] = "Pays money back."
    tool["inputSchema"]["properties"]["memo"] = {"type": "string"}


def add_required(tool):
    add_optional(tool)
    tool["inputSchema"]["required"].append("memo")


def retype(tool):
    tool["inputSchema"]["properties"]["amount"] = {"type": "integer", "description": "in cents"}


@pytest.mark.parametrize(
    ("edit", "states"),
    [(add_optional, ["active"]), (add_required, ["active", "suspended"]), (retype, ["active", "suspended"])],
)
def test_a_changed_schema_touches_only_its_users_and_stops_them_only_if_it_breaks(store, edit, states):
    [before], others = users(store, "refund"), users(store, "send_receipt")
    revalidate(store, "--tools", tools_with(store, edit))
    [entry] = [entry for entry in Store(store).entries() if entry.standing.id == before.id]
    assert (entry.standing.state, entry.standing.right) == (states[-1], before.right)
    assert entry.validated == max(each.validated for each in Store(store).entries())
    assert users(store, "send_receipt") == others
    if states == ["active"]:
        assert [change.state for change in entry.changes[-2:]] == ["suspended", "active"]
        assert len(users(store, "refund")) == 1
    else:
        assert "refund has changed" in entry.standing.reason


def test_a_breaking_change_lets_a_successor_be_learned(store):
    tools = json.loads(tools_with(store, retype).read_text())
    learn(store, catalogue=catalogue_of(tools), sandbox=Shop)
    assert sorted(each.state for each in users(store, "refund")) == ["active", "suspended"]


@pytest.mark.parametrize(
    ("world", "reason"),
    [
        ("Wider", ""),
        ("Renamed", "results of get_order"),
        ("Idle", "in the sandbox"),
        ("Empty", "reproduced none"),
    ],
)
def test_a_sandbox_that_behaves_otherwise_is_no_pass_until_it_is_mended(store, world, reason):
    [before] = users(store, "refund")
    after = revalidate(store, "--sandbox", f"{__file__}:{world}", before.id)
    assert after.state == ("suspended" if reason else "active")
    assert reason in after.reason
    if world == "Idle":
        assert revalidate(store, before.id).state == "suspended"
        mended = revalidate(store, "--sandbox", "shop:Shop")
        assert (mended.state, mended.right) == ("active", before.right)


def test_a_write_with_another_effect_is_caught_though_every_answer_is_the_same(store):
    assert revalidate(store, "--sandbox", f"{__file__}:Otherwise").state == "active"
    assert "no longer have the effect" in users(store, "send_receipt")[0].reason


def test_learn_revalidates_what_has_grown_old(store):
    [before], later = users(store, "refund"), time.time() + 8 * 86_400
    learn(store, sandbox=Idle, now=later)
    assert (before.state, users(store, "refund")[0].state) == ("active", "suspended")


def test_an_operators_quarantine_ends_by_name_and_on_new_traces_alone(store):
    [writer] = users(store, "refund")
    main(["quarantine", writer.id, "--store", str(store), "--reason", "odd"])
    assert revalidate(store).lacks.startswith("an operator's")
    assert revalidate(store, writer.id).lacks == "fresh evidence"
    learned(store, [record | {"id": f"again-{n}"} for n, record in enumerate(cancellations())])
    assert {each.state for each in users(store, "refund")} == {"quarantined"}
    learned(store, [record | {"timestamp": "2999-01-01"} for record in cancellations(130, first=200)])
    assert "active" in {each.state for each in users(store, "refund")}


@pytest.mark.parametrize("pause", [outages.PAUSE_SECONDS, 0.0])
def test_memory_stands_back_from_an_outage_and_returns_by_itself(store, monkeypatch, pause):
    monkeypatch.setattr(outages, "PAUSE_SECONDS", pause)
    memory, shop = Memory.open(store), Shop()
    orders = (order for order in list(shop.orders.values())[300:] if may_cancel(order))

    def serve(fault=None):
        order = next(orders)
        request = CANCEL[0].format(email=shop.email_of(order), order=order["id"])
        return alone(memory, shop, opening(request, shop.email_of(order)), fault=fault)[0]

    down = [serve(lambda name: "503 Service Unavailable" if name == "refund" else None) for _ in range(20)]
    assert (sum("stands back" in decision.reason for decision in down) >= 10) == bool(pause)
    assert all([serve().done for _ in range(12)][outages.MOST_TURNED_AWAY :])
    learn(store)
    assert users(store, "refund")[0].state == "active"
