"""A pydantic-ai model that answers from memory where a procedure applies."""

import asyncio
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from trodden.adapters.turn import Situation, Terms, Turn
from trodden.memory import Memory
from trodden.readers.conversation import Conversation
from trodden.trace import Transcript


class TroddenModel(WrapperModel):
    """An episode's id is the run's `conversation_id`."""

    def __init__(
        self,
        model: Model | str,
        memory: Memory,
        *,
        scopes: Collection[str] | None = None,
        record: bool = True,
        unsigned_calls: bool | None = None,
    ) -> None:
        super().__init__(model)
        self._terms = Terms(memory, scopes, record, unsigned_calls)

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        parameters = model_request_parameters
        turn = await self._begin(messages, model_settings, parameters)
        if turn.decision.calls:
            return _calling(turn)
        response = await self.wrapped.request(_noted(messages, turn.note), model_settings, parameters)
        await _end(turn, messages, response, parameters)
        return response

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        parameters, before = model_request_parameters, list(messages)
        turn = await self._begin(messages, model_settings, parameters)
        if turn.decision.calls:
            yield CompletedStreamedResponse(
                _calling(turn), model_request_parameters=parameters, replay_events=True
            )
            return
        noted = _noted(messages, turn.note)
        async with self.wrapped.request_stream(noted, model_settings, parameters, run_context) as stream:
            yield stream
        await _end(turn, before, stream.get(), parameters)

    async def _begin(
        self, messages: list[ModelMessage], settings: ModelSettings | None, parameters: ModelRequestParameters
    ) -> Turn:
        def read() -> Situation:
            thought = any(isinstance(part, ThinkingPart) for message in messages for part in message.parts)
            models = self.wrapped.models if isinstance(self.wrapped, FallbackModel) else [self.wrapped]
            preset = {name: value for model in models for name, value in (model.settings or {}).items()}
            return Situation(
                _transcript_of(messages, parameters),
                messages[-1].conversation_id,
                {tool.name for tool in parameters.declared_function_tools},
                {**preset, **(settings or {})},
                self.model_name,
                self.system,
                thought or any(map(_thinks_unasked, models)),
            )

        return await asyncio.to_thread(Turn, self._terms, read)


def _thinks_unasked(model: Model) -> bool:
    profile = model.profile
    return bool(profile.get("thinking_always_enabled") or profile.get("thinking_enabled_by_default"))


async def _end(
    turn: Turn, messages: list[ModelMessage], response: ModelResponse, parameters: ModelRequestParameters
) -> None:
    if response.state == "complete":
        await asyncio.to_thread(turn.end, lambda: _transcript_of([*messages, response], parameters))


def _calling(turn: Turn) -> ModelResponse:
    parts = [ToolCallPart(call.name, call.arguments, call.id) for call in turn.decision.calls]
    return ModelResponse(parts, model_name="trodden", finish_reason="tool_call")


def _noted(messages: list[ModelMessage], note: str) -> list[ModelMessage]:
    if not note or not isinstance(last := messages[-1], ModelRequest):
        return messages
    return [*messages[:-1], replace(last, parts=[*last.parts, UserPromptPart(note)])]


def _transcript_of(messages: Sequence[ModelMessage], parameters: ModelRequestParameters) -> Transcript:
    """A call to an output tool is the agent's reply, not an act."""
    conversation, outputs = Conversation(), {tool.name for tool in parameters.output_tools}
    requests = [message for message in messages if isinstance(message, ModelRequest)]
    for message in messages:
        if isinstance(message, ModelResponse):
            conversation.begin_turn()
        for part in message.parts:
            if isinstance(part, SystemPromptPart):
                conversation.instruct(part.content)
            elif isinstance(part, UserPromptPart):
                conversation.hear(part.content if isinstance(part.content, str) else list(part.content))
            elif isinstance(part, TextPart):
                conversation.reply(part.content)
            elif isinstance(part, ToolCallPart) and part.tool_name in outputs:
                conversation.reply(part.args_as_json_str())
            elif isinstance(part, ToolCallPart):
                conversation.call(part.tool_call_id, part.tool_name, part.args)
            elif isinstance(part, ToolReturnPart) and part.outcome in ("success", "failed", "retried"):
                text = part.model_response_str(wrap_if_error=False)
                conversation.answer(part.tool_call_id, text, part.outcome != "success", part.tool_name)
    if requests and requests[-1].instructions:
        conversation.instruct(requests[-1].instructions)
    return conversation.transcript()
