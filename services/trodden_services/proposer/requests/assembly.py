"""Writes a pool out as a procedure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import msgspec

from trodden.procedures.expressions import AMBIENT, Const, Expr, Ref, Where, apply, names, nodes, rewrite
from trodden.procedures.model import (
    LONGEST_LOOP,
    Ensure,
    ForEach,
    Invoke,
    Let,
    Phrasing,
    Procedure,
    Require,
    Scopes,
    Step,
    expressions,
)
from trodden.values import canonical, type_name
from trodden_services.proposer.candidates import permits
from trodden_services.proposer.places import Listing
from trodden_services.proposer.profile import Profile
from trodden_services.proposer.requests.phrasings import Phraser, givens, most_borne_out
from trodden_services.proposer.requests.pooling import Member, Pool
from trodden_services.proposer.requests.routes import Choice, Node
from trodden_services.proposer.requests.selection import EACH, agreed
from trodden_services.proposer.requests.wordings import Wordings

_SHORTEST_LIMIT = 10
_MOST_WAYS = 4


@dataclass
class Draft:
    """A procedure's parts in a row, before its guards are known."""

    agent: str
    profile: Profile
    members: list[Member] = field(default_factory=list)
    phrasings: list[Phrasing] = field(default_factory=list)
    inputs: dict[str, str] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    """A loop stands here with no body, and takes in whatever uses its item."""
    subjects: dict[str, tuple[str, Listing | None]] = field(default_factory=dict)
    """For each result and chosen item: its tool and, for an item, its listing."""
    optional: list[str] = field(default_factory=list)
    """Reads that stay only if a guard needs them."""
    witnesses: set[str] = field(default_factory=set)

    def procedure(
        self, guards: Sequence[Expr] = (), ensures: Sequence[Expr] = (), scopes: Scopes = ()
    ) -> Procedure:
        steps = _nested(_with_checks(self.steps, [*map(Require, guards), *map(Ensure, ensures)]))
        tools = permits(steps, self.profile.catalogue)
        last = [
            step.name for step in steps if isinstance(step, Invoke) and tools[step.tool].effect != "read"
        ][-1:]
        outputs: dict[str, Expr] = {"result": Ref(last[0])} if last else {}
        return Procedure(self.agent, tuple(self.phrasings), self.inputs, steps, tools, outputs, scopes)

    def drop_reads_unused_by(self, guards: Sequence[Expr]) -> None:
        used = {name for guard in guards for name in names(guard)}
        for step in reversed(list(self.steps)):
            if isinstance(step, Invoke) and step.name in self.optional and step.name not in used:
                self.steps.remove(step)
            else:
                used.update(name for expr in expressions(step) for name in names(expr))


def draft_of(agent: str, pool: Pool, profile: Profile, wordings: Wordings, habit: float) -> Draft | None:
    """`habit` is the share of tasks that must have made a read for it to be tried as a guard."""
    draft, phraser = Draft(agent, profile), Phraser(pool.routes, profile, wordings)
    for member in pool.members:
        if phrasing := phraser.phrasing(member.routes):
            draft.members.append(member)
            draft.phrasings.append(phrasing)
    if not draft.members:
        return None
    pool = Pool(draft.members, pool.options)
    model = pool.routes[0]
    draft.inputs = {name: type_name(given.value) for name, given in givens(model).items()}
    for name, part in model.parts.items():
        if isinstance(part, Choice):
            draft.steps += _choose(name, part, pool, draft)
        elif isinstance(part, Node) and part.needed:
            draft.steps.append(_invoke(name, part, pool, profile))
            draft.subjects |= {} if part.writes else {name: (part.tool, None)}
    _add_habitual_reads(draft, pool, habit)
    draft.steps += map(Require, model.ties)
    draft.steps = _reads_first(draft.steps, profile)
    _inline_constants(draft)
    return draft


def _invoke(name: str, node: Node, pool: Pool, profile: Profile) -> Invoke:
    """Each argument as most tasks had it. A read's argument that most did without is left out."""
    alike = [
        (profile.tasks[route.trace.id], other)
        for route in pool.routes
        if isinstance(other := route.parts.get(name), Node) and other.tool == node.tool
    ]
    arguments = {}
    for parameter in sorted({parameter for _, other in alike for parameter in other.arguments}):
        votes = [
            (task, list(map(canonical, other.arguments.get(parameter, []))) or [b""]) for task, other in alike
        ]
        best = pool.options[name, parameter] if node.writes else most_borne_out(votes)
        if ways := [way for way in best if isinstance(way, bytes) and way]:
            arguments[parameter] = msgspec.json.decode(ways[0], type=Expr)
    return Invoke(name, node.tool, arguments)


