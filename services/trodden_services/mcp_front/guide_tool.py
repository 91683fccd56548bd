"""The graph's advice as an MCP tool. MCP shows no conversation, so it goes by the calls made here."""

from collections import deque

from mcp.types import CallToolResult, TextContent, Tool, ToolAnnotations
from msgspec.structs import replace

from trodden.link import Link
from trodden.memory import Memory
from trodden.trace import Call, Transcript, Utterance
from trodden.values import Json
from trodden_services.mcp_front.directory import Directory

NAME = "trodden_guide"
_MOST_CALLS = 200
_TOOL = Tool(
    name=NAME,
    description="Advice from earlier episodes: which tool tends to come next, and what has gone wrong here. "
    "Ask as you begin a task, and when you are unsure or stuck. It calls nothing.",
    input_schema={
        "type": "object",
        "properties": {
            "request": {"type": "string", "description": "What the user last asked for, in their words."},
            "new": {"type": "boolean", "description": "True if you have called no tool for this task yet."},
        },
        "required": ["request", "new"],
    },
    annotations=ToolAnnotations(read_only_hint=True),
)


class GuideTool:
    def __init__(self, link: Link, directory: Directory, offered: bool) -> None:
        self.offered = offered
        self._memory, self._directory = Memory(link), directory
        self._calls: deque[Call] = deque(maxlen=_MOST_CALLS)

    def listed(self) -> list[Tool]:
        return [_TOOL] if self.offered and NAME not in self._directory.places("tools") else []

    def saw(self, call: Call) -> None:
        if self.offered:
            self._calls.append(call)

    def call(self, arguments: dict[str, Json]) -> CallToolResult:
        request, new = arguments.get("request"), arguments.get("new")
        if not isinstance(request, str) or not isinstance(new, bool):
            problem = "give `request` as text, and `new` as true or false"
            return CallToolResult(content=[TextContent(text=problem)], is_error=True)
        if new:
            self._calls.clear()
        calls = [replace(call, turn=turn) for turn, call in enumerate(self._calls)]
        transcript = Transcript(said=[Utterance(request, 0)], calls=calls, turns=len(calls))
        advice = self._memory.guide(transcript, self._directory.places("tools").keys())
        return CallToolResult(content=[TextContent(text=advice.text or "There is no advice for this step.")])
