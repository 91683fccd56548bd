"""A game's command as a tool call: its verb is the tool, and the things that it names are the arguments."""

import re
from dataclasses import dataclass
from functools import cache

THING = re.compile(r"[a-z]+ \d+")


def kind_of(thing: str) -> str:
    return thing.partition(" ")[0]


@dataclass(frozen=True)
class Command:
    text: str
    verb: str
    things: tuple[str, ...]

    @property
    def arguments(self) -> dict[str, str]:
        return dict(zip(("object", "place"), self.things, strict=False))


@cache
def command_of(text: str) -> Command:
    return Command(text, text.partition(" ")[0], tuple(THING.findall(text)))
