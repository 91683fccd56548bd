from random import Random

import pytest

from library_traces import active, standings
from shop import CANCEL, Episode, Shop, alone, cancellations, learned, may_cancel, opening, receipts, tool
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
    assert called[2:] == ["refund", "cancel_order", "get_order"]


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


class Depot:
    """Answers in sentences, and lets stock go below zero."""

    def __init__(self):
        self.moves = []

    def tools(self):
        return [
            tool("stock", True, part="string", site="string"),
            tool("reserve", False, part="string", site="string", units="integer"),
            tool("dispatch", False, ticket="string"),
        ]

    def snapshot(self):
        return self.moves

    def call(self, name, arguments):
        if name == "stock":
            return f"{arguments['site']} holds {int(arguments['part'][2:]) % 97} units."
        self.moves.append([name, arguments])
        return f"Reserved as T-{int(arguments['part'][2:]) * 7}." if name == "reserve" else "Dispatched."


def test_values_in_sentences_feed_later_calls_and_guards(tmp_path):
    random, records = Random(2), []
    for number in range(130):
        part, site, units = (
            f"P-{1000 + number * 13}",
            random.choice(["North", "South"]),
            random.randint(2, 40),
        )
        episode = Episode(Depot(), opening(f"Ship {units} of {part} from {site}"))
        if int(episode.call("stock", part=part, site=site).split()[2]) >= units:
            ticket = episode.call("reserve", part=part, site=site, units=units).split()[-1].rstrip(".")
            episode.call("dispatch", ticket=ticket)
        records.append(episode.record(part))
    memory = Memory.open(learned(tmp_path / "store", records, Depot))
    decision, calls = alone(memory, Depot(), opening("Ship 30 of P-9750 from North"))
    assert (decision.done, calls[-1].arguments) == (True, {"ticket": "T-68250"})
    for request in "Ship 30 of P-9729 from North", "Ship 2.5 of P-9750 from North":
        depot = Depot()
        assert not alone(memory, depot, opening(request))[0].done
        assert depot.moves == []


def test_a_range_that_explains_refusals_has_no_margin(store):
    memory, shop = Memory.open(store), Shop()
    order = next(order for order in shop.orders.values() if may_cancel(order))
    order["total"] = 501
    decision, _ = alone(
        memory, shop, opening(CANCEL[0].format(email=shop.email_of(order), order=order["id"]))
    )
    assert "total" in decision.reason
    assert order["status"] == "pending"


def sending(count, request, subject="Your receipt"):
    shop = Shop()
    for order in list(shop.orders)[:count]:
        episode = Episode(shop, opening(request.format(order)))
        episode.call("send_receipt", order_id=order, subject=subject)
        yield order, episode


def test_a_write_that_the_user_had_to_correct_is_not_learned(tmp_path):
    records = []
    for order, episode in sending(80, "Deal with {}"):
        episode.messages += [
            {"role": "assistant", "content": "Sent."},
            {"role": "user", "content": "No, cancel it!"},
        ]
        episode.call("cancel_order", order_id=order, reason="duplicate")
        records.append(episode.record(order))
    assert standings(learned(tmp_path / "store", records)) == []


def test_the_speakers_own_address_is_no_constant_however_many_tasks_share_it(tmp_path):
    episodes = sending(80, "Mail the receipt of {} to me", "boss@example.org")
    assert (
        standings(learned(tmp_path / "store", [episode.record(order) for order, episode in episodes])) == []
    )


def test_a_caller_needs_the_scopes_of_some_role_that_was_seen(tmp_path):
    episodes = enumerate(sending(80, "Post the receipt of {}"))
    records = [e.record(order, scopes=["mail"] if n % 9 else ["admin"]) for n, (order, e) in episodes]
    memory = Memory.open(learned(tmp_path / "store", records))
    allowed = [
        bool(memory.next(opening("Post the receipt of A-1"), scopes=scopes).calls)
        for scopes in (["mail", "other"], ["admin"], ["other"], [], None)
    ]
    assert allowed == [True, True, False, False, False]
