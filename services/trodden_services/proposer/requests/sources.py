"""Guards on the types of the values that a writer acts on, which hold however few its tasks are."""

from collections.abc import Iterator, Sequence

from trodden.procedures.expressions import Apply, Const, Expr, Get, Ref, apply, names, nodes
from trodden.procedures.model import ForEach, Invoke, Let, expressions
from trodden.replay.claims import value_of
from trodden.values import canonical, type_name
from trodden_services.proposer.requests.assembly import Draft
from trodden_services.proposer.requests.facts import Facts
from trodden_services.proposer.requests.guards import rows_of
from trodden_services.proposer.requests.rehearsal import Trial


def source_guards(draft: Draft, supports: Sequence[Trial], guards: Sequence[Expr]) -> Iterator[Expr]:
    """Those that `guards` do not already imply."""
    rows = rows_of(supports)
    shapes = {names(g)[0] for g in guards if isinstance(g, Apply) and g.function == "shaped"}
    actions = [step for step in draft.steps if isinstance(step, Invoke | Let | ForEach)]
    read = {step.name for step in actions if not isinstance(step, Invoke) or step.tool in draft.profile.reads}
    for name in sorted({name for s in actions if isinstance(s, ForEach) for name in names(s.over)} - shapes):
        # It is the shape that notices a sign of further pages.
        if name in read and (shape := Facts(rows, [name]).shape(name)):
            yield apply("shaped", Ref(name), Const(dict.fromkeys(shape, "any")))
    sources: list[Expr] = [
        node
        for step in actions
        for expr in expressions(step)
        for node in nodes(expr)
        if isinstance(node, Get)
    ]
    sources += [expr for step in actions if isinstance(step, Invoke) for expr in expressions(step)]
    for source in {canonical(source): source for source in sources}.values():
        root = source.of if isinstance(source, Get) else source
        if isinstance(root, Ref) and root.name in read - shapes:
            types = {type_name(value_of(source, scope)) for _, scope in rows}
            if types and "null" not in types:
                yield apply("is_a", source, Const(sorted(types)))
