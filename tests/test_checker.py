import msgspec
import pytest

from refunds import CANCEL, CANCELLED, CATALOGUE, PAID, PENDING, READ, REFUND, STEPS, procedure
from trodden.catalogue import Catalogue
from trodden.procedures.checker import check
from trodden.procedures.expressions import Const, Ref, apply
from trodden.procedures.model import AfterResult, Branch, ForEach, Invoke, Permit, Procedure, Require, Slot

TOOLS = procedure().tools


def reading(value):
    return Invoke("found", "get_order", {"order_id": value})


def looping(limit, *steps):
    return ForEach(f"each_{limit}", Const(["A-1"]), limit, steps)


def test_a_sound_procedure_has_no_problem():
    assert check(procedure(), CATALOGUE) == []


@pytest.mark.parametrize(
    ("faulty", "problem"),
    [
        (procedure((Invoke("x", "teleport", {}),), tools={}), "teleport is not in the catalogue"),
        (procedure((reading(Const(5)),)), "takes string as order_id, not number"),
        (procedure((reading(apply("lower", Const(5))),)), "must be string, not number"),
        (procedure((reading(apply("eval", Const("1"))),)), "no function eval"),
        (procedure((Invoke("x", "get_order", {}),)), "needs the argument order_id"),
        (procedure((Invoke("x", "get_weather", {"city": Const("a")}),)), "no argument called city"),
        (procedure((PENDING, READ)), "found is used before it is defined"),
        (procedure((Branch(Const(True), (READ,)), PENDING)), "found is used before it is defined"),
        (procedure((READ, READ)), "found is defined twice"),
        (procedure((READ, Require(Const("yes")))), "must be boolean"),
        (procedure((looping(0, READ),)), "not bounded"),
        (procedure((looping(100, looping(99, READ)),)), "not bounded"),
        (procedure(tools={"get_order": TOOLS["get_order"]}), "does not declare the write effect of refund"),
        (procedure(tools=TOOLS | {"refund": Permit("read", "")}), "does not declare the write effect"),
        (procedure((READ, REFUND, PAID, CANCEL)), "cancel_order has no postcondition"),
        (procedure((READ, REFUND, CANCEL, Require(CANCELLED.condition))), "refund has no postcondition"),
        (procedure(triggers=(AfterResult("get_order"),)), "only by a whole request"),
        (procedure(parts=("Cancel it",)), "does not bind the input order"),
        (procedure(parts=("Cancel ", Slot("order", "code", ("(a+)+",)))), "unbounded"),
        (procedure((Require(apply("not", Const(False))),)), "calls no tool"),
    ],
)
def test_it_rejects(faulty, problem):
    assert problem in "; ".join(check(faulty, CATALOGUE))


def test_a_changed_schema_is_a_problem_and_a_new_description_is_not():
    def with_refund(**changes):
        changed = msgspec.structs.replace(CATALOGUE.tools["refund"], **changes)
        return Catalogue(CATALOGUE.tools | {"refund": changed})

    assert check(procedure(), with_refund(description="Pays back.")) == []
    assert check(procedure(), with_refund(schema={})) == ["the tool refund has changed since it was made"]


def test_a_procedure_is_named_by_its_content_and_its_family_by_its_writes():
    original, unguarded = procedure(), procedure(tuple(step for step in STEPS if step is not PENDING))
    assert msgspec.json.decode(msgspec.json.encode(original), type=Procedure).id == original.id
    assert (unguarded.id != original.id, unguarded.family == original.family) == (True, True)
    by_hand = Invoke("paid", "refund", {"order_id": Ref("order"), "amount": Const(5)})
    assert procedure((READ, by_hand, PAID, CANCEL, CANCELLED)).family != original.family
