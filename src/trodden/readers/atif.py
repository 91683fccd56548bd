"""Trajectories in Harbor's Agent Trajectory Interchange Format."""

from trodden.errors import TroddenError
from trodden.readers.conversation import Conversation, object_in, objects_in
from trodden.readers.decoding import excerpt
from trodden.readers.envelope import wrap
from trodden.trace import Trace
from trodden.values import Json

_CONTINUED = "the trajectory goes on in another file (`continued_trajectory_ref`); join their `steps`"


def is_trajectory(record: dict[str, Json]) -> bool:
    return "steps" in record and str(record.get("schema_version")).startswith("ATIF")


def trace_of(record: dict[str, Json]) -> Trace:
    transcript = Conversation().read(record["steps"], _take, "step")
    agent = object_in(record, "agent")
    fields = {
        "id": record.get("trajectory_id") or record.get("session_id"),
        "model": agent.get("model_name"),
        "timestamp": next((step["timestamp"] for step in record["steps"] if step.get("timestamp")), None),
        "flaws": [_CONTINUED] if record.get("continued_trajectory_ref") else None,
    }
    others = {key: value for key, value in record.items() if key != "steps"}
    return wrap(transcript, {**fields, **others, "agent": agent.get("name")})


def _take(conversation: Conversation, step: dict[str, Json]) -> None:
    source = step.get("source")
    if object_in(step, "extra").get("is_sidechain"):
        # A subagent's steps are another conversation.
        return
    if source == "system":
        conversation.instruct(step.get("message"))
    elif source == "user":
        conversation.hear(step.get("message"))
    elif source == "agent":
        _take_turn(conversation, step)
    else:
        raise TroddenError(f"`source` must be system, user or agent, not {excerpt(source)}")


def _take_turn(conversation: Conversation, step: dict[str, Json]) -> None:
    conversation.begin_turn()
    conversation.reply(step.get("message"))
    for call in objects_in(step, "tool_calls"):
        conversation.call(call.get("tool_call_id"), call.get("function_name"), call.get("arguments"))
    for result in objects_in(object_in(step, "observation"), "results"):
        extra = object_in(result, "extra")
        failed = extra.get("tool_result_is_error") or extra.get("is_error")
        conversation.answer(result.get("source_call_id"), result.get("content"), failed)
