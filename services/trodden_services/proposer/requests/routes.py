"""One successful trace, reduced to the steps that its writes need and named so that like traces line up."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from trodden.procedures.expressions import AMBIENT, IT, Expr, Ref, Where, apply, get, names, rewrite
from trodden.procedures.words import WORD, is_function_word, mentions, plain_words
from trodden.replay.requests import effective_writes, first_exchange, later_writes
from trodden.trace import Call, Trace
from trodden.values import Json, digest
from trodden_services.proposer.places import fields_of
from trodden_services.proposer.profile import Profile, is_label
from trodden_services.proposer.requests.arguments import Explainer
from trodden_services.proposer.requests.givens import FIXED, Given, Request, Span, overlap
from trodden_services.proposer.requests.meanings import Meaning, Pick, Picks, Source, joined
from trodden_services.proposer.requests.wordings import Wordings

_MOST_CALLS = 200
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


@dataclass
class Node:
    """A call, or several that differ only in the item that they are about."""

    tool: str
    writes: bool
    arguments: dict[str, list[Expr]]
    needed: bool = False
    """A write, or a read that a write or the request's words depend on. Other reads can only feed guards."""

    @property
    def uses(self) -> list[str]:
        return [
            name
            for _, ways in sorted(self.arguments.items())
            for name in names(ways[0])
            if name not in AMBIENT
        ]


@dataclass
class Choice:
    """How the writes used a list."""

    over: Expr
    rounds: list[Pick]


@dataclass
class Route:
    trace: Trace
    request: Request
    parts: dict[str, Node | Choice | Given] = field(default_factory=dict)
    """Each comes after those that it uses."""
    ties: list[Expr] = field(default_factory=list)
    """Conditions that account for words of the request which no call used."""

    @property
    def key(self) -> str:
        """The same for routes that make the same calls from the same sources."""
        outline: list[Json] = []
        for name, part in self.parts.items():
            if isinstance(part, Choice):
                outline.append([name, part.over])
            elif isinstance(part, Node) and part.needed:
                sources = {
                    p: sorted(set(names(ways[0])) - set(AMBIENT)) for p, ways in part.arguments.items()
                }
                outline.append(
                    [name, part.tool, {p: used for p, used in sources.items() if used or part.writes}]
                )
        return digest(outline, self.ties)


def routes_of(trace: Trace, text: str, profile: Profile, wordings: Wordings) -> Iterator[Route]:
    """The leanest route, and, where other reads account for more of the request, one with those."""
    calls = first_exchange(trace)
    writes = effective_writes(calls, profile.reads)
    known = all(call.status == "ok" and call.name in profile.catalogue.tools for call in writes)
    if later_writes(trace, profile.reads):
        return
    if not writes or not known or len(calls) > _MOST_CALLS or any(call.issued for call in writes):
        return
    request = Request(text, trace.clock, trace.transcript.instructions)
    reading = _Reading(trace, Explainer(request, writes, profile, wordings), profile)
    last = max(index for index, call in enumerate(calls) if call is writes[-1])
    for call in calls[: last + 1]:
        writing = any(call is write for write in writes)
        if writing and not reading.add(call, writing=True):
            return
        if call.name in profile.reads and call.status != "failed":
            reading.add(call, writing=False)
    lean, thorough = reading.route(thorough=False), reading.route(thorough=True)
    if lean:
        yield lean
    if thorough and (not lean or thorough.key != lean.key):
        yield thorough


class _Reading:
    def __init__(self, trace: Trace, explainer: Explainer, profile: Profile) -> None:
        self._trace, self._explainer, self._profile = trace, explainer, profile
        self._request = explainer.request
        self._nodes: dict[str, Node] = {}
        self._uses: dict[str, list[tuple[Call, Picks]]] = {}
        self._late: set[str] = set()
        """Reads that came only after a write, and so guarded nothing."""

    def add(self, call: Call, writing: bool) -> bool:
        """Explain a call. A read loses any optional argument that cannot be explained."""
        meanings: dict[str, Meaning] = {}
        required = self._profile.catalogue.tools[call.name].schema.get("required", ())
        for parameter, value in sorted(call.arguments.items()):
            if value is not None and (meaning := self._explainer.explain(call.name, parameter, value)):
                meanings[parameter] = meaning
            elif value is not None and (writing or parameter in required):
                return False
        picks = joined(*(meaning.picks for meaning in meanings.values()))
        if picks is None or (call.arguments and not meanings):
            return False
        name = digest(call.name, {parameter: meaning.ways[0] for parameter, meaning in meanings.items()})
        if name not in self._nodes and any(node.writes for node in self._nodes.values()):
            self._late.add(name)
        self._nodes.setdefault(name, Node(call.name, writing, {p: m.ways for p, m in meanings.items()}))
        self._uses.setdefault(name, []).append((call, picks))
        if call.status == "ok":
            self._explainer.sources.append(Source(name, call, picks))
        return True

    def route(self, thorough: bool) -> Route | None:
        choices = self._choices()
        if choices is None:
            return None
        build = _Build(self._request, self._nodes, choices)
        for name, node in self._nodes.items():
            if node.writes:
                build.take(name, node.tool)
        if not build.place_givens():
            return None
        for name in sorted(self._nodes, key=lambda name: self._nodes[name].tool):
            if name not in build.names and name not in self._late:
                build.offer(name, thorough)
        for name in list(build.names):
            if name in choices and len(choices[name].rounds) == 1:
                build.tie(name, choices[name].rounds[0].fitting[0], self._profile)
            elif name in self._nodes and not self._nodes[name].writes and len(self._uses[name]) == 1:
                build.tie(name, self._uses[name][0][0].result, self._profile)
        return build.finish(self._trace)

    def _choices(self) -> dict[str, Choice] | None:
        choices: dict[str, Choice] = {}
        for name, uses in self._uses.items():
            for _, picks in uses if self._nodes[name].writes else ():
                for item, pick in picks.items():
                    rounds = choices.setdefault(item, Choice(pick.over, [])).rounds
                    same = next(
                        (i for i, known in enumerate(rounds) if joined({item: known}, {item: pick})), None
                    )
                    if rounds and rounds[0].items != pick.items:
                        return None
                    if same is None:
                        rounds.append(pick)
                    else:
                        rounds[same] = (joined({item: rounds[same]}, {item: pick}) or picks)[item]
        return choices


class _Build:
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
                if found and found[0].name not in self.names and self._free(found[0].name):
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
            choice, wanted = self._choices[name], self._request.givens[given.name].value
            pick = choice.rounds[0]
            items = [item for item in pick.items if mentions(str(dict(fields_of(item)).get(path)), wanted)]
            self._choices[name] = Choice(Where(choice.over, holds), [pick._replace(items=items)])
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
                route.parts[name] = Node(node.tool, node.writes, arguments, old in self._needed)
            elif choice := self._choices.get(old):
                route.parts[name] = Choice(self._renamed(choice.over), choice.rounds)
            else:
                given = self._request.givens[old]
                route.parts[name] = Given(given.kind, given.value, self._spans[old], given.parameter)
        return route
