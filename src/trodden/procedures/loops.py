"""The items that a loop runs over, and those that a sift keeps."""

from collections.abc import Callable

from trodden.procedures.checks import Stop
from trodden.procedures.evaluation import Pending, Scope, typed_evaluator
from trodden.procedures.model import ForEach, Sift
from trodden.procedures.render import wording
from trodden.values import Json


def bounded_items(step: ForEach) -> Callable[[Scope], list[Json]]:
    over = typed_evaluator(step.over, "array")

    def items_in(scope: Scope) -> list[Json]:
        items: list[Json] = over(scope)
        if len(items) > step.limit:
            raise Stop("abstained", f"there are more than {step.limit} items, in: {wording(step)}")
        return items

    return items_in


def sifter(step: Sift) -> Callable[[Scope, Callable[[Scope], None]], list[Json]]:
    """The function takes the scope, and a way to make the step's reads for one item."""
    items_in, holds = bounded_items(step), typed_evaluator(step.condition, "boolean")

    def sift(scope: Scope, read: Callable[[Scope], None]) -> list[Json]:
        kept, waiting = [], False
        for item in items_in(scope):
            read(inner := scope | {step.item: item})
            try:
                kept += [item] if holds(inner) else []
            except Pending:
                waiting = True
            if step.until_one and (kept or waiting):
                break
        if waiting:
            raise Pending
        return kept

    return sift
