"""Writes a pool out as a procedure."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from trodden.procedures.expressions import AMBIENT, Const, Expr, Ref, Where, apply, get, names, nodes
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
    Sift,
    Step,
    expressions,
    rewritten,
)
from trodden.values import Json, Path, canonical, type_name
from trodden_services.proposer.candidates import permits
from trodden_services.proposer.places import Listing, Place
from trodden_services.proposer.profile import Profile
from trodden_services.proposer.requests.layout import nested, reads_first, with_checks
from trodden_services.proposer.requests.phrasings import Phraser, givens, most_borne_out
from trodden_services.proposer.requests.pooling import Member, Pool
from trodden_services.proposer.requests.routes import Choice, Node
from trodden_services.proposer.requests.selection import EACH, Rule, agreed
from trodden_services.proposer.requests.wordings import Wordings

_SHORTEST_LIMIT = 10
_MOST_WAYS = 4
_ALL = re.compile(
    r"\b(?:all (?:of|the|my|our|their|his|her|future|past)|every(?! (?:day|week|month|time)))\b"
)
_ALONE = "_must_be_alone"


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
        steps = nested(with_checks(self.steps, [*map(Require, guards), *map(Ensure, ensures)]))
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
    draft.steps = reads_first(draft.steps, profile)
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
    paged = any(other.paged for _, other in alike)
    return Invoke(name, node.tool, arguments, profile.pagings[node.tool] if paged else None)


def _choose(item: str, choice: Choice, pool: Pool, draft: Draft) -> Iterator[Step]:
    rules, pick = pool.rules(item), choice.rounds[0]
    picks = [rule for rule in rules if rule.pick != EACH]
    # With two lists in play, there is no telling which of them "all" is said of.
    loopable = len(picks) < len(rules) and sum(not parameter for _, parameter in pool.options) == 1
    says_all = [loopable and _says_all(member) for member in pool.members]
    looping = pool.loops_over(item) or all(says_all)
    rules = [rule for rule in rules if rule.pick == EACH] if looping or not picks else picks
    sift = _sift(item, choice, rules, pool, draft.profile) if rules[0].filter.read else None
    ways = [rule.filter.on(choice.over) for rule in rules]
    kept = Ref(sift.name) if sift else agreed(ways[:_MOST_WAYS])
    telling = [
        member.is_telling(item, rules) or (looping and said)
        for member, said in zip(pool.members, says_all, strict=True)
    ]
    draft.witnesses.update(
        [m.contested[item, r] for m in pool.members for r in rules if (item, r) in m.contested][:1]
    )
    longest = max(len(part.rounds) for route in pool.routes if isinstance(part := route.parts[item], Choice))
    limit = min(LONGEST_LOOP, max(_SHORTEST_LIMIT, 2 * longest))
    if pick.listing:
        draft.subjects[item] = (pick.tool, pick.listing)
        paged = any(isinstance(s, Invoke) and s.tool == pick.tool and s.paging for s in draft.steps)
        page = None if paged else draft.profile.page(pick.tool, pick.listing)
        alone = not any(telling) and not sift and not any(isinstance(node, Where) for node in nodes(kept))
        full = {draft.profile.tasks[r.trace.id] for r in pool.routes if _size(r.parts[item]) == page}
        usual = len(full) >= max(2, sum(len(member.tasks) for member in pool.members) / 4)
        if (
            page
            and not alone
            and not usual
            and not (any(telling) and any(rule.pick == "first" for rule in rules))
        ):
            yield short_of_a_page(pick.listing.of(Ref(names(choice.over)[0])), page)
    if sift:
        yield replace(sift, until_one=all(telling) and not looping)
    if any(telling) and not all(telling):
        # A phrasing that has only ever met one item has not shown whether it means one of them or all.
        name = item + _ALONE
        draft.inputs[name] = "boolean"
        draft.phrasings = [
            Phrasing(phrasing.parts, phrasing.fixed | {name: not told})
            for phrasing, told in zip(draft.phrasings, telling, strict=True)
        ]
        yield Require(apply("implies", Ref(name), apply("equals", apply("count", kept), Const(1))))
    if looping:
        yield Require(apply("at_most", Const(1), apply("count", kept)))
        yield ForEach(item, kept, limit, ())
    elif sift:
        yield Let(item, apply("first" if any(telling) else "only", kept))
    else:
        yield Let(
            item, agreed([rule.on(choice.over) for rule in rules]) if any(telling) else apply("only", kept)
        )


def _says_all(member: Member) -> bool:
    return _ALL.search(member.wording) is not None


def is_alone_input(name: str) -> bool:
    return name.endswith(_ALONE)


def short_of_a_page(items: Expr, page: int) -> Require:
    """A full page may hide more, and only the first item is sure to be on it."""
    return Require(apply("at_most", apply("count", items), Const(page - 1)))


def _sift(item: str, choice: Choice, rules: list[Rule], pool: Pool, profile: Profile) -> Sift:
    name = rules[0].filter.read
    node = next(part for route in pool.routes if isinstance(part := route.parts.get(name), Node))
    each, detail = f"each_{item}", f"each_{name}"
    read = replace(_invoke(name, node, pool, profile), name=detail)
    tests = [rule.filter.condition(detail) for rule in rules if rule.filter.read == name]
    limit = min(LONGEST_LOOP, max(_SHORTEST_LIMIT, 2 * max(_size(r.parts[item]) for r in pool.routes)))
    body = rewritten(read, lambda node: Ref(each) if node == Ref(item) else node)
    # An item whose status was never seen before is not simply one to pass over.
    known = [
        Require(apply("one_of", get(Ref(detail), path), Const(_usual_statuses(node.tool, path, profile))))
        for path in sorted({r.filter.path for r in rules if r.filter.read == name and r.filter.test == "is"})
    ]
    return Sift(f"fitting_{item}s", choice.over, limit, (body, *known), each, agreed(tests[:_MOST_WAYS]))


def _usual_statuses(tool: str, path: Path, profile: Profile) -> list[Json]:
    place = Place(None, path)
    return [value for value in profile.statuses(tool, place) if profile.is_common_value(tool, place, value)]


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


def _inline_constants(draft: Draft) -> None:
    """An input that every phrasing fixes alike is a constant."""
    first = draft.phrasings[0].fixed
    same = {n: v for n, v in first.items() if all(n in p.fixed and p.fixed[n] == v for p in draft.phrasings)}

    def inline(node: Expr) -> Expr:
        return Const(same[node.name]) if isinstance(node, Ref) and node.name in same else node

    draft.inputs = {name: kind for name, kind in draft.inputs.items() if name not in same}
    draft.phrasings = [
        Phrasing(p.parts, {n: v for n, v in p.fixed.items() if n not in same}) for p in draft.phrasings
    ]
    draft.steps = [rewritten(step, inline) for step in draft.steps]
