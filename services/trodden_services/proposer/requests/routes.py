"""One successful trace, reduced to the steps that its writes need and named so that like traces line up."""

from dataclasses import dataclass, field

from trodden.procedures.expressions import AMBIENT, Expr, names
from trodden.trace import Call, Trace
from trodden.values import Json, digest
from trodden_services.proposer.requests.givens import Given, Request
from trodden_services.proposer.requests.meanings import Pick


@dataclass
class Node:
    """A call, or several that differ only in the item that they are about."""

    tool: str
    writes: bool
    arguments: dict[str, list[Expr]]
    needed: bool = False
    """A write, or a read that a write or the request's words depend on. Other reads can only feed guards."""
    paged: bool = False
    """The agent went on to further pages."""

    @property
    def uses(self) -> list[str]:
        return [
            name
            for _, ways in sorted(self.arguments.items())
            for name in names(ways[0])
            if name not in AMBIENT
        ]


@dataclass
class Choice:
    """How the writes used a list."""

    over: Expr
    rounds: list[Pick]
    details: dict[str, list[tuple[Json, Call]]] = field(default_factory=dict)
    """By the name of a read that was made item by item: each item, with its call."""


@dataclass
class Route:
    trace: Trace
    request: Request
    parts: dict[str, Node | Choice | Given] = field(default_factory=dict)
    """Each comes after those that it uses."""
    ties: list[Expr] = field(default_factory=list)
    """Conditions that account for words of the request which no call used."""

    @property
    def key(self) -> str:
        """The same for routes that make the same calls from the same sources."""
        outline: list[Json] = []
        for name, part in self.parts.items():
            if isinstance(part, Choice):
                outline.append([name, part.over])
            elif isinstance(part, Node) and part.needed:
                sources = {
                    p: sorted(set(names(ways[0])) - set(AMBIENT)) for p, ways in part.arguments.items()
                }
                outline.append(
                    [name, part.tool, {p: used for p, used in sources.items() if used or part.writes}]
                )
        return digest(outline, self.ties)
