import pytest

from library_traces import active, standings
from shop import CANCEL, Episode, Shop, alone, cancellations, learned, may_cancel, opening, receipts
from trodden import Memory
from trodden.policy import LAB
from trodden.procedures.model import ForEach, Invoke, flatten
from trodden.values import canonical


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return learned(tmp_path_factory.mktemp("shop") / "store", cancellations() + receipts())


def writer(store, tool):
    [found] = [each for each in active(store, "write") if tool in each.procedure.tools]
    return found


def tools_called(procedure):
    return [step.tool for step in flatten(procedure.steps) if isinstance(step, Invoke)]


def test_needless_and_failed_steps_are_dropped_and_guarding_reads_are_kept(store):
    called = tools_called(writer(store, "refund").procedure)
    assert sorted(called[:2]) == ["find_customer", "get_order"]
    assert called[2:] == ["refund", "cancel_order"]


def test_fresh_requests_are_finished_or_declined_by_the_rule_that_the_agent_kept(store):
    memory, shop = Memory.open(store), Shop()
    fresh, finished = list(shop.orders.values())[400:520], 0
    allowed = sum(map(may_cancel, fresh))
    for number, order in enumerate(fresh):
        before = dict(order)
        request = CANCEL[number % 2].format(email=shop.email_of(order), order=order["id"])
        decision, _ = alone(memory, shop, opening(request))
        cancelled = before | {"status": "cancelled", "refunded": before["total"]}
        assert order == (cancelled if decision.done else before)
        assert may_cancel(before) or not decision.done
        finished += decision.done
    assert finished >= 0.9 * allowed


def test_repetition_becomes_a_bounded_loop_with_text_built_from_parts(store):
    [loop] = [step for step in writer(store, "send_receipt").procedure.steps if isinstance(step, ForEach)]
    assert 3 <= loop.limit <= 10
    shop = Shop()
    customer = next(c for c in list(shop.customers.values())[200:] if len(c["orders"]) == 3)
    decision, _ = alone(
        Memory.open(store), shop, opening(f"Send {customer['email']} a receipt for every order")
    )
    assert decision.done
    assert shop.outbox == [
        {"order": o, "subject": f"Receipts for {customer['email']}"} for o in customer["orders"]
    ]


def test_no_procedure_holds_one_persons_values(store):
    text = canonical([each.procedure for each in standings(store)]).decode()
    shop = Shop()
    personal = [*shop.orders, *shop.customers, *(customer["email"] for customer in shop.customers.values())]
    assert not [value for value in personal if value in text]
    assert "customer request" in text


def test_it_is_built_from_few_tasks_which_do_not_count_for_it(store):
    standing = writer(store, "send_receipt")
    assert 5 <= len(standing.built_from) <= 15
    assert standing.tasks == 90 - len(standing.built_from)


def test_writers_need_successful_outcomes(tmp_path):
    unlabelled = [record | {"success": None} for record in receipts()]
    failed = [record | {"success": False} for record in cancellations(80)]
    store = learned(tmp_path / "store", unlabelled + failed)
    assert active(store, "read")
    assert [each for each in standings(store) if each.effect != "read"] == []


def test_a_value_that_nothing_explains_and_that_varies_is_not_made_a_constant(tmp_path):
    shop, records = Shop(), []
    for number, order in enumerate(list(shop.orders)[:90]):
        episode = Episode(shop, opening(f"Post a receipt for {order}"))
        episode.call("send_receipt", order_id=order, subject=f"secret{number * 7919}x")
        records.append(episode.record(order))
    assert standings(learned(tmp_path / "store", records)) == []


def test_a_list_in_the_request_may_have_any_length(tmp_path):
    shop, records = Shop(), []
    orders = iter(shop.orders)
    for number in range(80):
        wanted = [next(orders) for _ in range(2 + number % 2)]
        episode = Episode(shop, opening(f"Drop the orders {', '.join(wanted[:-1])} and {wanted[-1]}"))
        for order in wanted:
            episode.call("cancel_order", order_id=order, reason="duplicate")
        records.append(episode.record(wanted[0]))
    memory, wanted = Memory.open(learned(tmp_path / "store", records)), [next(orders) for _ in range(3)]
    decision, calls = alone(memory, shop, opening(f"Drop the orders {', '.join(wanted)}"))
    assert decision.done
    assert [call.arguments["order_id"] for call in calls] == wanted


def test_under_lab_one_task_builds_and_another_confirms(tmp_path):
    records = [record for record in receipts(12) if len(record["messages"]) > 8]
    assert not active(learned(tmp_path / "one", records[:1], policy=LAB), "write")
    assert active(learned(tmp_path / "two", records[:2], policy=LAB), "write")
    assert not active(learned(tmp_path / "default", records[:2]), "write")
