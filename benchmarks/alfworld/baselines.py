"""The memories that a graph must beat. Each learns from the successful episodes among those it is given."""

import re
from collections import Counter, defaultdict
from itertools import pairwise

from episodes import Guide, Record
from solvers import Advice


def tools_in(messages: list[Record]) -> list[str]:
    return [call["function"]["name"] for message in messages for call in message.get("tool_calls", ())]


def no_memory(messages: list[Record]) -> Advice:
    return Advice()


def bigram_table(episodes: list[Record]) -> Guide:
    following: dict[str, Counter[str]] = defaultdict(Counter)
    for episode in episodes:
        if episode["success"]:
            for tool, after in pairwise(["", *tools_in(episode["messages"])]):
                following[tool][after] += 1

    def guide(messages: list[Record]) -> Advice:
        last = ["", *tools_in(messages[-2:])][-1]
        return Advice([tool for tool, _ in following[last].most_common()])

    return guide


def _goal_words(messages: list[Record]) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", messages[0]["content"]))


def nearest_trajectory(episodes: list[Record]) -> Guide:
    """Advises what is left of the success whose goal shares most words, the shortest among equals."""
    successes = [(_goal_words(e["messages"]), tools_in(e["messages"])) for e in episodes if e["success"]]
    nearest: dict[frozenset[str], list[str]] = {}

    def guide(messages: list[Record]) -> Advice:
        words = _goal_words(messages)
        if words not in nearest:
            nearest[words] = max(
                successes,
                key=lambda each: (len(words & each[0]) / len(words | each[0]), -len(each[1])),
                default=(words, []),
            )[1]
        left = nearest[words]
        for tool in tools_in(messages):
            # A step that the example takes only later skips ahead to it.
            if tool in left[:1] or (tool in left and left.count(tool) == 1):
                left = left[left.index(tool) + 1 :]
        return Advice([*dict.fromkeys(left)], f"A similar task went on: {', '.join(left)}.")

    return guide