def _choose(item: str, choice: Choice, pool: Pool, draft: Draft) -> Iterator[Step]:
    rules, pick = pool.rules(item), choice.rounds[0]
    picks = [rule for rule in rules if rule.pick != EACH]
    looping = pool.loops_over(item)
    rules = [rule for rule in rules if rule.pick == EACH] if looping or not picks else picks
    kept = agreed([rule.filter.on(choice.over) for rule in rules][:_MOST_WAYS])
    telling = [member.is_telling(item, rules) for member in pool.members]
    draft.witnesses.update(
        [m.contested[item, r] for m in pool.members for r in rules if (item, r) in m.contested][:1]
    )
    longest = max(len(part.rounds) for route in pool.routes if isinstance(part := route.parts[item], Choice))
    limit = min(LONGEST_LOOP, max(_SHORTEST_LIMIT, 2 * longest))
    if pick.listing:
        draft.subjects[item] = (pick.tool, pick.listing)
        page = draft.profile.page(pick.tool, pick.listing)
        alone = not any(telling) and not any(isinstance(node, Where) for node in nodes(kept))
        full = {draft.profile.tasks[r.trace.id] for r in pool.routes if _size(r.parts[item]) == page}
        usual = len(full) >= max(2, sum(len(member.tasks) for member in pool.members) / 4)
        if (
            page
            and not alone
            and not usual
            and not (any(telling) and any(rule.pick == "first" for rule in rules))
        ):
            # A full page may hide more, and only the first item is sure to be on it.
            yield Require(
                apply("at_most", apply("count", pick.listing.of(Ref(names(choice.over)[0]))), Const(page - 1))
            )
    if any(telling) and not all(telling):
        # A phrasing that has only ever met one item has not shown whether it means one of them or all.
        name = f"{item}_must_be_alone"
        draft.inputs[name] = "boolean"
        draft.phrasings = [
            Phrasing(phrasing.parts, phrasing.fixed | {name: not told})
            for phrasing, told in zip(draft.phrasings, telling, strict=True)
        ]
        yield Require(apply("implies", Ref(name), apply("equals", apply("count", kept), Const(1))))
    if looping:
        yield Require(apply("at_most", Const(1), apply("count", kept)))
        yield ForEach(item, kept, limit, ())
    else:
        yield Let(
            item, agreed([rule.on(choice.over) for rule in rules]) if any(telling) else apply("only", kept)
        )


def _size(part: object) -> int:
    return len(part.rounds[0].items) if isinstance(part, Choice) else 0


def _add_habitual_reads(draft: Draft, pool: Pool, habit: float) -> None:
    tasks = {task for member in pool.members for task in member.tasks}
    makers: dict[tuple[str, str, tuple[str, ...]], tuple[Node, set[str]]] = {}
    for route in pool.routes:
        for name, part in route.parts.items():
            if isinstance(part, Node) and not part.needed:
                _, made = makers.setdefault((name, part.tool, tuple(part.uses)), (part, set()))
                made.add(draft.profile.tasks[route.trace.id])
    for (name, tool, _), (node, made) in makers.items():
        known = {
            *AMBIENT,
            *draft.inputs,
            *(s.name for s in draft.steps if isinstance(s, Invoke | Let | ForEach)),
        }
        step = _invoke(name, node, pool, draft.profile)
        usable = name not in known and known.issuperset(n for e in expressions(step) for n in names(e))
        if usable and len(made) >= habit * len(tasks):
            draft.steps.append(step)
            draft.subjects[name] = (tool, None)
            # Agents do not nearly always look at something that the request is about for no reason.
            if not any(tool in (member.habits or ()) for member in pool.members):
                draft.optional.append(name)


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


def _reads_first(steps: list[Step], profile: Profile) -> list[Step]:
    late = _dependents(
        steps, {s.name for s in steps if isinstance(s, Invoke) and s.tool not in profile.reads}
    )
    return [step for _, step in sorted(zip(late, steps, strict=True), key=lambda pair: pair[0])]


def _inline_constants(draft: Draft) -> None:
    """An input that every phrasing fixes alike is a constant."""
    first = draft.phrasings[0].fixed
    same = {n: v for n, v in first.items() if all(n in p.fixed and p.fixed[n] == v for p in draft.phrasings)}

    def inline(expr: Expr) -> Expr:
        return rewrite(expr, lambda n: Const(same[n.name]) if isinstance(n, Ref) and n.name in same else n)

    draft.inputs = {name: kind for name, kind in draft.inputs.items() if name not in same}
    draft.phrasings = [
        Phrasing(p.parts, {n: v for n, v in p.fixed.items() if n not in same}) for p in draft.phrasings
    ]
    for index, step in enumerate(draft.steps):
        match step:
            case Invoke(name, tool, arguments):
                draft.steps[index] = Invoke(name, tool, {p: inline(value) for p, value in arguments.items()})
            case Let(name, value):
                draft.steps[index] = Let(name, inline(value))
            case Require(condition):
                draft.steps[index] = Require(inline(condition))
            case ForEach(name, over, limit):
                draft.steps[index] = ForEach(name, inline(over), limit, ())


def _with_checks(steps: list[Step], checks: list[Require | Ensure]) -> list[Step]:
    """Each check goes right after the last step that it needs."""
    defined = {
        step.name: index for index, step in enumerate(steps) if isinstance(step, Invoke | Let | ForEach)
    }
    placed: list[tuple[int, Step]] = list(enumerate(steps))
    placed += [(max((defined.get(name, -1) for name in names(c.condition)), default=-1), c) for c in checks]
    return [step for _, step in sorted(placed, key=lambda pair: pair[0])]


def _nested(steps: list[Step]) -> tuple[Step, ...]:
    """Move whatever uses a loop's item into the loop, which then stands where the last of those did."""
    loop = next((step for step in steps if isinstance(step, ForEach)), None)
    if loop is None:
        return tuple(steps)
    inside = _dependents(steps, {loop.name})
    end = max(index for index, within in enumerate(inside) if within)
    body = [step for step, within in zip(steps, inside, strict=True) if within and step is not loop]
    before = [step for step, within in zip(steps[:end], inside, strict=False) if not within]
    return (
        *_nested(before),
        ForEach(loop.name, loop.over, loop.limit, _nested(body)),
        *_nested(steps[end + 1 :]),
    )
