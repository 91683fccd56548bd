"""How much evidence earns authority."""

from typing import Annotated

from msgspec import Meta, Struct

Share = Annotated[float, Meta(gt=0, lt=1)]
Count = Annotated[int, Meta(ge=1)]


class Policy(Struct, frozen=True, forbid_unknown_fields=True):
    name: str = "default"
    confidence: Share = 0.95
    usefulness: Share = 0.6
    """The least share of a look-up's reads that the agent must have gone on to make."""
    usefulness_bound: Share = 0.3
    """What the lower bound on that share must exceed."""
    rightness_bound: Share = 0.95
    """What the lower bound on a writer being right must reach."""
    phrasing_tasks: Count = 3
    """Right tasks that each phrasing needs before it may start a writer."""
    edition_tasks: Count = 10
    """Agreeing tasks that a procedure needs before it may run under changed instructions."""
    constant_tasks: Count = 5
    """Tasks that must share a value before a procedure may hold it."""
    holdout: Annotated[float, Meta(ge=0, le=1)] = 0.02
    """The share of recorded conversations that go to the agent, to keep the comparison alive."""
    lab: bool = False
    """For benchmarks: one task confirmed in a sandbox makes a writer active, without approval."""


DEFAULT = Policy()
LAB = Policy(name="lab", phrasing_tasks=1, edition_tasks=1, constant_tasks=2, lab=True)
