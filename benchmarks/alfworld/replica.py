"""ALFWorld's rules in plain Python, read from a game's own file, since the engine needs seconds an episode.

`check_replica.py` plays both side by side.
"""

import json
import re
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

_TREATMENTS = {
    "clean": ("cleanable", {"SinkType", "SinkBasinType"}, "isClean", ""),
    "heat": ("heatable", {"MicrowaveType"}, "isHot", "isCool"),
    "cool": ("coolable", {"FridgeType"}, "isCool", "isHot"),
}
_STATES = ("opened", "isClean", "isHot", "isCool", "isToggled")


def _names(identifiers: set[str]) -> dict[str, str]:
    """Numbered as ALFWorld's demangler numbers them."""
    names, counts = {}, Counter[str]()
    for identifier in sorted(identifiers, reverse=True):
        if "_bar_" in identifier:
            kind = identifier.partition("_bar_")[0] + "basin" * ("basin" in identifier)
            counts[kind] += 1
            names[identifier] = f"{kind} {counts[kind]}"
    return names


@cache
def _load(game: Path) -> tuple[str, str, dict[str, list[tuple[str, ...]]]]:
    data = json.loads(game.read_text())
    start, _, goal = data["pddl_problem"].partition("(:init")[2].partition("(:goal")
    rows = [row.split() for row in re.findall(r"\(([^()]+)\)", start)]
    names = _names({argument.lower() for row in rows for argument in row[1:]})
    facts = defaultdict(list)
    for predicate, *arguments in rows:
        facts[predicate].append(tuple(names.get(argument.lower(), argument) for argument in arguments))
    return re.findall(r'Your task is to: [^"]*', data["grammar"])[0], goal, facts


def _listed(things: list[str]) -> str:
    *most, last = [f"a {thing}" for thing in things] or ["nothing"]
    return ", ".join([*most, f"and {last}"]) if most else last


def _in_order(things: list[str]) -> list[str]:
    return sorted(things, key=lambda thing: (thing.split()[0], -int(thing.split()[1])))


class Replica:
    def __init__(self, game: Path) -> None:
        task, self._goal, facts = _load(game)
        self._is = defaultdict(set, {name: {row[0] for row in rows} for name, rows in facts.items()})
        self._type = dict(facts["objectType"] + facts["receptacleType"])
        self._fits = set(facts["canContain"])
        self._spot_of = dict(facts["receptacleAtLocation"])
        self._lying = set(facts["objectAtLocation"])
        self._inside = defaultdict(list)
        for thing, place in dict.fromkeys(facts["inReceptacle"]):
            self._inside[place].append(thing)
        self._spot, self._held = facts["atLocation"][0][1], ""
        self.observation = (
            "-= Welcome to TextWorld, ALFRED! =-\n\nYou are in the middle of a room. Looking quickly "
            f"around you, you see {_listed(_in_order([*self._spot_of]))}.\n\n{task}"
        )

    @property
    def _here(self) -> list[str]:
        return [place for place, spot in self._spot_of.items() if spot == self._spot]

    def _closed(self, place: str) -> bool:
        return place in self._is["openable"] and place not in self._is["opened"]

    @property
    def admissible(self) -> list[str]:
        held, has = self._held, self._is
        found = ["inventory", "look"]
        found += [f"go to {place}" for place, spot in self._spot_of.items() if spot != self._spot]
        for place in self._here:
            found.append(f"examine {place}")
            found += [f"use {thing}" for thing in self._inside[place] if thing in has["toggleable"]]
            if place in has["openable"]:
                found.append(f"{'open' if self._closed(place) else 'close'} {place}")
            for verb, (able, appliances, _, _) in _TREATMENTS.items():
                if held in has[able] and self._type[place] in appliances:
                    found.append(f"{verb} {held} with {place}")
            if self._closed(place):
                continue
            if not held:
                loose = has["pickupable"].intersection(self._inside[place])
                found += [f"take {thing} from {place}" for thing in loose]
            elif (self._type[place], self._type[held]) in self._fits:
                found.append(f"put {held} in/on {place}")
        if held:
            found.append(f"examine {held}")
        if self._type.get(held) in ("KnifeType", "ButterKnifeType"):
            near = [thing for thing in has["sliceable"] if (thing, self._spot) in self._lying]
            found += [f"slice {thing} with {held}" for thing in near]
        return sorted(set(found))

    @property
    def won(self) -> bool:
        kinds = re.findall(r"objectType \?\w+ (\w+)", self._goal)
        if "isToggled" in self._goal:
            lit = [thing for place in self._here for thing in self._inside[place]]
            lamps = {self._type[thing] for thing in self._is["isToggled"].intersection(lit)}
            return kinds[0] in lamps and self._type.get(self._held) == kinds[1]
        target = re.findall(r"receptacleType \?\w+ (\w+)", self._goal)[0]
        needed = [self._is[state] for state in _STATES if f"({state} " in self._goal]
        return any(
            sum(self._type[thing] == kinds[0] and all(thing in each for each in needed) for thing in things)
            >= len(kinds)
            for place, things in self._inside.items()
            if self._type[place] == target
        )

    def _view(self, place: str) -> str:
        if self._closed(place):
            return f"The {place} is closed."
        opening = f"The {place} is open. In it" if place in self._is["openable"] else f"On the {place}"
        return f"{opening}, you see {_listed(_in_order(self._inside[place]))}."

    def step(self, command: str) -> None:
        self.observation = self._outcome(command.split()[0], re.findall(r"[a-z]+ \d+", command))

    def _outcome(self, verb: str, things: list[str]) -> str:
        match verb, *things:
            case "go", place:
                self._spot = self._spot_of[place]
                return f"You arrive at {self._spot}. {self._view(place)}"
            case "open", place:
                self._is["opened"].add(place)
                return f"You open the {place}. {self._view(place)}"
            case "close", place:
                self._is["opened"].discard(place)
                return f"You close the {place}."
            case "take", thing, place:
                self._inside[place].remove(thing)
                self._lying.discard((thing, self._spot))
                self._held = thing
                return f"You pick up the {thing} from the {place}."
            case "put", thing, place:
                self._inside[place].append(thing)
                self._lying.add((thing, self._spot))
                self._held = ""
                return f"You put the {thing} in/on the {place}."
            case "use", thing:
                self._is["isToggled"].add(thing)
                return f"You turn on the {thing}."
            case "slice", thing, knife:
                return f"You sliced the {thing} with the {knife}."
            case (("clean" | "heat" | "cool"), thing, place):
                _, _, gained, lost = _TREATMENTS[verb]
                self._is[gained].add(thing)
                self._is[lost].discard(thing)
                return f"You {verb} the {thing} using the {place}."
            case "examine", place if place in self._spot_of:
                return self._view(place)
            case "examine", thing:
                return f"There's nothing special about {thing}."
            case ("inventory",):
                return (
                    f"You are carrying: a {self._held}." if self._held else "You are not carrying anything."
                )
        return f"You are facing the {', '.join(self._here) or 'room'}. Next to it, you see nothing."
