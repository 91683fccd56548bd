"""Who plays: a scripted STAND-IN for a weak model, or any OpenAI-compatible model.

Either sees the goal, the observations, the admissible commands and the advice, and nothing else.
"""

import json
import os
import random
import re
import urllib.request
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from commands import THING, Command, kind_of

ON_TOPIC, EXPLORING, IDLE = 4.0, 0.0, -6.0
SAID_IN_GOAL = 1.0
UNADVISED = 6
NOISE = 0.7
_CHANGES_NOTHING = frozenset({"look", "inventory", "examine", "help", "close"})


@dataclass(frozen=True)
class Advice:
    next_tools: Sequence[str] = ()
    text: str = ""


class Solver(Protocol):
    def choose(self, observation: str, admissible: Sequence[Command], advice: Advice) -> Command: ...


class StandIn:
    """Not a model. It has common sense about single commands, and no idea of what a task needs or when.

    Each verb's most sensible command is scored, less one point for each tool that the advice ranks above
    that verb, plus seeded noise. It cannot read the advice's text.
    """

    def __init__(self, goal: str, seed: str) -> None:
        self._words = set(re.findall(r"[a-z]+", goal.lower()))
        self._random = random.Random(seed)
        self._done: set[Command] = set()
        self._visited: set[str] = set()
        self._visited_lately: list[str] = []
        self._sightings: dict[str, str] = {}
        self._delivered: set[str] = set()
        self._place = ""
        self._held = ""

    def choose(self, observation: str, admissible: Sequence[Command], advice: Advice) -> Command:
        for thing in THING.findall(observation.partition("you see")[2]):
            if self._place and self._named(thing):
                self._sightings[thing] = self._place
        shuffled = self._random.sample(sorted(admissible, key=lambda command: command.text), len(admissible))
        best: dict[str, Command] = {}
        for command in sorted(shuffled, key=lambda command: (self._sense(command), self._lure(command))):
            best[command.verb] = command
        ranks = {tool: rank for rank, tool in enumerate(advice.next_tools[:UNADVISED])}

        def score(command: Command) -> float:
            return self._sense(command) - ranks.get(command.verb, UNADVISED) + self._random.gauss(0, NOISE)

        chosen = max(best.values(), key=score)
        self._remember(chosen)
        return chosen

    def _named(self, thing: str) -> bool:
        return kind_of(thing) in self._words

    def _sense(self, command: Command) -> float:
        if command.verb == "go":
            return EXPLORING
        if command.verb in _CHANGES_NOTHING or not command.things:
            return IDLE
        if command.verb == "open":
            return ON_TOPIC if self._named(command.things[0]) or not self._held else EXPLORING
        thing, place = command.things[0], command.things[-1]
        if command.verb == "put":
            # What was picked up by mistake is dropped; what the goal names goes only where the goal says.
            return ON_TOPIC if self._named(place) or not self._named(thing) else IDLE
        if not self._named(thing) or thing in self._delivered or command in self._done:
            return IDLE
        return ON_TOPIC + SAID_IN_GOAL * (command.verb in self._words)

    def _lure(self, command: Command) -> tuple[int, ...]:
        """Where to go: to what the goal names, then somewhere new, and of a kind not just tried."""
        if command.verb != "go":
            return ()
        place = command.things[0]
        alike = Counter(map(kind_of, self._visited_lately))[kind_of(place)]
        seen_there = any(
            where == place and thing not in self._delivered and kind_of(thing) != kind_of(self._held)
            for thing, where in self._sightings.items()
        )
        promising = seen_there or (self._named(place) and not alike)
        unsearched = not self._held and place not in self._visited
        return -self._visited_lately.count(place), promising, unsearched, -alike

    def _remember(self, command: Command) -> None:
        self._done.add(command)
        if command.verb == "go":
            self._place = command.things[0]
            self._visited.add(self._place)
            self._visited_lately.append(self._place)
        elif command.verb != "open" and command.verb not in _CHANGES_NOTHING:
            # Something has changed, so places are worth a second visit.
            self._visited_lately = [self._place]
        if command.verb == "take":
            self._held = command.things[0]
            self._sightings.pop(self._held, None)
        elif command.verb == "put":
            if self._named(command.things[-1]):
                self._delivered.add(self._held)
            self._held = ""


class Model:
    """A model behind an OpenAI-compatible `/chat/completions`. Its key is `OPENAI_API_KEY`."""

    def __init__(self, goal: str, base_url: str, name: str) -> None:
        self._url, self._name = f"{base_url.rstrip('/')}/chat/completions", name
        task = f"You are in a text game. {goal}\nAnswer each time with one admissible command and no more."
        self._messages = [{"role": "system", "content": task}]

    def choose(self, observation: str, admissible: Sequence[Command], advice: Advice) -> Command:
        prompt = [observation, "Admissible commands:", *(command.text for command in admissible)]
        if advice.next_tools:
            prompt.append(f"Likely next verbs: {', '.join(advice.next_tools)}")
        answer = self._ask("\n".join([*prompt, advice.text]).strip()).lower()
        said = [command for command in admissible if command.text in answer]
        # An answer that is no admissible command wastes the step.
        chosen = max(said, key=lambda command: len(command.text), default=Command("look", "look", ()))
        self._messages += [
            {"role": "user", "content": observation},
            {"role": "assistant", "content": chosen.text},
        ]
        return chosen

    def _ask(self, prompt: str) -> str:
        messages = [*self._messages, {"role": "user", "content": prompt}]
        headers = {"Content-Type": "application/json"}
        if key := os.environ.get("OPENAI_API_KEY"):
            headers["Authorization"] = f"Bearer {key}"
        body = json.dumps({"model": self._name, "messages": messages, "temperature": 0}).encode()
        with urllib.request.urlopen(urllib.request.Request(self._url, body, headers), timeout=120) as answer:
            return json.load(answer)["choices"][0]["message"]["content"] or ""
