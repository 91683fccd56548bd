"""The model turns that a set of procedures would have saved on traces that they were not built from."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from msgspec import Struct

from trodden.evidence import task_of
from trodden.policy import DEFAULT, Policy
from trodden.procedures.triggers import LookUps, Requests
from trodden.recall import Grant
from trodden.replay.judge import guesses, judge_run
from trodden.replay.requests import Recording, drive, first_exchange, request_of
from trodden.rules import Rulebook
from trodden.trace import Trace


class Savings(Struct):
    episodes: int = 0
    turns: int = 0
    saved: int = 0
    wasted_reads: int = 0


def measure(
    grants: Iterable[Grant],
    built_from: Collection[str],
    reads: Collection[str],
    traces: Iterable[Trace],
    policy: Policy = DEFAULT,
) -> Savings:
    """A turn is saved if every call in it would already have been issued.

    Failed traces are left out, and so is every task in `built_from`. A whole request saves its turns only
    where the recording itself shows that the procedure would have been right.
    """
    grants = list(grants)
    started = [(grant.procedure, grant.triggers) for grant in grants]
    look_ups, requests, total = LookUps(started, reads), Requests(started), Savings()
    for trace in traces:
        if trace.success is False:
            continue
        request = request_of(trace)
        firings = (
            list(requests.fire(request, trace.clock, trace.transcript.instructions))
            if request is not None
            else []
        )
        made = list(guesses(look_ups, trace, reads, policy)) if look_ups else []
        bound = [None, *(firing.bound for firing in firings), *(guess.firing.bound for guess in made)]
        if any(task_of(trace, values) in built_from for values in bound):
            continue
        issued = {id(guess.follower) for guess in made}
        wasted = len({guess.key for guess in made if guess.follower is None})
        calls, rulebook = first_exchange(trace), Rulebook(policy, trace.scopes, trace.clock)
        for firing in firings:
            run = drive(firing.program, firing.values, Recording(calls, reads), rulebook)
            if judge_run(firing.program.procedure, run, trace, reads)[0] == "right":
                issued.update(map(id, calls))
        covered: dict[int, list[bool]] = defaultdict(list)
        for call in trace.transcript.calls:
            covered[call.turn].append(id(call) in issued)
        total.episodes += 1
        total.turns += trace.transcript.turns
        total.saved += sum(map(all, covered.values()))
        total.wasted_reads += wasted
    return total
