"""Reads one successful trace into routes."""

from collections.abc import Iterator

from trodden.replay.requests import effective_writes, first_exchange, later_writes
from trodden.trace import Call, Trace
from trodden.values import digest
from trodden_services.proposer.pages import with_pages_joined
from trodden_services.proposer.profile import Profile
from trodden_services.proposer.requests.arguments import Explainer
from trodden_services.proposer.requests.building import Build
from trodden_services.proposer.requests.givens import Request
from trodden_services.proposer.requests.meanings import Meaning, Picks, Source, joined
from trodden_services.proposer.requests.routes import Choice, Node, Route
from trodden_services.proposer.requests.wordings import Wordings

_MOST_CALLS = 200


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
    for call, pages in with_pages_joined(calls[: last + 1], profile.pagings):
        writing = any(call is write for write in writes)
        if writing and not reading.add(call, writing=True):
            return
        if call.name in profile.reads and call.status != "failed":
            reading.add(call, writing=False, paged=pages > 1)
    for call in calls[last + 1 :]:
        if call.name in profile.reads and call.status == "ok":
            reading.add_trailing(call)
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

    def add(self, call: Call, writing: bool, paged: bool = False) -> bool:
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
        self._nodes[name].paged |= paged
        self._uses.setdefault(name, []).append((call, picks))
        if call.status == "ok":
            self._explainer.sources.append(Source(name, call, picks))
        return True

    def add_trailing(self, call: Call) -> None:
        """After its last write the agent may have read on down a list, and found no more to do."""
        uses = [use for uses in self._uses.values() for use in uses if use[0].name == call.name]
        if any(picks for _, picks in uses) and all(made.key != call.key for made, _ in uses):
            self.add(call, writing=False)

    def route(self, thorough: bool) -> Route | None:
        choices = self._choices()
        if choices is None:
            return None
        build = Build(self._request, self._nodes, choices)
        for name, node in self._nodes.items():
            if node.writes:
                build.take(name, node.tool)
        if not build.place_givens():
            return None
        for name in sorted(self._nodes, key=lambda name: self._nodes[name].tool):
            if name not in build.names and name not in self._late:
                build.offer(name, thorough)
        for name in list(build.names):
            if name in choices:
                build.compare_items(name)
                build.tie(name, choices[name].rounds[0].fitting[0], self._profile)
            elif name in self._nodes and not self._nodes[name].writes and len(self._uses[name]) == 1:
                build.test(name, self._uses[name][0][0].result)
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
        for name, uses in self._uses.items():
            for call, picks in uses if not self._nodes[name].writes else ():
                for item in picks.keys() & choices.keys() if call.status == "ok" else ():
                    choices[item].details.setdefault(name, []).append((picks[item].fitting[0], call))
        return choices
