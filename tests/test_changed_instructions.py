"""The system prompt holds the business's rules, so a procedure assumes it."""

import shutil

import pytest

import shop
from shop import CANCEL, INSTRUCTIONS, Episode, Shop, alone, cancellations, learned, opening
from trodden import Memory
from trodden.store import Store

POLITE = INSTRUCTIONS + "\nBe polite."
STRICT = INSTRUCTIONS.replace("500", "200")


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return learned(tmp_path_factory.mktemp("shop") / "store", cancellations(200))


@pytest.fixture
def store(first, tmp_path):
    return shutil.copytree(first, tmp_path / "store")


def cancel(store, instructions, least=50, most=150):
    world = Shop()
    fresh = list(world.orders.values())[700:]
    order = next(o for o in fresh if o["status"] == "pending" and least < o["total"] < most)
    email = world.email_of(order)
    messages = opening(CANCEL[0].format(email=email, order=order["id"]), email, "2031-12-24", instructions)
    return alone(Memory.open(store), world, messages)


def under_the_strict_rule(monkeypatch, count):
    with monkeypatch.context() as patch:
        patch.setattr(shop, "MOST_REFUND", 200)
        return cancellations(count, first=200, instructions=STRICT)


def test_a_new_date_and_user_change_nothing(first):
    assert cancel(first, INSTRUCTIONS)[0].done


@pytest.mark.parametrize("instructions", [POLITE, STRICT, ""])
def test_a_changed_instruction_stops_every_call_at_once(first, instructions):
    decision, calls = cancel(first, instructions)
    assert not calls
    assert "instructions have changed" in decision.reason


def test_a_little_fresh_agreement_requalifies_it_and_both_editions_are_served(store):
    learned(store, cancellations(6, first=200, instructions=POLITE))
    assert not cancel(store, POLITE)[1]
    learned(store, cancellations(24, first=206, instructions=POLITE))
    assert cancel(store, POLITE)[0].done
    assert cancel(store, INSTRUCTIONS)[0].done
    assert not cancel(store, STRICT)[1]


def test_a_stricter_rule_bars_it_under_that_edition_alone(store, monkeypatch):
    learned(store, under_the_strict_rule(monkeypatch, 80))
    assert not cancel(store, STRICT, 300, 400)[0].done
    assert cancel(store, INSTRUCTIONS, 300, 400)[0].done


@pytest.mark.parametrize("together", [True, False])
def test_each_edition_gets_a_procedure_that_keeps_its_own_rule(store, tmp_path, monkeypatch, together):
    strict = under_the_strict_rule(monkeypatch, 450)
    store = learned(tmp_path / "both", strict + cancellations(200)) if together else learned(store, strict)
    assert cancel(store, STRICT)[0].done
    assert not any(call.name == "refund" for call in cancel(store, STRICT, 210, 400)[1])
    assert cancel(store, INSTRUCTIONS, 300, 400)[0].done


def test_where_users_values_stand_is_learned_and_the_procedure_holds_none_of_the_prompt(tmp_path):
    prompt = "Shop desk, {day}. Ticket opened by {email}.\nCancel only pending orders."
    store = learned(tmp_path / "store", cancellations(200, instructions=prompt))
    assert cancel(store, prompt)[0].done
    assert not cancel(store, prompt.replace("only pending", "no"))[1]
    assert "Ticket" not in repr(Store(store).authorities())


def test_look_ups_assume_nothing_of_instructions_that_never_repeat(tmp_path):
    def visit(number):
        email = f"buyer{number}@example.org"
        return opening(f"Hello, I am {email}", instructions=f"Recalled notes: {'la ' * number}")

    records = []
    for number in range(40):
        episode = Episode(Shop(), visit(number))
        episode.call("find_customer", email=f"buyer{number}@example.org")
        records.append(episode.record(str(number)))
    assert Memory.open(learned(tmp_path / "store", records)).next(visit(77)).calls
