"""The edits to an agent's graph, and the versions that come of them."""

from typing import Literal, TypeAlias

from msgspec import Struct

from trodden.events.topics import Event, Topic
from trodden.graph.model import Graph

Origin: TypeAlias = Literal["refit", "refinement", "import", "rollback"]


class GraphProposed(Event, frozen=True, kw_only=True):
    topic = Topic.EDITS
    edit: str
    """Names the change, whichever version it is made to. None is tried twice."""
    origin: Origin
    reason: str
    base: int
    """The version that it changes. 0 is the empty graph."""
    graph: Graph
    trial: Graph
    """The same, made without the held-out tasks. This is what is scored."""
    basis: str = ""
    """For a refit: names all that it was made from, the cases aside."""
    sketch: tuple[str, ...] = ()
    """For a refit: the lowest digests of its cases, which tell how far the casebook has moved since."""


class Score(Struct, frozen=True):
    """The mean log chance that each graph gave to the held-out steps. Higher is better."""

    steps: int
    before: float
    after: float


class GraphScored(Event, frozen=True, kw_only=True):
    topic = Topic.EDITS
    proposal: str
    score: Score


class GraphOrdered(Event, frozen=True, kw_only=True):
    """From an operator: commit this `graph` as it is, or else that of the version it `restores`."""

    topic = Topic.EDITS
    by: str
    reason: str
    graph: Graph | None = None
    restores: int = 0


class GraphDecided(Event, frozen=True, kw_only=True):
    """Only the promoter says this."""

    topic = Topic.GRAPHS
    answers: str
    """The id of the proposal or the order."""
    reason: str
    edit: str = ""
    """Empty for an order, and for an edit that another version overtook, which may be tried again."""
    score: Score | None = None


class GraphCommitted(GraphDecided, frozen=True, kw_only=True):
    version: int
    """Counts from 1 for each agent. The highest is served."""
    origin: Origin
    graph: Graph
    trial: Graph | None = None
    """Stands in for `graph` when edits are scored, if that has learned from the held-out tasks."""
    by: str = ""


class GraphRejected(GraphDecided, frozen=True, kw_only=True):
    """The graph stays as it was."""
