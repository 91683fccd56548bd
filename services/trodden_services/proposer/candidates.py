"""What synthesis hands to the decider, and the parts that every procedure is finished with."""

from collections.abc import Iterable
from typing import NamedTuple

from trodden.catalogue import Catalogue
from trodden.procedures.model import Invoke, Permit, Procedure, Step, flatten
from trodden.trace import Trace


class Candidate(NamedTuple):
    procedure: Procedure
    built_from: tuple[str, ...]
    supersedes: tuple[str, ...] = ()


def permits(steps: tuple[Step, ...], catalogue: Catalogue) -> dict[str, Permit]:
    tools = [catalogue.tools[step.tool] for step in flatten(steps) if isinstance(step, Invoke)]
    return {
        tool.name: Permit(tool.effect, tool.signature) for tool in sorted(tools, key=lambda tool: tool.name)
    }


def shared_scopes(traces: Iterable[Trace]) -> tuple[str, ...]:
    """The scopes that every caller held, among the traces that record any."""
    held = [set(trace.scopes) for trace in traces if trace.scopes is not None]
    return tuple(sorted(set.intersection(*held))) if held else ()
