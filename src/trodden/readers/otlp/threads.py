"""Model steps strung into threads by the history that each one resends, never by time alone."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from trodden.readers.otlp.steps import Part, Step
from trodden.readers.otlp.tree import Place, Tree

MOST_AT_ONCE = 200
"""A step is compared with this many of its conversation's threads, those that moved last."""
FORKED = (
    "the conversation's history was rewound, summarised or shared between agents: "
    "give each branch a conversation id of its own"
)


class Entry(Struct, frozen=True):
    part: Part
    step: int
    """The step of the thread that first showed it."""
    fresh: bool
    """It is of that step's answer, not of its history."""


class Thread(Struct, eq=False):
    """What one agent saw and did."""

    caller: Place | None
    agent: str | None
    steps: list[Step] = []
    entries: list[Entry] = []
    forked: bool = False

    def take(self, step: Step, news: Sequence[Part]) -> None:
        number = len(self.steps)
        self.entries += [Entry(part, number, False) for part in news]
        self.entries += [Entry(part, number, True) for part in step.answer]
        self.steps.append(step)

    @property
    def has_tools(self) -> bool:
        return any(step.tools for step in self.steps) or any(
            entry.fresh and entry.part.kind == "call" for entry in self.entries
        )


def threads_of(steps: Iterable[Step], tree: Tree) -> list[Thread]:
    """The threads of one conversation, oldest first. The steps are in the order of their start."""
    threads: list[Thread] = []
    recent: list[Thread] = []
    for step in steps:
        given = [part for part in step.given if part.kind != "system"]
        thread = Thread(tree.caller(step.span), tree.agent(step.span))
        peers = [other for other in recent if other.caller == thread.caller and not _is_aside(step, other)]
        fits = [(known, other) for other in peers if (known := _known(given, other))]
        known = 0
        if fits:
            known, thread = max(fits, key=lambda fit: (fit[0], *_affinity(step, given, fit[1], tree)))
        elif before := _resumed(step, given, [other for other in peers if other.agent == thread.agent]):
            thread = before
        else:
            threads.append(thread)
        thread.take(step, given[known:])
        if len(thread.steps) == 1 and thread.has_tools:
            _note_fork(thread, given, recent)
        recent = [*(other for other in recent if other is not thread), thread][-MOST_AT_ONCE:]
    return threads


def _is_aside(step: Step, thread: Thread) -> bool:
    """A request for a title or a verdict quotes the history, but has neither its tools nor its orders."""
    last = thread.steps[-1]
    return bool(last.tools) and not step.tools and instructions_of(step) != instructions_of(last)


def instructions_of(step: Step) -> str:
    return "\n\n".join(part.content for part in step.given if part.kind == "system")


def _known(given: list[Part], thread: Thread) -> int:
    """How much of the input is the thread so far, whole or with parts left out; 0 if it is another's."""
    marks = [entry.part.mark for entry in thread.entries]
    if [part.mark for part in given[: len(marks)]] == marks:
        return len(marks)
    for end in range(min(len(given), len(marks)), 0, -1):
        if given[end - 1].mark == marks[-1]:
            rest = iter(marks)
            if all(part.mark in rest for part in given[:end]):
                return end
    return 0


def _affinity(step: Step, given: list[Part], thread: Thread, tree: Tree) -> tuple[int, int]:
    """Twins say the same, and differ only in their call ids and their place in the tree."""
    ids = {part.id for part in given} & {entry.part.id for entry in thread.entries}
    return len(ids), tree.kinship(step.span, thread.steps[-1].span)


def _resumed(step: Step, given: list[Part], threads: list[Thread]) -> Thread | None:
    """The thread that goes on with no history resent, since the provider keeps it or the app drops it."""
    if not given or any(part.by_model for part in given):
        return None
    idle = [thread for thread in threads if thread.steps[-1].span.end <= step.span.start]
    if given[0].kind == "result":
        found = [t for t in idle if any(p.kind == "call" and p.id == given[0].id for p in t.steps[-1].answer)]
    else:
        found = [
            thread
            for thread in idle
            if (last := thread.steps[-1]).span.trace_id != step.span.trace_id
            and all(part.kind != "call" for part in last.answer)
            and given[0].mark != thread.entries[0].part.mark
            and last.tools == step.tools
            and (step.tools or instructions_of(last) == instructions_of(step))
        ]
    return found[0] if len(found) == 1 else None


def _note_fork(thread: Thread, given: list[Part], others: list[Thread]) -> None:
    """Both branches hold the same turns, and nothing says which of them an outcome is of."""
    inherited = {(part.id, part.mark) for part in given if part.by_model}
    for other in others:
        if any(entry.fresh and (entry.part.id, entry.part.mark) in inherited for entry in other.entries):
            thread.forked = True
            other.forked |= other.caller == thread.caller
