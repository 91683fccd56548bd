"""What the history tells an operator. It holds no trace content."""

from msgspec import Struct

from trodden.errors import TroddenError
from trodden.events import Forgotten, State, Target
from trodden.policy import Policy
from trodden.standing import Standing
from trodden.values import Json


class Change(Struct, frozen=True):
    at: float
    state: State
    reason: str


class Entry(Struct, frozen=True):
    standing: Standing
    policy: Policy
    changes: tuple[Change, ...]
    validated: float = 0.0
    """When it was first checked, or last revalidated."""


class Moment(Struct, frozen=True):
    """One line of a version's timeline."""

    at: float
    what: str
    detail: str


class Answer(Struct, frozen=True):
    """The result of an SQL query."""

    columns: list[str]
    rows: list[list[Json]]
    truncated: bool


class Erasure(Struct, frozen=True):
    """The receipt for a `forget`."""

    id: str
    at: float
    by: str
    agent: str
    kind: Target
    traces: int
    procedures: tuple[str, ...]
    waits: tuple[str, ...]
    """In words, what is not erased yet."""

    @classmethod
    def of(cls, event: Forgotten, *waits: str) -> "Erasure":
        return cls(
            event.id, event.at, event.by, event.agent, event.kind, len(event.episodes), event.versions, waits
        )


class FleetStatus(Struct, frozen=True):
    caught_up: bool
    """Every service has dealt with every event and no tick is due, so nothing changes until more comes."""
    lag: dict[str, int]
    """By service, the events that it has yet to deal with."""
    ticks_due: int
    dead_letters: int
    stranded_replays: int
    """Requests for replays that wait while no running verifier has a sandbox."""


STRANDED_REPLAYS = (
    "the terms say that there is a sandbox, but no running verifier has one, so the fleet cannot catch up; "
    "set sandbox under [verifier], and start the verifier again"
)


def find(entries: list[Entry], prefix: str) -> Entry:
    found = [entry for entry in entries if prefix and entry.standing.id.startswith(prefix)]
    if not found:
        raise TroddenError(
            f"no procedure has an id that starts with {prefix!r}; `trodden list` shows the ids"
        )
    if len(found) > 1:
        ids = ", ".join(entry.standing.id for entry in found[:5])
        raise TroddenError(f"{len(found)} ids start with {prefix!r} ({ids}); give more of the one you mean")
    return found[0]
