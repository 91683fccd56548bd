"""Signs that an agent is going wrong. They are worded from tool names alone."""

from collections import Counter
from collections.abc import Iterator

from trodden.graph.cues import trouble_of
from trodden.graph.model import Graph
from trodden.trace import Call

_RECENT = 12
_REPEATS = 3


def warnings_about(graph: Graph, calls: list[Call]) -> Iterator[str]:
    """Only tools that the graph knows are named, because a model may put anything in a call's name."""
    if not calls or (last := calls[-1]).name not in graph.nodes:
        return
    same = Counter((call.key, call.text) for call in calls[-_RECENT:])[last.key, last.text]
    failures = sum(call.name == last.name and bool(trouble_of(call)) for call in calls[-_RECENT:])
    if same >= _REPEATS or (same > 1 and trouble_of(last)):
        yield f"You are looping: the same {last.name} has given the same result {same} times."
    elif failures > 1 and trouble_of(last):
        yield f"{last.name} has failed {failures} times. Change your approach."
    if skipped := missing_before(graph, last.name, calls[:-1]):
        yield f"You skipped {', '.join(skipped)}, which successful episodes call before {last.name}."


def missing_before(graph: Graph, tool: str, calls: list[Call]) -> list[str]:
    made = {call.name for call in calls if not call.has_plainly_failed}
    return [step for step in graph.nodes[tool].requires if step not in made]
