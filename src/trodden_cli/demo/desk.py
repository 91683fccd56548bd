"""An agent's loop with Trodden in it: ask the memory first, and the model only when it has no calls."""

import json
from dataclasses import dataclass, field

from trodden import Memory
from trodden.recall import Decision
from trodden.values import Json
from trodden_cli.demo.agent import calling, take_turn
from trodden_cli.demo.visitors import Request
from trodden_cli.demo.world import Library


@dataclass
class Visit:
    messages: list[Json]
    decisions: list[Decision] = field(default_factory=list)
    """What the memory said before each turn."""
    model_turns: int = 0
    success: bool = False


def serve(request: Request, library: Library, memory: Memory, conversation: str | None = None) -> Visit:
    """See one request through. `conversation` is the id that it will be recorded under, if it will be."""
    before = library.snapshot()
    visit = Visit([{"role": "user", "content": request.text}])
    while True:
        decision = memory.next(visit.messages, conversation=conversation)
        visit.decisions.append(decision)
        if decision.done:
            break
        if decision.calls:
            message = calling([(call.id, call.name, call.arguments) for call in decision.calls])
        else:
            visit.model_turns += 1
            message = take_turn(visit.messages)
        visit.messages.append(message)
        if "tool_calls" not in message:
            break
        visit.messages += [_answer(call, library) for call in message["tool_calls"]]
    visit.success = request.was_met(before, library.snapshot())
    return visit


def _answer(call: Json, library: Library) -> Json:
    result = library.call(call["function"]["name"], json.loads(call["function"]["arguments"]))
    return {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)}
