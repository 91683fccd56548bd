"""One model turn of a framework's agent: what a wrapper does before it, in place of it and after it."""

import logging
import uuid
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from trodden.episode import Episode
from trodden.memory import Memory
from trodden.recall import Decision
from trodden.trace import Transcript

log = logging.getLogger(__name__)

_FREE_CHOICES = (None, "auto", "any", "required")
_OFF = (None, False, "none", "disabled")
_SERVER_STATE = ("previous_response_id", "previous_interaction_id", "conversation_id", "conversation")
_NESTED = (
    "extra_body",
    "model_kwargs",
    "additional_model_request_fields",
    "additional_model_requests_fields",
)


class Situation(NamedTuple):
    """A framework's request, as far as it matters here."""

    transcript: Transcript
    conversation: str | None
    tools: Collection[str]
    settings: Mapping[str, Any]
    model: str | None
    provider: str
    thinks: bool
    """By default, or as the conversation shows."""


@dataclass(frozen=True)
class Terms:
    memory: Memory
    scopes: Collection[str] | None = None
    record: bool = True
    unsigned_calls: bool | None = None


class Turn:
    """Nothing here raises: where Trodden fails, the turn is the model's."""

    def __init__(self, terms: Terms, read: Callable[[], Situation]) -> None:
        self._terms = terms
        self._episode: Episode | None = None
        self._model: str | None = None
        self.decision = Decision([], "Trodden failed")
        try:
            self.decision = self._decide(read())
        except Exception:
            log.exception("Trodden could not read the request, so the model takes the turn")
        log.debug("%s", self.decision.reason)

    @property
    def note(self) -> str:
        note = self.decision.note
        return note and f"An automatic procedure made some of the calls above. Its writes:\n{note}"

    def end(self, read: Callable[[], Transcript]) -> None:
        """Record the episode, if the model has now answered the user."""
        if self._episode is None or not self._terms.record:
            return
        try:
            transcript = read()
        except Exception:
            log.exception("episode %s was not recorded", self._episode.id)
            return
        if all(call.turn < transcript.turns - 1 for call in transcript.calls):
            self._episode.record(transcript, model=self._model)

    def _decide(self, situation: Situation) -> Decision:
        terms, transcript, settings = self._terms, situation.transcript, _flat(situation.settings)
        holdout = terms.record and situation.conversation is not None
        conversation = situation.conversation or uuid.uuid4().hex
        episode = Episode(terms.memory, conversation, datetime.now(), terms.scopes, holdout)
        # A request with no tools is a summary or a title, which would teach that no call is needed.
        self._episode, self._model = episode if situation.tools else None, situation.model
        episode.settle(transcript, transcript.turns - 1)
        choice = settings.get("tool_choice")
        details = choice if isinstance(choice, Mapping) else {"type": choice}
        unsigned = terms.unsigned_calls
        if unsigned is None:
            unsigned = _takes_unsigned_calls(situation, settings)
        tools = situation.tools if unsigned and details.get("type", "") in _FREE_CHOICES else ()
        one = settings.get("parallel_tool_calls") is False or bool(details.get("disable_parallel_tool_use"))
        return episode.decide(transcript, tools, one=one)


def _flat(settings: Mapping[str, Any]) -> dict[str, Any]:
    nested = [inner for name in _NESTED if isinstance(inner := settings.get(name), Mapping)]
    return {name: value for each in (settings, *nested) for name, value in each.items()}


def _takes_unsigned_calls(situation: Situation, settings: Mapping[str, Any]) -> bool:
    """A provider that keeps the conversation, or signs the model's thinking, may refuse another's call."""
    if any(value and name.endswith(_SERVER_STATE) for name, value in settings.items()):
        return False
    if situation.provider == "openai":
        return True
    thinking = (value for name, value in settings.items() if "thinking" in name or "reasoning" in name)
    return not situation.thinks and all(
        (value.get("type", "") if isinstance(value, Mapping) else value) in _OFF for value in thinking
    )
