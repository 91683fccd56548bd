"""The lifecycle of a version, as one table."""

from enum import Enum, auto
from typing import TypeAlias

from trodden.events import LIVE, State


class Fact(Enum):
    QUARANTINED = auto()
    """An operator quarantined its family, or one of the family failed after it had passed."""
    BARRED = auto()
    """Its quarantine lacks a revalidation that passed, or fresh evidence."""
    REQUALIFYING = auto()
    REVALIDATING = auto()
    UNPROVEN = auto()
    """Its latest revalidation in a sandbox did not pass."""
    DOUBTED = auto()
    """Results have changed shape, or a failed trace that may yet be excused did what it would do."""
    FALLEN = auto()
    """Its usefulness, or the outcomes of what it served, have lately fallen."""
    MALFORMED = auto()
    WAITING = auto()
    """Replays that the verifier asked for are unanswered."""
    WRONG = auto()
    USELESS = auto()
    SUPERSEDED = auto()
    ERASED = auto()
    """It held values of someone who was forgotten."""
    LACKING = auto()
    EARNED = auto()


Facts: TypeAlias = dict[Fact, str]
"""What is so of a version, in words. A fact that is absent or empty does not hold."""

# The first row that fits decides. Rejected and retired versions fit none, and so stay.
# fmt: off
TABLE: tuple[tuple[frozenset[State] | set[State], Fact, State], ...] = (
    (LIVE,            Fact.QUARANTINED,  "quarantined"),
    ({"quarantined"}, Fact.QUARANTINED,  "quarantined"),
    (LIVE,            Fact.ERASED,       "retired"),
    ({"quarantined"}, Fact.BARRED,       "quarantined"),
    ({"quarantined"}, Fact.REQUALIFYING, "shadow"),
    ({"candidate"},   Fact.MALFORMED,    "rejected"),
    ({"candidate"},   Fact.WAITING,      "candidate"),
    ({"candidate"},   Fact.WRONG,        "rejected"),
    (LIVE,            Fact.SUPERSEDED,   "retired"),
    (LIVE,            Fact.MALFORMED,    "suspended"),
    (LIVE,            Fact.REVALIDATING, "suspended"),
    ({"suspended"},   Fact.WAITING,      "suspended"),
    (LIVE,            Fact.UNPROVEN,     "suspended"),
    (LIVE,            Fact.DOUBTED,      "suspended"),
    (LIVE,            Fact.USELESS,      "rejected"),
    (LIVE,            Fact.LACKING,      "shadow"),
    (LIVE,            Fact.FALLEN,       "shadow"),
    ({"shadow"},      Fact.WAITING,      "shadow"),
    (LIVE,            Fact.EARNED,       "active"),
)
# fmt: on


def next_state(state: State, facts: Facts) -> tuple[State, str] | None:
    """The state that a version belongs in, and why. None if it has come to rest."""
    return next(
        ((to, facts[fact]) for states, fact, to in TABLE if state in states and facts.get(fact)), None
    )
