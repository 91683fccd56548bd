"""OpenAI chat messages, and the trace-file record that holds them."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from trodden.errors import TroddenError
from trodden.readers.decoding import excerpt, parse, sound, sound_text
from trodden.readers.envelope import envelope_of, wrap
from trodden.trace import Call, Trace, Transcript, Utterance
from trodden.values import Json

_TEXT_PARTS = ("text", "input_text", "output_text")


def transcript_of(messages: Sequence[Json]) -> Transcript:
    """What a conversation holds. Results stay undecoded, since most of them are never looked at."""
    if not isinstance(messages, list | tuple):
        raise TroddenError(f"`messages` must be a list of chat messages, not {excerpt(messages)}")
    transcript = Transcript()
    instructions = []
    waiting: list[Call] = []
    for number, message in enumerate(messages, 1):
        try:
            if not isinstance(message, dict):
                message = _as_object(message)
            role = message.get("role")
            if role == "assistant":
                waiting += _take_turn(message, transcript)
            elif role in ("tool", "function"):
                _take_result(message, waiting)
            elif role == "user":
                text, other = _text_of(message.get("content"))
                transcript.said.append(Utterance(text, transcript.turns))
                transcript.opaque |= other
            elif role in ("system", "developer"):
                instructions.append(_text_of(message.get("content"))[0])
            else:
                raise TroddenError(
                    f"`role` must be system, developer, user, assistant or tool, not {excerpt(role)}"
                )
        except TroddenError as error:
            raise TroddenError(f"message {number}: {error}") from None
    transcript.instructions = "\n\n".join(instructions)
    return transcript


def trace_of(record: dict[str, Json]) -> Trace:
    """The trace in one record of a trace file."""
    if not isinstance(record, dict):
        raise TroddenError(f"a trace must be an object with `messages`, not {excerpt(record)}")
    if "messages" not in record:
        raise TroddenError("it has no `messages`; a trace is an object with a list of OpenAI chat messages")
    return wrap(transcript_of(record["messages"]), record)


def record_of(trace: Trace) -> dict[str, Json]:
    """The record of a trace file that reads as this trace."""
    return {**envelope_of(trace), "messages": _messages_of(trace.transcript)}


def _as_object(message: Json) -> dict[str, Json]:
    """Agents append the OpenAI client's own message objects to their conversation."""
    if not hasattr(message, "model_dump"):
        raise TroddenError(f"it must be an object with a `role`, not {excerpt(message)}")
    return dict(message.model_dump())


def _is_text(part: Json) -> bool:
    return isinstance(part, dict) and part.get("type") in _TEXT_PARTS and isinstance(part.get("text"), str)


def _text_of(content: Json) -> tuple[str, bool]:
    """The text of a message, and whether it holds anything else."""
    if isinstance(content, str):
        return sound_text(content), False
    if content is None:
        return "", False
    if not isinstance(content, list):
        raise TroddenError(f"`content` must be text, a list of parts or null, not {excerpt(content)}")
    texts = []
    for part in content:
        if isinstance(part, str):
            texts.append(part)
        elif _is_text(part):
            texts.append(part["text"])
        elif isinstance(part, dict) and part.get("type") == "tool_use":
            raise TroddenError("`tool_use` parts are not OpenAI chat; give the calls as `tool_calls`")
    return sound_text("\n".join(texts)), len(texts) < len(content)


def _take_turn(message: dict[str, Json], transcript: Transcript) -> list[Call]:
    turn = transcript.turns
    if text := _text_of(message.get("content"))[0]:
        transcript.replies.append(Utterance(text, turn))
    entries = message.get("tool_calls") or []
    if not isinstance(entries, list | tuple):
        raise TroddenError(f"`tool_calls` must be a list, not {excerpt(entries)}")
    if not entries and message.get("function_call"):
        entries = [message["function_call"]]
    calls = [_call_of(entry, turn) for entry in entries]
    transcript.calls += calls
    transcript.turns += 1
    return calls


