"""The events that services exchange. Each belongs to one topic, and order holds only within one key.

An event's id derives from its causes, so one that is delivered twice changes nothing.
"""

from enum import StrEnum
from typing import ClassVar, Literal, TypeAlias

from msgspec import Struct

from trodden.catalogue import Catalogue, Tool
from trodden.evidence import Case, Observation, Sighting, Tie
from trodden.policy import Policy
from trodden.procedures.model import Procedure
from trodden.trace import Trace

State: TypeAlias = Literal["candidate", "shadow", "active", "suspended", "quarantined", "rejected", "retired"]
LIVE: frozenset[State] = frozenset({"candidate", "shadow", "active", "suspended"})
ANY_AGENT = "*"

Cause: TypeAlias = Literal["terms", "age", "doubt", "retry", "quarantine", "sweep", "operator"]
"""Why a version is revalidated. An operator asks for a `sweep` of all, or as `operator` names one."""
RERUN = "rerun-"
"""Begins the id of a revalidation's replay, which must run afresh and withdraws no evidence."""


class Topic(StrEnum):
    SETTINGS = "settings"
    ARRIVALS = "arrivals"
    TRACES = "traces"
    SIGHTINGS = "sightings"
    CASES = "cases"
    PROPOSALS = "proposals"
    REVALIDATIONS = "revalidations"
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


class RevalidationRequested(Event, frozen=True, kw_only=True):
    """From the historian or an operator: check a version again, against today's terms and sandbox."""

    topic = Topic.REVALIDATIONS
    version: str
    cause: Cause
    occasion: str = ""
    """The same while nothing has come of it, so that the historian does not ask twice."""
    by: str = ""


class ReplayRequested(Event, frozen=True, kw_only=True):
    """Asks for a sandbox run. The answer is an `Observed` whose `answers` is this event's id."""

    topic = Topic.REPLAYS
    procedure: Procedure
    reads: tuple[str, ...]
    """The catalogue's read tools; a trace's other calls are its writes."""
    cases: tuple[Case, ...]
    policy: Policy = Policy()
    """Its rules and scopes bind in the sandbox as they do when it is served."""
    hard: tuple[str, ...] = ()
    """The ids of the traces to make hard cases from."""
    ties: tuple[Tie, ...] = ()

    @property
    def key(self) -> str:
        return self.id


class ProbeRequested(ReplayRequested, frozen=True, kw_only=True):
    """Asks what reads show once a draft's writes are made. The answer is a `Probed`, and is no evidence."""

    tools: tuple[Tool, ...]
    """The reads that may be tried."""
    built_from: tuple[str, ...]
    supersedes: tuple[str, ...]


class Probed(Event, frozen=True, kw_only=True):
    """A draft with its read-backs, ready to be proposed. The first for each draft stands."""

    topic = Topic.CASES
    draft: str
    procedure: Procedure
    built_from: tuple[str, ...]
    supersedes: tuple[str, ...]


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
    cause: Cause | None = None
    """Set if this is a revalidation."""
    untried: int | None = None
    """For a candidate or a quarantined version: how many traces that felled its ancestors have expired."""


class Observed(FamilyEvent, frozen=True, kw_only=True):
    topic = Topic.EVIDENCE
    observations: tuple[Observation, ...]
    answers: str = ""
    fair: bool = False
    """Of traces as they came, and not from the casebook, which favours what is rare."""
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
    automatic: bool = False
    """No person gave it, so none need ask for the revalidation that may end it."""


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
    felled_by: tuple[str, ...] = ()
    """The traces on which it was wrong."""
    validated: float = 0.0
    """When it was first checked, or last revalidated."""
    doubted: float | None = None
    """Since when traces have cast a doubt on it that no revalidation has looked into."""
    unproven: bool = False
    """Its latest revalidation in a sandbox did not pass."""
    since: float | None = None
    """When its family was last quarantined. Only evidence from after then counts for it."""
    orders: int = 0
    """How many quarantine orders `since` takes in."""
    held: bool = False
    """Quarantined by an operator, and none has asked for its revalidation."""
    on_probation: bool = False
    """Quarantined, but revalidated, and so watched for fresh evidence."""


EVENTS: tuple[type[Event], ...] = (
    Configured,
    TraceArrived,
    OutcomeRecorded,
    TraceRecorded,
    Sighted,
    CaseFiled,
    Tick,
    Proposed,
    RevalidationRequested,
    ReplayRequested,
    ProbeRequested,
    Probed,
    Checked,
    Observed,
    Approved,
    QuarantineOrdered,
    StateChanged,
)
