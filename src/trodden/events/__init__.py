"""The events that services exchange. Each belongs to one topic, and order holds only within one key.

An event's id derives from its causes, so one that is delivered twice changes nothing.
"""

from trodden.events.erasures import Forgotten, Target
from trodden.events.families import (
    Approved,
    Checked,
    FamilyEvent,
    Observed,
    QuarantineOrdered,
    StateChanged,
    Withdrawn,
)
from trodden.events.learning import (
    CaseFiled,
    Configured,
    OutcomeRecorded,
    Probed,
    ProbeRequested,
    Proposed,
    ReplayRequested,
    RevalidationRequested,
    Sighted,
    SpansArrived,
    Tick,
    TraceArrived,
    TraceRecorded,
)
from trodden.events.topics import ANY_AGENT, CONTENT_TOPICS, LIVE, RERUN, Cause, Event, State, Terms, Topic

__all__ = [
    "ANY_AGENT",
    "CONTENT_TOPICS",
    "EVENTS",
    "LIVE",
    "RERUN",
    "Approved",
    "CaseFiled",
    "Cause",
    "Checked",
    "Configured",
    "Event",
    "FamilyEvent",
    "Forgotten",
    "Observed",
    "OutcomeRecorded",
    "ProbeRequested",
    "Probed",
    "Proposed",
    "QuarantineOrdered",
    "ReplayRequested",
    "RevalidationRequested",
    "Sighted",
    "SpansArrived",
    "State",
    "StateChanged",
    "Target",
    "Terms",
    "Tick",
    "Topic",
    "TraceArrived",
    "TraceRecorded",
    "Withdrawn",
]

EVENTS: tuple[type[Event], ...] = (
    Configured,
    TraceArrived,
    SpansArrived,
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
    Withdrawn,
    StateChanged,
    Forgotten,
)
