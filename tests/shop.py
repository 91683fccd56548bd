"""A shop whose back end enforces no rule, a scripted clerk who does, and a way to let memory work alone."""

import copy
import json
import re
from functools import cache
from random import Random

import msgspec

from trodden.readers.chat import trace_of
from trodden_cli.demo.agent import calling

MOST_REFUND = 500
NOW = "2030-05-06T09:00:00"
SCOPES = ["orders:read", "orders:write"]
INSTRUCTIONS = (
    "You are a shop's clerk. Today is {day}. You are talking to {email}.\n"
    "Cancel only pending orders, and only for their owner. Never refund more than 500."
)
CANCEL = (
    "I am {email}. Refund and cancel order {order} if it is pending.",
    "This is {email}, please cancel {order} and give me my money back",
)


def tool(name, reads, destructive=False, **parameters):
    properties = {key: {"type": kind} for key, kind in parameters.items()}
    return {
        "name": name,
        "annotations": {"readOnlyHint": reads, "destructiveHint": destructive},
        "inputSchema": {"type": "object", "properties": properties, "required": list(parameters)},
    }


@cache
def _stock():
    random, customers, orders = Random(7), {}, {}
    for number in range(400):
        customer = f"C{random.randrange(10**5, 10**6)}"
        customers[customer] = {"id": customer, "email": f"buyer{number}@example.org", "orders": []}
        for _ in range(random.randint(1, 3)):
            order = f"A-{random.randrange(10**6, 10**7)}"
            customers[customer]["orders"].append(order)
            orders[order] = {
                "id": order,
                "customer": customer,
                "status": random.choices(["pending", "shipped"], [4, 1])[0],
                "total": round(random.uniform(5, 560), 2),
                "refunded": 0,
                "gift": False,
                "disputes": [],
            }
    return json.dumps([customers, orders])


class Shop:
    def __init__(self):
        self.customers, self.orders = msgspec.json.decode(_stock())
        self.outbox = []

    def tools(self):
        return [
            tool("find_customer", True, email="string"),
            tool("get_order", True, order_id="string"),
            tool("get_weather", True),
            tool("refund", False, order_id="string", amount="number"),
            tool("cancel_order", False, order_id="string", reason="string"),
            tool("send_receipt", False, order_id="string", subject="string"),
        ]

    def snapshot(self):
        return {"orders": self.orders, "outbox": self.outbox}

    def call(self, name, arguments):
        return copy.deepcopy(getattr(self, name)(**arguments))

    def find_customer(self, email):
        found = [customer for customer in self.customers.values() if customer["email"] == email]
        return found[0] if found else "Error: no such customer"

    def get_order(self, order_id):
        return self.orders.get(order_id, "Error: no such order")

    def get_weather(self):
        return {"degrees": 14}

    def refund(self, order_id, amount):
        self.orders[order_id]["refunded"] += amount
        return {"order_id": order_id, "amount": amount, "state": "paid"}

    def cancel_order(self, order_id, reason):
        self.orders[order_id]["status"] = "cancelled"
        return "Order cancelled."

    def send_receipt(self, order_id, subject):
        self.outbox.append({"order": order_id, "subject": subject})
        return "Receipt sent."

    def email_of(self, order):
        return self.customers[order["customer"]]["email"]


def opening(request, email=None, day="2030-05-06", instructions=INSTRUCTIONS):
    """Unless `email` says otherwise, the user is who they claim to be."""
    claimed = re.search(r"(?:I am|This is) (\w+@example\.org)", request)
    email = email or (claimed[1] if claimed else "somebody@example.org")
    return [
        {"role": "system", "content": instructions.format(day=day, email=email)},
        {"role": "user", "content": request},
    ]


def answer(messages, call_id, result):
    content = result if isinstance(result, str) else json.dumps(result)
    messages.append({"role": "tool", "tool_call_id": call_id, "content": content})


class Episode:
    """Records what a scripted agent does in a world."""

    def __init__(self, world, messages):
        self.world, self.messages = world, messages

    def call(self, name, result=None, **arguments):
        call_id = f"call_{len(self.messages)}"
        result = self.world.call(name, arguments) if result is None else result
        self.messages.append(calling([(call_id, name, arguments)]))
        answer(self.messages, call_id, result)
        return result

    def record(self, task, success=True, **fields):
        messages = [*self.messages, {"role": "assistant", "content": "That is all."}]
        return {"task": task, "success": success, "timestamp": NOW, "messages": messages} | fields


def may_cancel(order):
    return order["status"] == "pending" and order["total"] <= MOST_REFUND


def cancellations(count=160, seed=1, first=0, instructions=INSTRUCTIONS):
    """Some are declined, some take a needless or a failed step, and some go wrong."""
    random, shop, records = Random(seed), Shop(), []
    for order in list(shop.orders.values())[first : first + count]:
        stranger = random.random() < 0.05
        email = "buyer399@example.org" if stranger else shop.email_of(order)
        request = random.choice(CANCEL).format(email=email, order=order["id"])
        episode = Episode(shop, opening(request, email, f"2030-04-{random.randint(10, 28)}", instructions))
        if random.random() < 0.3:
            episode.call("get_weather")
        episode.call("find_customer", email=email)
        episode.call("get_order", order_id=order["id"])
        allowed, careless = may_cancel(order) and not stranger, random.random() < 0.2
        if allowed or careless:
            if random.random() < 0.1:
                episode.call("refund", "Error: amount is required", order_id=order["id"])
            episode.call("refund", order_id=order["id"], amount=order["total"])
            episode.call("cancel_order", order_id=order["id"], reason="customer request")
        records.append(episode.record(order["id"], allowed or not careless, scopes=SCOPES))
    return records


def receipts(count=90):
    """A loop over a list that a read returns."""
    shop, records = Shop(), []
    for customer in list(shop.customers.values())[:count]:
        episode = Episode(shop, opening(f"Send {customer['email']} a receipt for every order"))
        for order in episode.call("find_customer", email=customer["email"])["orders"]:
            episode.call("send_receipt", order_id=order, subject=f"Receipts for {customer['email']}")
        records.append(episode.record(customer["id"]))
    return records


def learned(store, records, sandbox=Shop, **options):
    from trodden_cli.learning import learn  # A sandbox's process imports this file too, and needs none of it.

    learn(store, map(trace_of, records), sandbox=sandbox, **options)
    return store


def alone(memory, world, messages, scopes=SCOPES, fault=None, now=NOW):
    """Let memory work until it has no more to call. `fault(name)` may answer in the world's place."""
    calls = []
    while (decision := memory.next(messages, now=now, scopes=scopes)).calls:
        messages.append(calling([(call.id, call.name, call.arguments) for call in decision.calls]))
        for call in decision.calls:
            calls.append(call)
            result = fault(call.name) if fault else None
            answer(messages, call.id, world.call(call.name, call.arguments) if result is None else result)
    return decision, calls
