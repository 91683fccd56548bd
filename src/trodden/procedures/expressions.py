"""The expression tree in which arguments and conditions are written."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from msgspec import Struct

from trodden.values import Json, Path

IT = "it"
"""The item in hand inside `Where` and `Each`."""
NOW = "now"
"""When the run began, as ISO 8601 text."""
SAID = "said"
"""Everything that the user has said so far."""
CALLED = "called"
"""The names of the tools that had answered before the trigger."""
INSTRUCTIONS = "instructions"
"""The agent's system prompt. Only a whole request is given it."""
EARLIER = "earlier"
"""For a look-up: the latest result of each tool before the trigger."""
AMBIENT = {NOW: "string", SAID: "string", CALLED: "array", INSTRUCTIONS: "string", EARLIER: "object"}
"""The names that every procedure may use, with their types."""


class _Node(Struct, frozen=True, tag_field="op", tag=str.lower, forbid_unknown_fields=True):
    pass


class Const(_Node, frozen=True):
    value: Json


class Ref(_Node, frozen=True):
    """An input, an earlier step's value, a loop's item or an ambient name."""

    name: str


class Get(_Node, frozen=True):
    of: "Expr"
    path: Path


class Apply(_Node, frozen=True):
    """One of `functions.FUNCTIONS`."""

    function: str
    arguments: tuple["Expr", ...]


class Where(_Node, frozen=True):
    """The items of a list that meet a condition."""

    of: "Expr"
    condition: "Expr"


class Each(_Node, frozen=True):
    """A list with one value for each item of another."""

    of: "Expr"
    value: "Expr"


class Record(_Node, frozen=True):
    fields: dict[str, "Expr"]


Expr: TypeAlias = Const | Ref | Get | Apply | Where | Each | Record


def apply(function: str, *arguments: Expr) -> Apply:
    return Apply(function, arguments)


def get(of: Expr, path: Path) -> Expr:
    return Get(of, path) if path else of


def cued(cue: str) -> Apply:
    """The value that the instructions give after these words."""
    return apply("value_after", Ref(INSTRUCTIONS), Const(cue))


def children(expr: Expr) -> tuple[Expr, ...]:
    match expr:
        case Get(of):
            return (of,)
        case Apply(_, arguments):
            return arguments
        case Where(of, inner) | Each(of, inner):
            return of, inner
        case Record(fields):
            return tuple(fields.values())
    return ()


def nodes(expr: Expr) -> Iterator[Expr]:
    yield expr
    for child in children(expr):
        yield from nodes(child)


def names(expr: Expr) -> list[str]:
    """The names that an expression refers to, in order of first use."""
    return list(dict.fromkeys(node.name for node in nodes(expr) if isinstance(node, Ref)))


def rewrite(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """The expression with `change` applied to every node, leaves first."""
    match expr:
        case Get(of, path):
            expr = Get(rewrite(of, change), path)
        case Apply(function, arguments):
            expr = Apply(function, tuple(rewrite(argument, change) for argument in arguments))
        case Where(of, inner) | Each(of, inner):
            expr = type(expr)(rewrite(of, change), rewrite(inner, change))
        case Record(fields):
            expr = Record({key: rewrite(value, change) for key, value in fields.items()})
    return change(expr)
