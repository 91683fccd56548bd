"""Tells the model what a procedure wrote before it stopped."""

from collections import OrderedDict
from typing import NamedTuple

from trodden.trace import Transcript
from trodden.values import digest

_MOST_CONVERSATIONS = 10_000
_HEADING = "[Trodden made some of the calls above from a learned procedure, which has stopped.]"


class Note(NamedTuple):
    call_id: str
    """The call whose result carries it."""
    text: str
    guessed: bool
    """The model has gone on from that result, and this process does not know what it was told there."""


class Notes:
    """The agent never sees a note, so each is added again to every later request, in the same place and
    words: Claude's thinking is signed over all that came before it, and caches go by prefix too.
    """

    def __init__(self) -> None:
        self._told: OrderedDict[str, str] = OrderedDict()

    def of(self, agent: str, transcript: Transcript, current: str) -> list[Note]:
        """The notes for a request that goes to the model. `current` is the decision's."""
        notes: list[Note] = []
        calls, said = transcript.calls, [utterance.text for utterance in transcript.said[:1]]
        # Where each run of Trodden's calls ends, the model took over.
        ends = [
            call
            for call, after in zip(calls, [*calls[1:], None], strict=False)
            if call.issued and not (after and after.issued and after.turn <= call.turn + 1)
        ]
        known = False
        for call in ends:
            key = digest(agent, said, call.id, call.text)
            fresh = call.turn == transcript.turns - 1
            if fresh:
                self._told[key] = current
            if key in self._told:
                self._told.move_to_end(key)
                text, guessed, known = self._told[key], False, True
            else:
                text, guessed = current if call is ends[-1] and not known else "", True
            if text:
                notes.append(Note(call.id, f"{_HEADING}\n{text}", guessed))
        while len(self._told) > _MOST_CONVERSATIONS:
            self._told.popitem(last=False)
        return notes
