"""A small world, with procedures and traces for it, shared by the tests of verification and promotion."""

import json

from trodden.catalogue import Catalogue, Tool
from trodden.events import CaseFiled, Checked, Configured, Observed, Proposed, Terms, TraceRecorded
from trodden.evidence import Case, Observation
from trodden.policy import DEFAULT
from trodden.procedures.expressions import Const, Get, Ref, apply
from trodden.procedures.model import (
    RESULT,
    AfterResult,
    Ensure,
    Invoke,
    Permit,
    Phrasing,
    Procedure,
    Require,
    Slot,
)
from trodden.trace import Call, Trace, Transcript, Utterance
from trodden.values import digest
from trodden_services.sampling import shape_of

AGENT = "default"
EFFECTS = {
    "get_ticket": "read",
    "get_team": "read",
    "set_status": "write",
    "close_ticket": "write",
    "add_note": "write",
    "purge_ticket": "destructive",
}
CATALOGUE = Catalogue({name: Tool(name, effect) for name, effect in EFFECTS.items()})


class HelpDesk:
    def __init__(self):
        self.tickets = {
            n: {"number": n, "status": "open" if n else "locked", "team": "web"} for n in range(100)
        }
        self.notes = []

    def call(self, name, arguments):
        return getattr(self, name)(**arguments)

    def snapshot(self):
        return {"tickets": list(self.tickets.values()), "notes": self.notes}

    def get_ticket(self, number):
        return self.tickets[number]

    def get_team(self, team):
        return {"team": team}

    def set_status(self, number, status):
        self.tickets[number]["status"] = status
        return {"ok": True}

    def close_ticket(self, number):
        return self.set_status(number, "closed")

    def add_note(self, number, text):
        self.notes.append({"id": len(self.notes) + 1, "ticket": number, "text": text})
        return {"ok": True}


def _procedure(triggers, inputs, steps):
    used = [CATALOGUE.tools[step.tool] for step in steps if isinstance(step, Invoke)]
    permits = {tool.name: Permit(tool.effect, tool.signature) for tool in used}
    return Procedure(AGENT, tuple(triggers), inputs, tuple(steps), permits)


def writer(*writes, verbs=("close",)):
    """Reads an open ticket and makes the writes, each a tool and its constant arguments."""
    steps = [
        Invoke("ticket", "get_ticket", {"number": Ref("number")}),
        Require(apply("equals", Get(Ref("ticket"), ("status",)), Const("open"))),
    ]
    for index, (tool, constants) in enumerate(writes or [("close_ticket", {})]):
        arguments = {"number": Ref("number")} | {name: Const(value) for name, value in constants.items()}
        steps.append(Invoke(f"write{index}", tool, arguments))
        steps.append(Ensure(Get(Ref(f"write{index}"), ("ok",))))
    phrasings = [Phrasing((f"{verb} ticket ", Slot("number", "number"))) for verb in verbs]
    return _procedure(phrasings, {"number": "number"}, steps)


CLOSE = writer()
TEAM_LOOK_UP = _procedure(
    [AfterResult("get_ticket")],
    {RESULT: "any"},
    [Invoke("team", "get_team", {"team": Get(Ref(RESULT), ("team",))})],
)


def episode(number, *steps, success=True, world=HelpDesk, attempt=0, call_id="call"):
    """An agent is asked to close a ticket, reads it, and takes these steps."""
    desk, calls = world(), []
    for turn, (name, given) in enumerate([("get_ticket", {}), *steps]):
        arguments = given if name == "get_team" else {"number": number} | given
        calls.append(Call(call_id, name, arguments, turn, json.dumps(desk.call(name, arguments))))
    transcript = Transcript(said=[Utterance(f"close ticket {number}", 0)], calls=calls, turns=len(calls) + 1)
    return Case(Trace(f"{number}-{attempt}", transcript, task=f"task-{number}", success=success), arrived=1.0)


def configured(policy=DEFAULT, sandbox=False, catalogue=CATALOGUE, at=0.0):
    terms = Terms(catalogue, policy, sandbox)
    return Configured(id=digest(terms, at), agent=AGENT, at=at, terms=terms)


def filed(case):
    return CaseFiled(id=digest("filed", case), agent=AGENT, at=1.0, case=case, shape=shape_of(case.trace))


def recorded(case):
    return TraceRecorded(id=digest("recorded", case), agent=AGENT, at=1.0, case=case)


def proposed(procedure, built_from=()):
    return Proposed(id=digest(procedure), agent=AGENT, at=2.0, procedure=procedure, built_from=built_from)


def about(procedure, kind, /, at=0.0, **fields):
    """An event of the evidence topic."""
    name = digest(kind.__name__, procedure.id, at, fields)
    return kind(id=name, agent=AGENT, at=at, family=procedure.family, version=procedure.id, **fields)


def checked(procedure, /, **fields):
    usual = {
        "built_from": (),
        "supersedes": (),
        "policy": DEFAULT,
        "sandbox": True,
        "problems": (),
        "awaits": (),
    }
    return about(procedure, Checked, **usual | fields | {"procedure": procedure})


def observed(procedure, *observations, answers=""):
    return about(procedure, Observed, observations=observations, answers=answers)


def seen(task, verdict="right", trace="", **fields):
    return Observation(f"task-{task}", f"trace-{task}{trace}", verdict, **{"sandboxed": True} | fields)


def rights(count, **fields):
    return [seen(task, **fields) for task in range(count)]


def tell(decider, *events):
    """Deliver events as a runner would, and return what the decider says."""
    said = []
    for event in events:
        decider.evolve(event)
        if event.topic in decider.reads:
            said += decider.decide(event)
    return said
