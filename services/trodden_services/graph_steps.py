"""The choices that agents made in traces, each with the situation that it was made in."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from trodden.catalogue import Catalogue
from trodden.graph.cues import Situation, situation_at, trouble_of
from trodden.graph.model import START
from trodden.procedures.model import Procedure
from trodden.procedures.triggers import LookUps
from trodden.replay.judge import NO_CALLS
from trodden.trace import Call, Trace
from trodden.values import digest
from trodden_services.sampling import sampling_task

_HELD_OUT = 0.2


class Step(NamedTuple):
    trace: Trace
    situation: Situation
    calls: list[Call]
    """Those of one turn."""
    waited: int
    """Turns since the one before that called."""

    @property
    def tool(self) -> str:
        return self.calls[0].name

    @property
    def is_good(self) -> bool:
        """Whether it is an example to follow."""
        return self.trace.success is not False and not trouble_of(self.calls[0])

    def follows(self, tool: str) -> bool:
        return f"called:{tool}" in self.situation.cues


def steps_of(trace: Trace, look_ups: LookUps) -> Iterator[Step]:
    """Turns that Trodden took are left out: they say nothing of what the agent would do."""
    due, before = _due(trace, look_ups), -1
    for turn, made in groupby(trace.transcript.calls, key=attrgetter("turn")):
        calls = list(made)
        if not calls[0].issued:
            yield Step(trace, situation_at(trace.transcript, turn, due[turn]), calls, turn - before)
        before = turn


def _due(trace: Trace, look_ups: LookUps) -> defaultdict[int, set[str]]:
    """A read stays due until it is made, the user speaks or something is written, as in serving."""
    transcript, due = trace.transcript, defaultdict[int, set[str]](set)
    made = {call.key: call.turn for call in reversed(transcript.calls)}
    ends = [said.turn for said in transcript.said]
    ends += [call.turn + 1 for call in transcript.calls if call.name not in look_ups.reads]
    for turn in look_ups.turns(transcript):
        end = min((each for each in ends if each > turn), default=transcript.turns)
        for firing in look_ups.fire(transcript, turn, turn, trace.clock):
            for intent in firing.program.advance(firing.values, NO_CALLS).calls:
                for later in range(turn, min(end, made.get(intent.key, end) + 1)):
                    due[later].add(intent.name)
    return due


def steps_in(traces: Iterable[Trace], procedures: Iterable[Procedure], catalogue: Catalogue) -> list[Step]:
    """Only among the catalogue's tools, because a model may put anything in a call's name."""
    look_ups = LookUps([(each, [0]) for each in procedures if not each.writes], catalogue.reads)
    nodes = {START, *catalogue.tools}
    steps = (step for trace in traces for step in steps_of(trace, look_ups))
    return [step for step in steps if step.tool in catalogue.tools and step.situation.node in nodes]


def held_out(traces: Sequence[Trace]) -> set[str]:
    """The ids of the traces of a fifth of the tasks, and of at least one. A task keeps its side."""
    lots = {trace.id: int(digest("held out", sampling_task(trace))[:8], 16) / 16**8 for trace in traces}
    limit = max(_HELD_OUT, min(lots.values(), default=0))
    return {name for name, lot in lots.items() if lot <= limit}