def _call_of(entry: Json, turn: int) -> Call:
    function = entry.get("function", entry) if isinstance(entry, dict) else None
    name = function.get("name") if isinstance(function, dict) else None
    if not isinstance(function, dict) or not isinstance(name, str) or not name:
        raise TroddenError("a tool call has no `function.name`")
    # Reading another library's `args` as no arguments at all would teach a wrong call.
    elsewhere = "arguments" not in function and ("args" in function or "input" in function)
    if elsewhere:
        raise TroddenError(f"the call to {excerpt(name)} must hold its arguments in `function.arguments`")
    arguments = _arguments_of(function.get("arguments"))
    return Call(_id_of(entry.get("id")), sound_text(name), arguments or {}, turn, None, arguments is None)


def _arguments_of(given: Json) -> dict[str, Json] | None:
    """None where the model wrote something unreadable, which is its mistake and not the recording's."""
    try:
        if isinstance(given, str):
            given = parse(given) if given.strip() else None
        if given is None:
            return {}
        return sound(given) if isinstance(given, dict) else None
    except TroddenError:
        return None


def _id_of(given: Json) -> str:
    return sound_text(str(given)) if isinstance(given, str | int) else ""


def _take_result(message: dict[str, Json], waiting: list[Call]) -> None:
    """A result that answers no call is dropped: it cannot be told what was asked."""
    place = _answered(waiting, _id_of(message.get("tool_call_id")), message.get("name"))
    if place is None:
        return
    call = waiting.pop(place)
    content = message.get("content")
    if isinstance(content, str) or (isinstance(content, list) and content and all(map(_is_text, content))):
        call.text = _text_of(content)[0]
    else:
        call.text = msgspec.json.encode(sound(content)).decode()
    if message.get("is_error") or message.get("isError") or message.get("status") == "error":
        call.flagged = True


def _answered(waiting: list[Call], call_id: str, name: Json) -> int | None:
    """Ids may be reused, missing or empty, so the latest turn, then the name, then the order break ties."""
    places = [place for place, call in enumerate(waiting) if call_id and call.id == call_id]
    if len(places) == 1:
        return places[0]
    places = places or [place for place, call in enumerate(waiting) if not (call_id and call.id)]
    return min(places, key=lambda place: (-waiting[place].turn, waiting[place].name != name), default=None)


def _messages_of(transcript: Transcript) -> list[Json]:
    said, calls = defaultdict(list), defaultdict(list)
    for utterance in transcript.said:
        said[utterance.turn].append({"role": "user", "content": utterance.text})
    for call in transcript.calls:
        calls[call.turn].append(call)
    replies = {reply.turn: reply.text for reply in transcript.replies}

    messages: list[Json] = []
    if transcript.instructions:
        messages.append({"role": "system", "content": transcript.instructions})
    for turn in range(transcript.turns):
        messages += said[turn]
        messages.append({"role": "assistant", "content": replies.get(turn)})
        if calls[turn]:
            messages[-1]["tool_calls"] = [_request(call) for call in calls[turn]]
            messages += [_answer(call) for call in calls[turn] if call.text is not None]
    messages += said[transcript.turns]
    if transcript.opaque:
        # What it was is not kept, but a reader must still see that the words are not the whole request.
        first = next(message for message in messages if message["role"] == "user")
        first["content"] = [{"type": "text", "text": first["content"]}, {"type": "omitted"}]
    return messages


def _request(call: Call) -> Json:
    function = {"name": call.name, "arguments": msgspec.json.encode(call.arguments).decode()}
    return {"id": call.id, "type": "function", "function": function}


def _answer(call: Call) -> Json:
    answer = {"role": "tool", "tool_call_id": call.id, "name": call.name, "content": call.text}
    return {**answer, "is_error": True} if call.flagged else answer
