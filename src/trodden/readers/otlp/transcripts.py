"""A thread as a transcript, with what only the tools' own spans tell: failures, and the last results."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from trodden.readers.chat import take
from trodden.readers.conversation import Conversation
from trodden.readers.otlp.steps import Step, ToolRun
from trodden.readers.otlp.threads import Entry, Thread, instructions_of
from trodden.readers.otlp.tree import Place, Tree, place_of
from trodden.trace import Call, Transcript, call_key
from trodden.values import canonical


def transcript_from(thread: Thread, runs: Sequence[ToolRun], tree: Tree) -> Transcript:
    """`runs` are those of the thread's caller, in the order of their start."""
    transcript = _told(thread)
    taken: set[Place] = set()
    entries = (entry for entry in thread.entries if entry.part.kind == "call")
    for call, entry in zip(transcript.calls, entries, strict=True):
        free = [run for run in _meanwhile(runs, thread.steps, entry) if place_of(run.span) not in taken]
        if run := _run_of(call, free, thread.steps[entry.step], tree):
            taken.add(place_of(run.span))
            call.flagged |= run.failed
            # A model may be told of an error in other words than its span has, and a text must not change.
            is_data = not run.failed and (run.text or "").startswith(("{", "["))
            if call.text is None and (is_data or tree.has_ended(run.span)):
                call.text = run.text
    return transcript


def _told(thread: Thread) -> Transcript:
    conversation, turn = Conversation(), None
    conversation.instruct(instructions_of(thread.steps[0]))
    for entry in thread.entries:
        part = entry.part
        if turn != (turn := (entry.step, entry.fresh) if part.by_model else None) and turn:
            conversation.begin_turn()
        if part.kind == "reply":
            conversation.reply(part.content)
        elif part.kind == "call":
            conversation.call(part.id, part.name, part.content)
        elif part.kind == "result":
            conversation.answer(part.id, part.content, name=part.name)
        else:
            conversation.hear([part.content, {"type": "omitted"}] if part.opaque else part.content)
    return conversation.read([], take)


def _meanwhile(runs: Sequence[ToolRun], steps: Sequence[Step], entry: Entry) -> Sequence[ToolRun]:
    """The runs between the step that made a call and the next."""
    made = entry.step if entry.fresh else entry.step - 1
    first = bisect_left(runs, steps[made].span.start, key=_start) if made >= 0 else 0
    if made + 1 == len(steps):
        return runs[first:]
    return runs[first : bisect_right(runs, steps[made + 1].span.start, key=_start)]


def _start(run: ToolRun) -> int:
    return run.span.start


def _run_of(call: Call, runs: Sequence[ToolRun], step: Step, tree: Tree) -> ToolRun | None:
    """None where two runs fit equally and disagree."""
    ranked = [
        ((run.id == call.id != "", _has_arguments(run, call), tree.kinship(run.span, step.span)), run)
        for run in runs
        if run.name == call.name and _may_be(run, call)
    ]
    best = max((rank for rank, _ in ranked), default=None)
    fits = [run for rank, run in ranked if rank == best]
    return fits[0] if len({(run.text, run.failed) for run in fits}) == 1 else None


def _may_be(run: ToolRun, call: Call) -> bool:
    if run.id and call.id and run.id != call.id:
        return False
    if isinstance(run.arguments, dict):
        # A framework may add defaults, or turn "5" into 5, before it runs the tool.
        shared = run.arguments.keys() & call.arguments.keys()
        return all(str(run.arguments[key]) == str(call.arguments[key]) for key in shared) or _has_arguments(
            run, call
        )
    return run.arguments is None or run.id == call.id != "" or _has_arguments(run, call)


def _has_arguments(run: ToolRun, call: Call) -> bool:
    if isinstance(run.arguments, dict) and call_key(run.name, run.arguments) == call.key:
        return True
    # Some spans hold a lone argument without its name.
    lone = [*call.arguments.values()]
    return len(lone) == 1 and run.arguments in (lone[0], canonical(lone[0]).decode())
