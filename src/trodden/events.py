"""The events that services exchange. Each belongs to one topic, and order holds only within one key.

An event's id derives from its causes, so one that is delivered twice changes nothing.
"""

from enum import StrEnum
from typing import ClassVar, Literal, TypeAlias

from msgspec import Struct

from trodden.catalogue import Catalogue
from trodden.evidence import Case, Observation, Sighting
from trodden.policy import Policy
from trodden.procedures.model import Procedure
from trodden.trace import Trace

State: TypeAlias = Literal["candidate", "shadow", "active", "suspended", "quarantined", "rejected", "retired"]
LIVE: frozenset[State] = frozenset({"candidate", "shadow", "active", "suspended"})
ANY_AGENT = "*"


class Topic(StrEnum):
    SETTINGS = "settings"
    ARRIVALS = "arrivals"
    TRACES = "traces"
    SIGHTINGS = "sightings"
    CASES = "cases"
    PROPOSALS = "proposals"
    REPLAYS = "replays"
    EVIDENCE = "evidence"
    LIFECYCLE = "lifecycle"


CONTENT_TOPICS = frozenset({Topic.ARRIVALS, Topic.TRACES, Topic.CASES, Topic.REPLAYS})
"""These carry what people said and what tools returned, so they expire. The others are permanent."""


class Terms(Struct, frozen=True):
    """What an agent's procedures are judged under."""

    catalogue: Catalogue = Catalogue()
    policy: Policy = Policy()
    sandbox: bool = False


class Event(Struct, frozen=True, kw_only=True):
    topic: ClassVar[Topic]

    id: str
    agent: str
    at: float
    """Seconds since the epoch. Only events from outside read a clock; the rest inherit their cause's time."""

    @property
    def key(self) -> str:
        return self.agent


class Configured(Event, frozen=True, kw_only=True):
    """Sets an agent's terms. Those of `ANY_AGENT` hold for agents that have none of their own."""

    topic = Topic.SETTINGS
    terms: Terms


class TraceArrived(Event, frozen=True, kw_only=True):
    """A trace as it came from outside. It may repeat or continue one that came before."""

    topic = Topic.ARRIVALS
    trace: Trace

    @property
    def key(self) -> str:
        return self.trace.id


class OutcomeRecorded(Event, frozen=True, kw_only=True):
    """The historian joins it with its trace, in either order, and records the trace's next revision."""

    topic = Topic.ARRIVALS
    trace: str
    success: bool

    @property
    def key(self) -> str:
        return self.trace


class TraceRecorded(Event, frozen=True, kw_only=True):
    """Only the historian says this: a trace that is new, or a new revision of one."""

    topic = Topic.TRACES
    case: Case

    @property
    def key(self) -> str:
        return self.case.trace.id


class Sighted(Event, frozen=True, kw_only=True):
    """The historian has joined an arrival. One that has lost its file learns from these what is not news."""

    topic = Topic.SIGHTINGS
    sighting: Sighting

    @property
    def key(self) -> str:
        return self.sighting.name


class CaseFiled(Event, frozen=True, kw_only=True):
    """Offers a trace to its agent's casebook."""

    topic = Topic.CASES
    case: Case
    shape: str
    """The casebook samples within each shape, so that rare ones are kept."""


class Tick(Event, frozen=True, kw_only=True):
    """Time passes for one agent: the proposer generalises, and old cases expire."""

    topic = Topic.CASES


class Proposed(Event, frozen=True, kw_only=True):
    topic = Topic.PROPOSALS
    procedure: Procedure
    built_from: tuple[str, ...]
    """The tasks that determined it. They never count for it."""
    supersedes: tuple[str, ...] = ()
    """Versions of its family that retire once it is active."""


class ReplayRequested(Event, frozen=True, kw_only=True):
    """Asks for a sandbox run. The answer is an `Observed` whose `answers` is this event's id."""

    topic = Topic.REPLAYS
    procedure: Procedure
    reads: tuple[str, ...]
    """The catalogue's read tools; a trace's other calls are its writes."""
    cases: tuple[Case, ...]
    policy: Policy = Policy()
    """Its rules and scopes bind in the sandbox as they do when it is served."""

    @property
    def key(self) -> str:
        return self.id


class FamilyEvent(Event, frozen=True, kw_only=True):
    family: str
    version: str

    @property
    def key(self) -> str:
        return self.family


class Checked(FamilyEvent, frozen=True, kw_only=True):
    """The verifier's word on a version under some terms. It is given again when they change."""

    topic = Topic.EVIDENCE
    procedure: Procedure
    built_from: tuple[str, ...]
    supersedes: tuple[str, ...]
    policy: Policy
    sandbox: bool
    basis: str = ""
    """Names the terms that it was checked under."""
    problems: tuple[str, ...]
    """What the structural checker found."""
    awaits: tuple[str, ...]
    """The replays that must all be answered before the version may leave `candidate`."""


class Observed(FamilyEvent, frozen=True, kw_only=True):
    topic = Topic.EVIDENCE
    observations: tuple[Observation, ...]
    answers: str = ""
    policy: str = ""
    """The stamp of the policy that it was judged under."""


class Approved(FamilyEvent, frozen=True, kw_only=True):
    topic = Topic.EVIDENCE
    by: str
    reason: str


class QuarantineOrdered(FamilyEvent, frozen=True, kw_only=True):
    """From an operator, or from a `Memory` that saw a postcondition fail. It binds the whole family."""

    topic = Topic.EVIDENCE
    by: str
    reason: str


class StateChanged(FamilyEvent, frozen=True, kw_only=True):
    """Only the promoter says this. It stands alone: the latest for each version is the whole authority."""

    topic = Topic.LIFECYCLE
    sequence: int
    """Counts the changes of this version. The highest stands."""
    state: State
    reason: str
    procedure: Procedure
    triggers: tuple[int, ...]
    """The triggers that have earned the right to start it."""
    policy: Policy
    sandbox: bool
    counter_examples: tuple[str, ...] = ()
    """The tasks on which it was wrong."""
    basis: str = ""
    """That of its latest check, once all that the check awaits has been answered."""
    editions: tuple[str, ...] = ()
    """The editions of the instructions that it has qualified for since it was built."""
    settled: bool = False
    """A look-up with so much evidence that a sample of new traces is enough to keep watch on it."""


EVENTS: tuple[type[Event], ...] = (
    Configured,
    TraceArrived,
    OutcomeRecorded,
    TraceRecorded,
    Sighted,
    CaseFiled,
    Tick,
    Proposed,
    ReplayRequested,
    Checked,
    Observed,
    Approved,
    QuarantineOrdered,
    StateChanged,
)
