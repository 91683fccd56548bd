"""The choices that agents made in traces, each with the situation that it was made in."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from trodden.graph.cues import Situation, situation_at
from trodden.procedures.triggers import LookUps
from trodden.replay.judge import NO_CALLS
from trodden.trace import Call, Trace


class Step(NamedTuple):
    trace: Trace
    situation: Situation
    calls: list[Call]
    """Those of one turn."""
    waited: int
    """Turns since the one before that called."""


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
