"""Plays one game, and records it as a trace in OpenAI chat form."""

import json
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any, Protocol

from commands import command_of
from replica import Replica
from solvers import Advice, Solver, StandIn

AGENT = "alfworld"
MOST_STEPS = 50

Record = dict[str, Any]
Guide = Callable[[list[Record]], Advice]


class World(Protocol):
    observation: str
    admissible: list[str]
    won: bool

    def step(self, command: str) -> None: ...


def task_of(game: Path) -> str:
    """A game's file name gives its recipe away, so traces hold a digest."""
    return sha256(game.name.encode()).hexdigest()[:12]


def play(
    game: Path,
    guide: Guide,
    seed: int,
    solver_for: Callable[[str, str], Solver] = StandIn,
    world_of: Callable[[Path], World] = Replica,
) -> Record:
    world, task = world_of(game), task_of(game)
    goal = world.observation.partition("Your task is to: ")[2]
    solver = solver_for(goal, f"{task}-{seed}")
    messages: list[Record] = [{"role": "user", "content": goal}]
    for step in range(MOST_STEPS):
        command = solver.choose(world.observation, [*map(command_of, world.admissible)], guide(messages))
        world.step(command.text)
        function = {"name": command.verb, "arguments": json.dumps(command.arguments)}
        call = {"id": f"call_{step}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": world.observation})
        if world.won:
            break
    return {"agent": AGENT, "task": task, "success": world.won, "messages": messages}
