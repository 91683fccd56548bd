"""What an agent may use right now. It is all that a `Memory` needs to know."""

from collections.abc import Collection, Iterable

from msgspec import Struct, field
from msgspec.structs import replace

from trodden.events import PauseOrdered, StateChanged, Terms
from trodden.graph.model import Graph
from trodden.policy import Policy
from trodden.recall import Grant


class Authority(Struct, frozen=True):
    active: tuple[StateChanged, ...] = ()
    """The latest word on each version that is active."""
    reads: tuple[str, ...] = ()
    """The catalogue's read tools."""
    policy: Policy = Policy()
    secret_fields: tuple[str, ...] = ()
    """What to redact besides the usual credentials."""
    pause: PauseOrdered | None = None
    """While there is one, no call is issued."""
    graph: Graph = field(default_factory=Graph)

    @classmethod
    def under(cls, terms: Terms, active: Iterable[StateChanged]) -> "Authority":
        return cls(tuple(active), tuple(sorted(terms.catalogue.reads)), terms.policy, terms.secret_fields)

    def without(self, families: Collection[str]) -> "Authority":
        return replace(self, active=tuple(change for change in self.active if change.family not in families))

    def paused_by(self, pause: PauseOrdered | None) -> "Authority":
        return replace(self, pause=pause)

    def advised_by(self, graph: Graph) -> "Authority":
        return replace(self, graph=graph)

    def grants(self) -> list[Grant]:
        return [Grant(change.procedure, change.triggers, change.editions) for change in self.active]
