"""Whether tools' results still have the shape that a procedure relies on."""

from collections import defaultdict
from collections.abc import Iterable

from trodden.procedures.evaluation import Evaluator, evaluator
from trodden.procedures.expressions import Apply, Expr, Get, Ref, names, nodes
from trodden.procedures.functions import Unavailable
from trodden.procedures.model import RESULT, AfterResult, Invoke, Procedure, expressions, flatten
from trodden.trace import Call


class Reliance:
    """The fields that a procedure takes from whole results, and the shapes that it asks of them."""

    def __init__(self, procedure: Procedure) -> None:
        steps = list(flatten(procedure.steps))
        sources = [(step.name, step.tool) for step in steps if isinstance(step, Invoke)]
        sources += [(RESULT, each.tool) for each in procedure.triggers if isinstance(each, AfterResult)]
        used = [node for step in steps for expr in expressions(step) for node in nodes(expr)]
        checks: defaultdict[str, list[tuple[str, Evaluator, bool]]] = defaultdict(list)
        for name, tool in sources:
            checks[tool] += [
                (name, evaluator(node), isinstance(node, Apply))
                for node in used
                if _is_about_shape(node) and set(names(node)) == {name}
            ]
        self._checks = {tool: found for tool, found in checks.items() if found}

    def misfit(self, calls: Iterable[Call]) -> str:
        """The first tool whose result does not fit. An empty or failed one has no shape to judge."""
        for call in calls:
            if call.name in self._checks and call.status == "ok" and call.result and not self._fits(call):
                return call.name
        return ""

    def _fits(self, call: Call) -> bool:
        try:
            return all(
                value({name: call.result}) or not is_test for name, value, is_test in self._checks[call.name]
            )
        except Unavailable:
            return False


_reliances: dict[str, Reliance] = {}
_MOST_RELIANCES = 20_000


def reliance_of(procedure: Procedure) -> Reliance:
    if len(_reliances) >= _MOST_RELIANCES:
        _reliances.clear()
    if (reliance := _reliances.get(procedure.id)) is None:
        reliance = _reliances[procedure.id] = Reliance(procedure)
    return reliance


def _is_about_shape(node: Expr) -> bool:
    if isinstance(node, Apply) and node.function == "shaped":
        return isinstance(node.arguments[0], Ref) or _is_about_shape(node.arguments[0])
    return isinstance(node, Get) and isinstance(node.of, Ref)
