"""A draft with the guards that the casebook gives it."""

from typing import NamedTuple

from trodden.procedures.expressions import Get, nodes
from trodden.procedures.model import Invoke, flatten
from trodden.values import Path
from trodden_services.proposer.requests.assembly import Draft
from trodden_services.proposer.requests.facts import Guard
from trodden_services.proposer.requests.rehearsal import Trial


class Fit(NamedTuple):
    draft: Draft
    guards: list[Guard]
    supports: list[Trial]
    unfit: set[str]
    """The wordings that it cannot serve."""
    doubts: list[Trial]
    """The counter-examples that its guards let through."""

    @property
    def calls(self) -> list[Invoke]:
        return [step for step in flatten(tuple(self.draft.steps)) if isinstance(step, Invoke)]

    @property
    def heeded(self) -> set[Path]:
        """The fields that its telling guards look at, or that its calls are given."""
        used = [guard.condition for guard in self.guards if guard.telling]
        used += [value for call in self.calls for value in call.arguments.values()]
        return {node.path[-1:] for each in used for node in nodes(each) if isinstance(node, Get)}
