"""What an operator needs on the day of an incident: the pauses, and the calls that were issued."""

from typing import Literal, TypeAlias

from msgspec import Struct

from trodden.events.topics import Event, Topic

Fate: TypeAlias = Literal["issued", "unknown", "failed", "ok"]
"""`issued` has no result yet. `unknown` has one that does not say whether the call took effect."""


class CallReport(Struct, frozen=True, forbid_unknown_fields=True):
    """It holds neither arguments nor a result. The id names the version."""

    id: str
    tool: str
    writes: bool
    fate: Fate


class CallsReported(Event, frozen=True, kw_only=True):
    """Calls that Trodden issued in one conversation are about to be made, or have come back."""

    topic = Topic.EXECUTIONS
    trace: str
    calls: tuple[CallReport, ...]

    @property
    def key(self) -> str:
        return self.trace

    @property
    def announces_a_write(self) -> bool:
        return any(call.writes and call.fate == "issued" for call in self.calls)


class PauseOrdered(Event, frozen=True, kw_only=True):
    """Stops or resumes all serving for an agent, or for `ANY_AGENT`. Of each, the latest by `at` stands."""

    topic = Topic.PAUSES
    paused: bool
    by: str
    reason: str
