"""How every version stood when the history was last written. It holds no trace content."""

from msgspec import Struct

from trodden.errors import TroddenError
from trodden.events import State
from trodden.policy import Policy
from trodden.standing import Standing


class Change(Struct, frozen=True):
    at: float
    state: State
    reason: str


class Entry(Struct, frozen=True):
    standing: Standing
    policy: Policy
    changes: tuple[Change, ...]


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
