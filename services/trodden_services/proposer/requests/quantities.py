"""Tells amounts, which have a usual range, from numbers that only name something."""

import re
from typing import NamedTuple

from trodden.procedures.expressions import Expr, apply
from trodden.procedures.words import amount_in
from trodden.values import type_name
from trodden_services.proposer.requests.assembly import Draft
from trodden_services.proposer.requests.facts import Facts, Field
from trodden_services.proposer.requests.phrasings import MANY_TASKS

_IDENTIFIER = re.compile(r"(^|[_\W])(ids?|ID|number|no|zip|phone|ref|seq|sequence)$|[a-z]Id$")
_EPOCH_SECONDS = 1e9
_LEAST_SERIAL = 1000


class Quantity(NamedTuple):
    value: Expr
    values: list[tuple[str, float]]
    """With their tasks."""


def quantity_of(field: Field, facts: Facts, draft: Draft) -> Quantity | None:
    values, value = facts.values(field), field.value
    if not values or _IDENTIFIER.search((field.subject, *field.place.path)[-1]):
        return None
    if facts.tasks >= MANY_TASKS and all(isinstance(text, str) for _, text in values):
        values, value = [(task, amount_in(text)) for task, text in values], apply("amount", value)
    if not all(type_name(number) == "number" and abs(number) < _EPOCH_SECONDS for _, number in values):
        return None
    numbers = set(dict(values).values())
    whole = all(isinstance(number, int) for number in numbers)
    if whole and len(numbers) >= max(MANY_TASKS, facts.tasks / 2) and _name_things(numbers, facts, draft):
        return None
    return Quantity(value, values)


def _name_things(numbers: set[float], facts: Facts, draft: Draft) -> bool:
    """They run like a serial number, or records are looked up by them."""
    if len(numbers) >= 0.95 * facts.tasks and min(numbers) >= max(_LEAST_SERIAL, max(numbers) / 2):
        return True
    profile = draft.profile
    looked_up = (profile.arguments(*key) for key in profile.parameters if key[0] in profile.reads)
    return any(all(n in keys or str(n) in keys for n in numbers) for keys in looked_up)
