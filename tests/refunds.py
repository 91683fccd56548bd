"""A procedure for the shop, written out, for tests of the checker and the interpreter."""

from shop import Shop
from trodden.procedures.expressions import Const, Ref, apply, get
from trodden.procedures.model import Ensure, Invoke, Phrasing, Procedure, Require, Slot
from trodden.procedures.shapes import shapes_of
from trodden.readers.tools import catalogue_of
from trodden_services.proposer.candidates import permits

CATALOGUE = catalogue_of(Shop().tools())
ORDER = Slot("order", "code", shapes_of(["A-1"], exact=False))
READ = Invoke("found", "get_order", {"order_id": Ref("order")})
PENDING = Require(apply("equals", get(Ref("found"), ("status",)), Const("pending")))
REFUND = Invoke("paid", "refund", {"order_id": Ref("order"), "amount": get(Ref("found"), ("total",))})
PAID = Ensure(apply("equals", get(Ref("paid"), ("state",)), Const("paid")))
CANCEL = Invoke("said_so", "cancel_order", {"order_id": Ref("order"), "reason": Const("asked")})
CANCELLED = Ensure(apply("reads_like", Ref("said_so"), Const(["Order cancelled."])))
STEPS = (READ, PENDING, REFUND, PAID, CANCEL, CANCELLED)


def procedure(steps=STEPS, parts=("Cancel order ", ORDER), **fields):
    inputs = {part.input: "any" for part in parts if isinstance(part, Slot)} | {"order": "string"}
    defaults = {"triggers": (Phrasing(parts),), "inputs": inputs}
    tools = fields.pop("tools") if "tools" in fields else permits(steps, CATALOGUE)
    return Procedure(agent="default", steps=steps, tools=tools, **(defaults | fields))
