"""Anthropic messages."""

from collections.abc import Sequence

from trodden.errors import TroddenError
from trodden.readers.conversation import Conversation, as_object
from trodden.readers.decoding import excerpt
from trodden.trace import Transcript
from trodden.values import Json

_CALLS = ("tool_use", "mcp_tool_use")
_RESULTS = ("tool_result", "mcp_tool_result")


def transcript_of(messages: Sequence[Json], system: Json = None) -> Transcript:
    conversation = Conversation()
    if system:
        conversation.instruct(system)
    return conversation.read(messages, _take)


def is_message(message: dict[str, Json]) -> bool:
    """Only its tool blocks tell one from a chat message."""
    blocks = message.get("content")
    return isinstance(blocks, list) and any(
        isinstance(block, dict) and block.get("type") in (*_CALLS, *_RESULTS) for block in blocks
    )


def _take(conversation: Conversation, message: dict[str, Json]) -> None:
    role, content = message.get("role"), message.get("content")
    if isinstance(content, list | tuple):
        blocks = [{"type": "text", "text": b} if isinstance(b, str) else as_object(b) for b in content]
    elif isinstance(content, str | None):
        blocks = [{"type": "text", "text": content or ""}]
    else:
        raise TroddenError(f"`content` must be text or a list of blocks, not {excerpt(content)}")
    if role == "assistant":
        _take_turn(conversation, blocks)
    elif role == "user":
        said = [block for block in blocks if not _take_result(conversation, block)]
        if said or not blocks:
            conversation.hear(said)
    elif role == "system":
        conversation.instruct(blocks)
    else:
        raise TroddenError(f"`role` must be user or assistant in Anthropic messages, not {excerpt(role)}")


def _take_turn(conversation: Conversation, blocks: list[dict[str, Json]]) -> None:
    """The API reads assistant messages that follow each other as one turn."""
    conversation.continue_turn()
    for block in blocks:
        if _take_result(conversation, block):
            continue
        conversation.continue_turn()
        if block.get("type") in _CALLS:
            conversation.call(block.get("id"), block.get("name"), block.get("input"))
        else:
            conversation.reply([block])


def _take_result(conversation: Conversation, block: dict[str, Json]) -> bool:
    if block.get("type") not in _RESULTS:
        return False
    conversation.answer(block.get("tool_use_id"), block.get("content", ""), block.get("is_error"))
    return True
