"""Pools the phrasings whose traces can all be explained by one program."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from trodden.values import canonical
from trodden_services.proposer.profile import Profile
from trodden_services.proposer.requests.phrasings import most_borne_out
from trodden_services.proposer.requests.routes import Choice, Node, Route
from trodden_services.proposer.requests.selection import EACH, Rule, rules_borne_out, simplest

NEARLY_ALWAYS = 0.8
_FEW_TASKS = 5

Options = dict[tuple[str, str], list[Hashable]]
"""What is still possible for each open question: a write's argument, or the rule for a list."""


@dataclass
class Member:
    """One phrasing's routes."""

    wording: str
    routes: list[Route]
    tasks: set[str]
    options: Options
    contested: dict[tuple[str, Rule], str]
    """For each list and rule, a task in which the rule had several items to choose from."""
    habits: frozenset[str] | None
    """The tools that it nearly always read besides those that it needed; None with too few tasks to say."""
    often: frozenset[str]
    """Those that it read at least half the time."""

    def is_telling(self, item: str, rules: Sequence[Rule]) -> bool:
        return any((item, rule) in self.contested for rule in rules)


@dataclass
class Pool:
    members: list[Member]
    options: Options

    @property
    def routes(self) -> list[Route]:
        return [route for member in self.members for route in member.routes]

    def rules(self, item: str) -> list[Rule]:
        return simplest({rule for rule in self.options[item, ""] if isinstance(rule, Rule)})

    def loops_over(self, item: str) -> bool:
        return any(
            m.is_telling(item, [rule for rule in self.rules(item) if rule.pick == EACH]) for m in self.members
        )


def member_of(wording: str, routes: list[Route], profile: Profile) -> Member:
    allowed: dict[tuple[str, str], list[tuple[str, Sequence[Hashable]]]] = defaultdict(list)
    contested: dict[tuple[str, Rule], str] = {}
    for route in routes:
        task = profile.tasks[route.trace.id]
        for name, part in route.parts.items():
            if isinstance(part, Choice):
                rules = rules_borne_out(part, route.trace.clock, profile)
                allowed[name, ""].append((task, list(rules)))
                contested = {(name, rule): task for rule in rules if rules[rule]} | contested
            elif isinstance(part, Node) and part.writes:
                for parameter, ways in part.arguments.items():
                    allowed[name, parameter].append((task, list(dict.fromkeys(map(canonical, ways)))))
    options = {question: most_borne_out(answers) for question, answers in allowed.items()}
    tasks = {profile.tasks[route.trace.id] for route in routes}
    extra = Counter(
        tool
        for route in routes
        for tool in {p.tool for p in route.parts.values() if isinstance(p, Node) and p.uses and not p.needed}
    )
    habits = frozenset(tool for tool in extra if extra[tool] >= NEARLY_ALWAYS * len(routes))
    often = frozenset(tool for tool in extra if 2 * extra[tool] >= len(routes))
    return Member(
        wording, routes, tasks, options, contested, habits if len(tasks) >= _FEW_TASKS else None, often
    )


def pools(members: Sequence[Member]) -> Iterator[Pool]:
    waiting = sorted(
        (member for member in members if all(member.options.values())),
        key=lambda member: (not member.contested, -len(member.tasks), member.wording),
    )
    while waiting:
        pool, left = Pool(waiting[:1], waiting[0].options), []
        for member in waiting[1:]:
            shared = {
                q: [o for o in options if o in member.options[q]] for q, options in pool.options.items()
            }
            known = [other for other in (*pool.members, member) if other.habits is not None]
            if (
                all(other.often.issuperset(one.habits or ()) for one in known for other in known)
                and all(shared.values())
                and _keeps_filters(pool, Pool([member], member.options), Pool([], shared))
            ):
                pool = Pool([*pool.members, member], shared)
            else:
                left.append(member)
        yield pool
        waiting = left


def _keeps_filters(one: Pool, other: Pool, both: Pool) -> bool:
    """A phrasing that needs no filter must not gain one by the company that it keeps."""
    items = [name for name, parameter in one.options if not parameter]
    return all(
        len({bool(pool.rules(item)[0].filter.test) for pool in (one, other, both)}) == 1 for item in items
    )
