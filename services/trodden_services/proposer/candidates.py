"""What synthesis hands to the decider, and the parts that every procedure is finished with."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from trodden.catalogue import Catalogue
from trodden.procedures.model import Invoke, Permit, Procedure, Scopes, Step, flatten
from trodden.trace import Trace

_MOST_ROLES = 6


class Candidate(NamedTuple):
    procedure: Procedure
    built_from: tuple[str, ...]
    supersedes: tuple[str, ...] = ()
    supports: Mapping[str, str] = {}
    """For a writer: the traces on which it is right, each with its task."""


def permits(steps: tuple[Step, ...], catalogue: Catalogue) -> dict[str, Permit]:
    tools = [catalogue.tools[step.tool] for step in flatten(steps) if isinstance(step, Invoke)]
    return {
        tool.name: Permit(tool.effect, tool.signature) for tool in sorted(tools, key=lambda tool: tool.name)
    }


def shared_scopes(traces: Iterable[Trace]) -> Scopes:
    """The least that callers held, role by role, among the traces that record scopes.

    Where there are too many sets for each to be a role, it is what all of them had in common.
    """
    held = Counter(frozenset(trace.scopes) for trace in traces if trace.scopes is not None)
    if not held or frozenset() in held:
        return ()
    common = frozenset.intersection(*held)
    roles = sorted(held, key=lambda scopes: (-held[scopes], sorted(scopes)))
    least = [common] if common and len(roles) > _MOST_ROLES else roles[:_MOST_ROLES]
    return tuple(sorted(tuple(sorted(role)) for role in least if not any(other < role for other in least)))
