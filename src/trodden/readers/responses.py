"""The items of OpenAI's Responses API, which the OpenAI Agents SDK also keeps."""

from collections.abc import Sequence

from trodden.errors import TroddenError
from trodden.readers import chat
from trodden.readers.conversation import Conversation
from trodden.readers.decoding import excerpt
from trodden.trace import Transcript
from trodden.values import Json

_PARTIAL = (
    "part of the conversation stayed with the provider; record every item, not `previous_response_id`, "
    "`conversation` or an `item_reference`"
)


def transcript_of(items: Sequence[Json] | str, instructions: Json = None) -> Transcript:
    conversation = Conversation()
    if instructions:
        conversation.instruct(instructions)
    return conversation.read(items_of(items), _take, "item")


def items_of(given: Json) -> Json:
    """A bare text stands for one user message."""
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def is_item(item: dict[str, Json]) -> bool:
    """Only these tell a list of items from chat messages."""
    kind = item.get("type")
    return (
        isinstance(kind, str)
        and "role" not in item
        and (kind in ("reasoning", "item_reference") or kind.endswith(("_call", "_call_output")))
    )


def flaws_of(request: dict[str, Json], items: Sequence[Json]) -> list[str]:
    referring = any(isinstance(item, dict) and item.get("type") == "item_reference" for item in items)
    return (
        [_PARTIAL] if referring or request.get("previous_response_id") or request.get("conversation") else []
    )


def _take(conversation: Conversation, item: dict[str, Json]) -> None:
    kind = item.get("type") or "message"
    if not isinstance(kind, str):
        raise TroddenError(f"`type` must be text, not {excerpt(kind)}")
    if item.get("role") == "assistant":
        conversation.continue_turn()
        conversation.reply(item.get("content"))
        chat.take_calls(conversation, item)
    elif kind == "message":
        chat.take(conversation, item)
    elif kind.endswith("_call_output"):
        conversation.answer(item.get("call_id"), item.get("output"), item.get("status") == "failed")
    elif kind == "mcp_call":
        _take_call(conversation, kind, item.get("id"), item)
        conversation.answer(item.get("id"), item.get("error") or item.get("output"), item.get("error"))
    elif kind == "function_call" or (kind.endswith("_call") and "call_id" in item):
        _take_call(conversation, kind, item.get("call_id"), item)


def _take_call(conversation: Conversation, kind: str, call_id: Json, item: dict[str, Json]) -> None:
    conversation.continue_turn()
    if kind in ("function_call", "mcp_call"):
        conversation.call(call_id, item.get("name"), item.get("arguments"))
    else:
        given = {key: item[key] for key in ("input", "action", "actions", "operation") if key in item}
        conversation.call(call_id, item.get("name") or kind.removesuffix("_call"), given)
