"""Puts a draft's steps in order, and into their loops."""

from collections.abc import Sequence

from trodden.procedures.expressions import names
from trodden.procedures.model import (
    Ensure,
    ForEach,
    Invoke,
    Let,
    Require,
    Step,
    expressions,
)
from trodden_services.proposer.profile import Profile


def _dependents(steps: Sequence[Step], roots: set[str]) -> list[bool]:
    """For each step, whether it is one of the roots or uses one, however indirectly."""
    found, marks = set(roots), []
    for step in steps:
        name = step.name if isinstance(step, Invoke | Let | ForEach) else ""
        marks.append(
            name in found or any(used in found for expr in expressions(step) for used in names(expr))
        )
        found |= {name} if marks[-1] and name else set()
    return marks


def reads_first(steps: list[Step], profile: Profile) -> list[Step]:
    late = _dependents(
        steps, {s.name for s in steps if isinstance(s, Invoke) and s.tool not in profile.reads}
    )
    return [step for _, step in sorted(zip(late, steps, strict=True), key=lambda pair: pair[0])]


def with_checks(steps: list[Step], checks: list[Require | Ensure]) -> list[Step]:
    """Each check goes right after the last step that it needs."""
    defined = {
        step.name: index for index, step in enumerate(steps) if isinstance(step, Invoke | Let | ForEach)
    }
    placed: list[tuple[int, Step]] = list(enumerate(steps))
    placed += [(max((defined.get(name, -1) for name in names(c.condition)), default=-1), c) for c in checks]
    return [step for _, step in sorted(placed, key=lambda pair: pair[0])]


def nested(steps: list[Step]) -> tuple[Step, ...]:
    """Move whatever uses a loop's item into the loop, which then stands where the last of those did."""
    loop = next((step for step in steps if type(step) is ForEach), None)
    if loop is None:
        return tuple(steps)
    inside = _dependents(steps, {loop.name})
    end = max(index for index, within in enumerate(inside) if within)
    body = [step for step, within in zip(steps, inside, strict=True) if within and step is not loop]
    before = [step for step, within in zip(steps[:end], inside, strict=False) if not within]
    return (
        *nested(before),
        ForEach(loop.name, loop.over, loop.limit, nested(body)),
        *nested(steps[end + 1 :]),
    )
