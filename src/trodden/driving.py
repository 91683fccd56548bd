"""The loop that asks for a decision, makes its calls and asks again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from trodden.recall import Decision, ToolCall, spelled
from trodden.toolbox import MadeCall, Toolbox
from trodden.trace import Call, Transcript

MOST_ROUNDS = 500


class Drive:
    """Carries a transcript as far as `decide` takes it. If interrupted, its last calls have no result."""

    def __init__(self, decide: Callable[[Transcript], Decision], transcript: Transcript) -> None:
        self._decide = decide
        self.transcript = transcript
        self.made: list[MadeCall] = []
        self._decision = Decision([], "")
        self._in_flight: list[Call] = []

    def run(self, toolbox: Toolbox) -> Decision:
        for calls in self._batches(toolbox.width):
            self._take(toolbox.make(calls))
        return self._ending()

    async def arun(self, toolbox: Toolbox) -> Decision:
        for calls in self._batches(toolbox.width):
            self._take(await toolbox.amake(calls))
        return self._ending()

    def _batches(self, width: int) -> Iterator[Sequence[ToolCall]]:
        """The calls of one decision need nothing from each other, and the interpreter gives a write alone."""
        transcript = self.transcript
        for _ in range(MOST_ROUNDS):
            self._decision = self._decide(transcript)
            calls, turn = self._decision.calls, transcript.turns
            if not calls:
                return
            transcript.turns += 1
            for first in range(0, len(calls), width):
                batch = calls[first : first + width]
                self._in_flight = [Call(call.id, call.name, call.arguments, turn) for call in batch]
                transcript.calls += self._in_flight
                yield batch
        writes = "Check the calls above before sending any of them again."
        self._decision = Decision([], f"it stopped after {MOST_ROUNDS} rounds of calls", note=writes)

    def _take(self, made: list[MadeCall]) -> None:
        for call, each in zip(self._in_flight, made, strict=True):
            call.flagged = each.error is not None
            call.text = _text_of(each.result) if each.error is None else _complaint(each.error)
        self.made += made

    def _ending(self) -> Decision:
        """A tool that answers with an error has refused. One that raises may have written first."""
        decision = self._decision
        for call in self.made:
            if call.error is not None:
                what = spelled(Call(call.id, call.name, call.arguments))
                doubt = f"Sent, but check whether it took effect before sending it again: {what}"
                decision = replace(decision, note=decision.note.replace(f"Failed: {what}", doubt))
        return decision


def _complaint(error: BaseException) -> str:
    return _text_of(f"Error: {type(error).__name__}: {error}")


def _as_data(value: Any) -> Any:
    return value.model_dump(mode="json", by_alias=True) if hasattr(value, "model_dump") else str(value)


_encode = msgspec.json.Encoder(enc_hook=_as_data, decimal_format="number").encode


def _text_of(result: Any) -> str:
    """As a model would be shown it. The call has been made, so no result may raise here."""
    if isinstance(result, str):
        return result.encode(errors="replace").decode()
    try:
        return _encode(result).decode()
    except (TypeError, ValueError, RecursionError):
        return ascii(result)
