"""Lets redacted calls run in a sandbox that hands out tokens of its own."""

from collections.abc import Iterator, Sequence

from trodden.redaction.placeholders import holds_placeholder, stood_for
from trodden.redaction.replacing import swapped
from trodden.trace import Call
from trodden.values import Json


class Credentials:
    """Where a recorded result has a placeholder, it stands from then on for what the sandbox put there."""

    def __init__(self, recorded: Sequence[Call]) -> None:
        self._waiting = [call for call in recorded if call.text and holds_placeholder(call.text)]
        self._tokens: dict[str, str] = {}

    def revealed(self, arguments: dict[str, Json]) -> dict[str, Json]:
        return dict(swapped(arguments, self._tokens))

    def concealed(self, answer: Call) -> Call:
        namesakes = [call for call in self._waiting if call.name == answer.name and answer.status == "ok"]
        if namesakes:
            recorded = next((call for call in namesakes if call.key == answer.key), namesakes[0])
            self._waiting.remove(recorded)
            self._tokens |= dict(_counterparts(recorded.result, answer.result))
        text = swapped(answer.text, {token: placeholder for placeholder, token in self._tokens.items()})
        return Call(answer.id, answer.name, answer.arguments, answer.turn, text, answer.flagged)


def _counterparts(recorded: Json, answered: Json) -> Iterator[tuple[str, str]]:
    if isinstance(recorded, dict) and isinstance(answered, dict):
        for key, inner in recorded.items():
            yield from _counterparts(inner, answered.get(key))
    elif isinstance(recorded, list) and isinstance(answered, list):
        for pair in zip(recorded, answered, strict=False):
            yield from _counterparts(*pair)
    elif isinstance(recorded, str) and type(answered) in (str, int):
        yield from (stood_for(recorded, str(answered)) or {}).items()
