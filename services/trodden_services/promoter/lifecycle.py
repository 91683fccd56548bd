"""The lifecycle of a version, as one table."""

from enum import Enum, auto
from typing import TypeAlias

from trodden.events import LIVE, State


class Fact(Enum):
    QUARANTINED = auto()
    """An operator quarantined its family, or one of the family was wrong after it had passed."""
    MALFORMED = auto()
    WAITING = auto()
    """Replays that the verifier asked for are unanswered."""
    WRONG = auto()
    USELESS = auto()
    SUPERSEDED = auto()
    LACKING = auto()
    EARNED = auto()


Facts: TypeAlias = dict[Fact, str]
"""What is so of a version, in words. A fact that is absent or empty does not hold."""

# The first row that fits decides. Rejected, retired and quarantined versions fit none, and so stay.
# fmt: off
TABLE: tuple[tuple[frozenset[State] | set[State], Fact, State], ...] = (
    (LIVE,          Fact.QUARANTINED, "quarantined"),
    ({"candidate"}, Fact.MALFORMED,   "rejected"),
    ({"candidate"}, Fact.WAITING,     "candidate"),
    ({"candidate"}, Fact.WRONG,       "rejected"),
    (LIVE,          Fact.SUPERSEDED,  "retired"),
    (LIVE,          Fact.MALFORMED,   "suspended"),
    ({"suspended"}, Fact.WAITING,     "suspended"),
    (LIVE,          Fact.USELESS,     "rejected"),
    (LIVE,          Fact.LACKING,     "shadow"),
    ({"shadow"},    Fact.WAITING,     "shadow"),
    (LIVE,          Fact.EARNED,      "active"),
)
# fmt: on


def next_state(state: State, facts: Facts) -> tuple[State, str] | None:
    """The state that a version belongs in, and why. None if it has come to rest."""
    return next(
        ((to, facts[fact]) for states, fact, to in TABLE if state in states and facts.get(fact)), None
    )
