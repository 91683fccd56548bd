"""The graph's advice, as notes on the tool results of requests that go to the model."""

from collections import Counter, OrderedDict
from collections.abc import Callable

from trodden.trace import Transcript
from trodden.values import digest
from trodden_services.gateway.proxy.notes import Note

_MOST_RESULTS = 50_000
_HEADING = "[Advice from Trodden, drawn from earlier episodes. It is not part of the result.]"


class Hints:
    """Advice goes only on a result that the model has not seen, and stays there in the same words whatever
    becomes of the graph. So each request begins with the one before it, which is what caches go by.
    """

    def __init__(self) -> None:
        self._told: OrderedDict[str, str] = OrderedDict()

    def of(self, agent: str, transcript: Transcript, advise: Callable[[], str]) -> list[Note]:
        opening = digest(agent, [utterance.text for utterance in transcript.said[:1]])
        # A note finds its result by the id, and some providers give every call the same one.
        uses, notes = Counter(call.id for call in transcript.calls), []
        for call in (call for call in transcript.calls if uses[call.id] == 1 and call.text is not None):
            key = digest(opening, call.id, call.text)
            if key not in self._told and call is transcript.calls[-1] and call.turn == transcript.turns - 1:
                self._told[key] = advise()
            if key in self._told:
                self._told.move_to_end(key)
                notes += [Note(call.id, f"{_HEADING}\n{self._told[key]}", False)] if self._told[key] else []
        while len(self._told) > _MOST_RESULTS:
            self._told.popitem(last=False)
        return notes
