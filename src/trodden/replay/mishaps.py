"""A failure at each step of a real run, met by the code that serves agents, so the note is tested too."""

from collections.abc import Iterator
from typing import NamedTuple

from trodden.procedures.model import Procedure
from trodden.recall import DONE, NOT_DONE, Decision, Grant, Library, spelled
from trodden.replay.requests import Recording, Run, Start
from trodden.trace import Call, Trace, Transcript, Utterance

_MOST_STEPS = 12


class _Failure(NamedTuple):
    name: str
    text: str
    is_outage: bool = False
    of_reads: bool = True


_OUTAGE = _Failure("an outage", "Error: 503 Service Unavailable", is_outage=True)
_FAILURES = (
    _OUTAGE,
    _Failure("an error", "Error: the request was refused"),
    _Failure("a refusal in plain words", "Sorry, that is not possible.", of_reads=False),
)


def mishaps(procedure: Procedure, begun: Start, trace: Trace, run: Run) -> Iterator[str]:
    """For each failure at each step: what was done wrong, or nothing."""
    reads = {name for name, permit in procedure.tools.items() if permit.effect == "read"}
    library = Library([Grant(procedure, (begun.trigger,))], reads)
    steps = range(len(run.calls))
    # Of a long run, the opening and the end.
    for step in sorted({*steps[: _MOST_STEPS // 2], *steps[-_MOST_STEPS // 2 :]}):
        tool = run.calls[step].name
        for failure in (each for each in _FAILURES if each.of_reads or tool not in reads):
            calls, decisions = _served(library, trace, Recording(run.calls, reads), step, failure)
            if len(calls) > step:
                writes = [call for call in calls if call.name not in reads]
                fault = _fault(calls[step], writes, calls[step + 1 :], decisions, failure)
                yield fault and f"{fault}, after {failure.name} at {tool}"


def _served(
    library: Library, trace: Trace, answer: Recording, step: int, failure: _Failure
) -> tuple[list[Call], list[Decision]]:
    """The calls made, and the decisions at the end and on being asked again after a word from the model."""
    talk = Transcript(trace.transcript.instructions, [Utterance(trace.transcript.said[0].text, 0)])
    while (decision := library.decide(talk, trace.clock, None, trace.scopes)).calls:
        for call in decision.calls:
            known = answer(call.name, call.arguments)
            text = failure.text if len(talk.calls) == step else known.text if known else _OUTAGE.text
            talk.calls.append(Call(call.id, call.name, call.arguments, talk.turns, text))
        talk.turns += 1
        if len({call.id for call in talk.calls}) > step + _MOST_STEPS:
            break
    talk.replies.append(Utterance("One moment.", talk.turns))
    talk.turns += 1
    return talk.calls, [decision, library.decide(talk, trace.clock, None, trace.scopes)]


def _fault(
    failed: Call, writes: list[Call], later: list[Call], decisions: list[Decision], failure: _Failure
) -> str:
    if len({call.key for call in writes}) < len(writes):
        return "it repeated a write"
    if any(call in writes for call in later) or any(decision.calls for decision in decisions):
        return "it went on"
    if any(decision.done for decision in decisions):
        return "it said done"
    if any(decision.broken for decision in decisions) and (failure.is_outage or failed not in writes):
        return "it took the blame"
    for lines in (decision.note.splitlines() for decision in decisions):
        for call in writes:
            fates = [
                line.removesuffix(f": {spelled(call)}") for line in lines if line.endswith(spelled(call))
            ]
            if not fates or NOT_DONE in fates or (call is failed and DONE in fates):
                return "its note was untrue"
    return ""
