"""Puts a route together from a trace's explained calls, and accounts for the request's other words."""

import re
from collections.abc import Callable
from functools import partial

from trodden.procedures.expressions import AMBIENT, IT, Expr, Ref, Where, apply, get, names, rewrite
from trodden.procedures.words import WORD, is_function_word, mentions, plain_words
from trodden.trace import Trace
from trodden.values import Json, Path
from trodden_services.proposer.places import fields_of
from trodden_services.proposer.profile import Profile, is_label
from trodden_services.proposer.requests.conditions import (
    Comparison,
    compared_place,
    comparisons,
    condition_on,
    is_conditional,
    lists_nothing,
)
from trodden_services.proposer.requests.givens import FIXED, Given, Request, Span, overlap
from trodden_services.proposer.requests.routes import Choice, Node, Route

_LONGEST_NAME = 60
_NAMED_BY_KIND = {
    "date": "day",
    "coming_day": "day",
    "past_day": "day",
    "next_weeks_day": "day",
    "period": "period",
    "time": "time",
    "duration": "minutes",
}


class Build:
    """Gathers a route's parts, naming each after its first use."""

    def __init__(self, request: Request, nodes: dict[str, Node], choices: dict[str, Choice]) -> None:
        self._request, self._nodes, self._choices = request, nodes, choices
        self.names: dict[str, str] = {}
        self._needed: set[str] = set()
        self._spans: dict[str, list[Span]] = {}
        self._ties: list[Expr] = []

    def take(self, name: str, hint: str, needed: bool = True) -> None:
        if name in AMBIENT or name == IT or name in (self._needed if needed else self.names):
            return
        if name in self._nodes:
            hint = self._nodes[name].tool.rpartition(".")[2]
            for parameter, ways in sorted(self._nodes[name].arguments.items()):
                for used in names(ways[0]):
                    self.take(used, parameter, needed)
        elif name in self._choices:
            for used in names(self._choices[name].over):
                self.take(used, f"{hint}s", needed)
            hint = "item"
        else:
            hint = _NAMED_BY_KIND.get(self._request.givens[name].kind, hint)
        if name not in self.names:
            stem = re.sub(r"\W+", "_", hint)
            spellings = (stem if count == 1 else f"{stem}_{count}" for count in range(1, len(self.names) + 3))
            self.names[name] = next(s for s in spellings if s not in (*self.names.values(), *AMBIENT, IT))
        self._needed |= {name} if needed else set()

    def _free(self, name: str) -> list[Span]:
        taken = [span for spans in self._spans.values() for span in spans]
        return [span for span in self._request.givens[name].spans if not any(overlap(span, t) for t in taken)]

    def place_givens(self) -> bool:
        """Give each input its places in the request, the longest first. False if one is left with none."""
        givens = self._request.givens
        waiting = [name for name in self.names if name in givens and name not in self._spans]
        for name in sorted(
            waiting, key=lambda name: min((start - end for start, end in givens[name].spans), default=0)
        ):
            self._spans[name] = self._free(name)
            if not self._spans[name] and givens[name].kind != FIXED:
                return False
        return True

    def offer(self, name: str, thorough: bool) -> None:
        """Keep a read that no write needs, if all that it uses is at hand."""
        new = self._new_givens(name)
        if new is not None and (thorough or not new):
            spans = [self._free(given) for given in new]
            firsts = [found[0] for found in spans if found]
            if all(spans) and not any(overlap(a, b) for i, a in enumerate(firsts) for b in firsts[:i]):
                self.take(name, "", needed=bool(new))
                self.place_givens()

    def _new_givens(self, name: str) -> list[str] | None:
        """None if it is about an item that no write was about."""
        if name in self.names:
            return []
        if name not in self._nodes:
            return [name] if name in self._request.givens else None
        inner = [self._new_givens(used) for used in self._nodes[name].uses]
        return (
            None if None in inner else list(dict.fromkeys(given for found in inner for given in found or ()))
        )

    def _unused_comparisons(self) -> list[Comparison]:
        found = comparisons(self._request)
        return [each for each in found if each.given.name not in self.names and self._free(each.given.name)]

    def compare_items(self, name: str) -> None:
        """Account for words such as "over 50" that say which items are meant."""
        for comparison in self._unused_comparisons():
            choice = self._choices[name]
            place = compared_place(comparison, choice.rounds[0].fitting[0], self._request)
            if place and not place.listing:
                test = comparison.on(get(Ref(IT), place.path))
                if self._narrow(name, test, place.path, comparison.holds):
                    self.take(comparison.given.name, "limit")
                    self.place_givens()

    def test(self, name: str, result: Json) -> None:
        """Account for a condition that the request sets on a result."""
        if not is_conditional(self._request):
            return
        if lists_nothing(result) and name in self._needed:
            self._ties.append(apply("is_empty", Ref(name)))
        for comparison in self._unused_comparisons():
            if condition := condition_on(name, result, comparison, self._request):
                self.take(name, "")
                self.take(comparison.given.name, "limit")
                self.place_givens()
                self._ties.append(condition)

    def _fits(self, name: str, path: Path, holds: Callable[[Json], bool]) -> bool:
        """Whether it holds of every item that was chosen."""
        rounds = self._choices[name].rounds if name in self._choices else []
        return all(holds(dict(fields_of(pick.fitting[0])).get(path)) for pick in rounds)

    def _narrow(self, name: str, test: Expr, path: Path, holds: Callable[[Json], bool]) -> bool:
        choice = self._choices[name]
        if fits := self._fits(name, path, holds):
            items = [item for item in choice.rounds[0].items if holds(dict(fields_of(item)).get(path))]
            rounds = [pick._replace(items=items) for pick in choice.rounds]
            self._choices[name] = Choice(Where(choice.over, test), rounds, choice.details)
        return fits

    def tie(self, name: str, value: Json, profile: Profile) -> None:
        """Account for unused words, such as a name, that describe the record in hand."""
        words = dict.fromkeys(WORD.findall(self._request.text.replace("'s", " ")))
        values = [
            word
            for word in words
            if word.lower() in profile.value_words and not is_function_word(word.lower())
        ]
        for path, there in fields_of(value):
            if not isinstance(there, str) or len(there) > _LONGEST_NAME:
                continue
            whole = (
                [there]
                if not is_label(there) or not all(map(profile.is_common_word, plain_words(there)))
                else []
            )
            for wanted in (*whole, *(word for word in values if mentions(there, word))):
                found = self._request.text_like(wanted)
                unused = found and found[0].name not in self.names and self._free(found[0].name)
                if found and unused and self._fits(name, path, partial(_names, wanted)):
                    self.take(name, "")
                    self.take(found[0].name, path[-1] if path else "value")
                    self.place_givens()
                    self._tie(name, path, found[0], exact=wanted == there)

    def _tie(self, name: str, path: tuple[str, ...], given: Ref, exact: bool) -> None:
        there = get(Ref(IT if name in self._choices else name), path)
        holds = (
            apply("equals", apply("lower", there), apply("lower", given))
            if exact
            else apply("mentions", there, given)
        )
        if name in self._choices:
            self._narrow(name, holds, path, partial(_names, self._request.givens[given.name].value))
        else:
            self._ties.append(holds)

    def _renamed(self, expr: Expr) -> Expr:
        return rewrite(
            expr, lambda node: Ref(self.names.get(node.name, node.name)) if isinstance(node, Ref) else node
        )

    def finish(self, trace: Trace) -> Route:
        route = Route(trace, self._request, ties=list(map(self._renamed, self._ties)))
        for old, name in self.names.items():
            if node := self._nodes.get(old):
                arguments = {p: list(map(self._renamed, ways)) for p, ways in node.arguments.items()}
                route.parts[name] = Node(node.tool, node.writes, arguments, old in self._needed, node.paged)
            elif choice := self._choices.get(old):
                details = {self.names[n]: made for n, made in choice.details.items() if n in self.names}
                route.parts[name] = Choice(self._renamed(choice.over), choice.rounds, details)
            else:
                given = self._request.givens[old]
                route.parts[name] = Given(given.kind, given.value, self._spans[old], given.parameter)
        return route


def _names(wanted: str, there: Json) -> bool:
    return mentions(str(there), wanted)
