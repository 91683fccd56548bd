"""Tells amounts, which have a usual range, from numbers that only name something."""

import re
from typing import NamedTuple

from trodden.procedures.expressions import Expr, apply
from trodden.procedures.words import amount_in
from trodden.values import Json, Path, type_name
from trodden_services.proposer.profile import Profile
from trodden_services.proposer.requests.facts import Facts, Field
from trodden_services.proposer.requests.phrasings import MANY_TASKS

_IDENTIFIER = re.compile(r"(^|[_\W])(ids?|ID|number|no|zip|phone|ref|seq|sequence)$|[a-z]Id$")
_BOOKKEEPING = re.compile(r"(_ms|[a-z]Ms)$|latency|elapsed|version|revision|rate_?limit")
_EPOCH_SECONDS = 1e9
_LEAST_SERIAL = 100_000
_CROWDED = 16
"""Amounts that lay this close together would have been repeated about eight times."""


class Quantity(NamedTuple):
    value: Expr
    values: list[tuple[str, float]]
    """With their tasks."""


def quantity_of(field: Field, facts: Facts, profile: Profile) -> Quantity | None:
    values, value = facts.values(field), field.value
    if facts.tasks >= MANY_TASKS and all(isinstance(text, str) for _, text in values):
        values, value = [(task, amount_in(text)) for task, text in values], apply("amount", value)
    return Quantity(value, values) if is_amount((field.subject, *field.place.path), values, profile) else None


def is_amount(path: Path, values: list[tuple[str, Json]], profile: Profile) -> bool:
    if not values or (path and (_IDENTIFIER.search(path[-1]) or _BOOKKEEPING.search(path[-1]))):
        return False
    if not all(type_name(number) == "number" and abs(number) < _EPOCH_SECONDS for _, number in values):
        return False
    by_task = dict(values)
    numbers = set(by_task.values())
    varied = len(numbers) >= max(MANY_TASKS, len(by_task) / 2)
    whole = all(isinstance(number, int) for number in numbers)
    return not (varied and whole and _name_things(numbers, len(by_task), profile))


def _name_things(numbers: set[int], tasks: int, profile: Profile) -> bool:
    """They never repeat, as serial numbers do not, or records are looked up by them."""
    low, high = min(numbers), max(numbers)
    one_length = low >= _LEAST_SERIAL and len(str(low)) == len(str(high))
    if len(numbers) == tasks and (one_length or tasks**2 >= _CROWDED * (high - low)):
        return True
    looked_up = (profile.arguments(*key) for key in profile.parameters if key[0] in profile.reads)
    return any(all(n in keys or str(n) in keys for n in numbers) for keys in looked_up)
