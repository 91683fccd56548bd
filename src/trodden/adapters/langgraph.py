"""A LangChain chat model, for a LangGraph agent, that answers from memory where a procedure applies."""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterator, Mapping, Sequence
from typing import Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, HumanMessage
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable, RunnableBinding
from langchain_core.utils.function_calling import convert_to_openai_tool

from trodden.adapters.turn import Situation, Terms, Turn
from trodden.memory import Memory
from trodden.readers.langchain import transcript_of

_THOUGHTS = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")


class TroddenChatModel(BaseChatModel):
    """An episode's id is that of the user's first message, which LangGraph's `add_messages` gives it."""

    wrapped: Any
    terms: Any
    offered: Sequence[Any] = ()

    def __init__(
        self,
        model: Runnable[Any, Any],
        memory: Memory,
        *,
        scopes: Collection[str] | None = None,
        record: bool = True,
        unsigned_calls: bool | None = None,
    ) -> None:
        terms = Terms(memory, scopes, record, unsigned_calls)
        # A cached answer would replay a call after its procedure has been stopped.
        fields: dict[str, Any] = {
            "wrapped": model,
            "terms": terms,
            "cache": False,
            "profile": getattr(model, "profile", None),
        }
        super().__init__(**fields)

    @property
    def _llm_type(self) -> str:
        return "trodden"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Self:
        return self.model_copy(update={"wrapped": self.wrapped.bind_tools(tools, **kwargs), "offered": tools})

    def with_structured_output(self, *args: Any, **kwargs: Any) -> Any:
        return self.wrapped.with_structured_output(*args, **kwargs)

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        turn = self._begin(messages, kwargs)
        if turn.decision.calls:
            return _result(_calling(turn))
        model, config, settings = _unbound(self.wrapped, kwargs, stop)
        reply = model.invoke(_noted(messages, turn), config, **settings)
        _end(turn, messages, reply)
        return _result(reply)

    async def _agenerate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        turn = await asyncio.to_thread(self._begin, messages, kwargs)
        if turn.decision.calls:
            return _result(_calling(turn))
        model, config, settings = _unbound(self.wrapped, kwargs, stop)
        reply = await model.ainvoke(_noted(messages, turn), config, **settings)
        await asyncio.to_thread(_end, turn, messages, reply)
        return _result(reply)

    def _stream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        turn, chunks = self._begin(messages, kwargs), []
        if turn.decision.calls:
            yield ChatGenerationChunk(message=_chunk(_calling(turn)))
            return
        model, config, settings = _unbound(self.wrapped, kwargs, stop)
        for piece in model.stream(_noted(messages, turn), config, **settings):
            chunks.append(_chunk(piece))
            yield ChatGenerationChunk(message=chunks[-1])
        _end(turn, messages, add_ai_message_chunks(*chunks))

    async def _astream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        turn, chunks = await asyncio.to_thread(self._begin, messages, kwargs), []
        if turn.decision.calls:
            yield ChatGenerationChunk(message=_chunk(_calling(turn)))
            return
        model, config, settings = _unbound(self.wrapped, kwargs, stop)
        async for piece in model.astream(_noted(messages, turn), config, **settings):
            chunks.append(_chunk(piece))
            yield ChatGenerationChunk(message=chunks[-1])
        await asyncio.to_thread(_end, turn, messages, add_ai_message_chunks(*chunks))

    def _begin(self, messages: list[BaseMessage], given: dict[str, Any]) -> Turn:
        def read() -> Situation:
            model, _, bound = _unbound(self.wrapped, given)
            settings = {**vars(model), **bound}
            name = str(settings.get("model_name") or settings.get("model") or "")
            return Situation(
                transcript_of(messages),
                next((message.id for message in messages if isinstance(message, HumanMessage)), None),
                set(map(_name_of, given.get("tools") or self.offered or bound.get("tools") or ())),
                settings,
                name or None,
                "openai" if _is_openai(model, settings) else "",
                _may_think(name, settings) or any(map(_has_thought, messages)),
            )

        return Turn(self.terms, read)


def _unbound(model: Any, given: dict[str, Any], stop: Any = None) -> tuple[Any, Any, dict[str, Any]]:
    """The wrapper tells the graph's listeners itself. Through a binding they would hear each token twice."""
    config: dict[str, Any] = {}
    settings = given if stop is None else {**given, "stop": stop}
    while isinstance(model, RunnableBinding):
        config, settings = {**model.config, **config}, {**model.kwargs, **settings}
        model = model.bound
    return model, {"callbacks": [], **config, "tags": [*config.get("tags", ()), "nostream"]}, settings


def _is_openai(model: Any, settings: Mapping[str, Any]) -> bool:
    return getattr(model, "_llm_type", "") == "openai-chat" and not settings.get("openai_api_base")


def _may_think(name: str, settings: Mapping[str, Any]) -> bool:
    """LangChain's profile says that a model can think, not whether it does so unasked."""
    able = (settings.get("profile") or {}).get("reasoning_output") or "gemini" in name.lower()
    return bool(able) and settings.get("thinking") != {"type": "disabled"}


def _has_thought(message: BaseMessage) -> bool:
    kinds = [block.get("type") for block in message.content if isinstance(block, dict)]
    return any(kind in _THOUGHTS for kind in (*kinds, *message.additional_kwargs))


def _name_of(tool: Any) -> str:
    definition = tool if isinstance(tool, Mapping) else convert_to_openai_tool(tool)
    return str(definition.get("function", definition).get("name", ""))


def _calling(turn: Turn) -> AIMessage:
    calls = [{"id": call.id, "name": call.name, "args": call.arguments} for call in turn.decision.calls]
    return AIMessage("", tool_calls=calls, response_metadata={"model_name": "trodden"})


def _noted(messages: list[BaseMessage], turn: Turn) -> list[BaseMessage]:
    return [*messages, HumanMessage(turn.note)] if turn.note else messages


def _end(turn: Turn, messages: list[BaseMessage], reply: BaseMessage) -> None:
    turn.end(lambda: transcript_of([*messages, reply]))


def _result(message: BaseMessage) -> ChatResult:
    return ChatResult(generations=[ChatGeneration(message=message)])


def _chunk(message: AIMessage) -> AIMessageChunk:
    """A model that cannot stream gives one whole message."""
    if isinstance(message, AIMessageChunk):
        return message
    return AIMessageChunk(**message.model_dump(exclude={"type"}))
