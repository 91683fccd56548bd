"""A look-up before and after it is given conditions."""

from dataclasses import dataclass

from trodden.catalogue import Catalogue
from trodden.procedures.expressions import IT, Expr, Ref, Where, names, rewrite
from trodden.procedures.model import ForEach, Invoke, Procedure, Require, Scopes, Step, Trigger
from trodden_services.proposer.candidates import permits
from trodden_services.proposer.places import Listing

ITEM = "item"
MOST_READS = 20
"""A longer list is left to the model, which is unlikely to want all of it."""


@dataclass(frozen=True)
class Plan:
    """One read, made once or for each item of a list in the triggering result."""

    trigger: Trigger
    inputs: dict[str, str]
    tool: str
    arguments: dict[str, Expr]
    """With a listing, these know the item as `it`."""
    listing: Listing | None = None
    over: Expr | None = None

    def procedure(
        self, agent: str, catalogue: Catalogue, conditions: list[Expr], scopes: Scopes
    ) -> Procedure:
        steps: tuple[Step, ...] = tuple(Require(c) for c in conditions if IT not in names(c))
        arguments = {
            name: rewrite(value, lambda node: Ref(ITEM) if node == Ref(IT) else node)
            for name, value in sorted(self.arguments.items())
        }
        call = Invoke("answer", self.tool, arguments)
        if self.over is None:
            steps += (call,)
        else:
            over = self.over
            for condition in conditions:
                over = Where(over, condition) if IT in names(condition) else over
            steps += (ForEach(ITEM, over, MOST_READS, (call,)),)
        return Procedure(agent, (self.trigger,), self.inputs, steps, permits(steps, catalogue), scopes=scopes)
