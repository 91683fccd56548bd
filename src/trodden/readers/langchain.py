"""LangChain messages: the objects, and what `dumpd`, `messages_to_dict` and `model_dump` make of them."""

from collections.abc import Sequence

from trodden.errors import TroddenError
from trodden.readers import chat
from trodden.readers.conversation import Conversation, object_in, objects_in
from trodden.readers.decoding import excerpt
from trodden.trace import Transcript
from trodden.values import Json

_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool", "function": "function"}
_UNREADABLE = False


def transcript_of(messages: Sequence[Json]) -> Transcript:
    """Plain chat messages may be among them, as LangChain allows."""
    return Conversation().read(messages, _take)


def is_message(message: dict[str, Json]) -> bool:
    if "lc" in message:
        return "kwargs" in message
    return _kind(message.get("type")) in _ROLES and ("data" in message or "content" in message)


def _kind(name: Json) -> str:
    """`ai`, `AIMessage` and `AIMessageChunk` are one kind."""
    return name.removesuffix("Chunk").removesuffix("Message").lower() if isinstance(name, str) else ""


def unwrapped(message: dict[str, Json]) -> tuple[Json, dict[str, Json]]:
    """Its kind and its fields, however it was serialised."""
    kind = message.get("type")
    if "lc" in message:
        path, message = message.get("id"), object_in(message, "kwargs")
        kind = path[-1] if isinstance(path, list) and path else message.get("type")
    elif "data" in message and "content" not in message:
        message = object_in(message, "data")
    return kind, message


def _take(conversation: Conversation, message: dict[str, Json]) -> None:
    kind, message = unwrapped(message)
    role = _ROLES.get(_kind(kind))
    if role == "assistant":
        _take_turn(conversation, message)
    elif role or "role" in message:
        chat.take(conversation, {**message, "role": role or message["role"]})
    else:
        raise TroddenError(f"`type` must be system, human, ai or tool, not {excerpt(kind)}")


def _take_turn(conversation: Conversation, message: dict[str, Json]) -> None:
    conversation.begin_turn()
    conversation.reply(message.get("content"))
    calls, invalid = objects_in(message, "tool_calls"), objects_in(message, "invalid_tool_calls")
    for call in calls:
        if "args" in call:
            conversation.call(call.get("id"), call.get("name"), call["args"])
        else:
            chat.take_call(conversation, call)
    for call in invalid:
        conversation.call(call.get("id"), call.get("name") or "unnamed", _UNREADABLE)
    if not calls and not invalid:
        # Older versions leave the calls as the provider gave them.
        chat.take_calls(conversation, object_in(message, "additional_kwargs"))
