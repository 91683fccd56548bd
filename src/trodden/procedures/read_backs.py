"""Read-backs: reads after a write, made only so that a postcondition can see whether it took effect."""

import re

from trodden.procedures.expressions import names
from trodden.procedures.model import Ensure, Invoke, Procedure, expressions, flatten
from trodden.trace import Call

_NOT_THERE = re.compile(
    r"^(Key|Lookup)Error|\b404\b|not.?found|no such|does not exist|\bno( \w+){1,3} found", re.IGNORECASE
)


def read_backs(procedure: Procedure) -> frozenset[str]:
    """The names of those steps."""
    late: set[str] = set()
    written = False
    for step in flatten(procedure.steps):
        if not isinstance(step, Ensure):
            late.difference_update(*map(names, expressions(step)))
        if isinstance(step, Invoke):
            if procedure.tools[step.tool].effect != "read":
                written = True
            elif written:
                late.add(step.name)
    return frozenset(late)


def is_not_there(call: Call) -> bool:
    return call.status != "ok" and _NOT_THERE.search(call.text or "") is not None
