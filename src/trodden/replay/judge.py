"""Judging procedures against one recorded trace, with no sandbox."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from trodden.evidence import Case, Observation, Verdict, task_of
from trodden.issuing import issue_of
from trodden.policy import DEFAULT, Policy
from trodden.procedures.instructions import new_edition
from trodden.procedures.interpreter import Program
from trodden.procedures.journal import Journal
from trodden.procedures.model import Procedure
from trodden.procedures.triggers import Firing, LookUps, Requests
from trodden.recall import unmet
from trodden.replay.requests import (
    Recording,
    Run,
    Start,
    drive,
    effective_writes,
    first_exchange,
    is_undecided,
    request_of,
    start_from,
)
from trodden.rules import Rulebook
from trodden.trace import Call, CallKey, Trace
from trodden.values import digest

_NO_CALLS = Journal((), ())


class Hindsight:
    """What the agent did with each read, seen from the end of the trace."""

    def __init__(self, trace: Trace, reads: Collection[str]) -> None:
        calls = trace.transcript.calls
        self._first: dict[CallKey, Call] = {}
        for call in calls:
            self._first.setdefault(call.key, call)
        writing = {call.turn for call in calls if call.name not in reads}
        self.stretch = [0]
        """For each turn, how many turns before it wrote."""
        for turn in range(trace.transcript.turns):
            self.stretch.append(self.stretch[-1] + (turn in writing))

    def made_before(self, key: CallKey, turn: int) -> bool:
        return key in self._first and self._first[key].turn < turn

    def follower(self, key: CallKey, turn: int) -> Call | None:
        """The same read, made from `turn` on and no later than the next write."""
        call = self._first.get(key)
        return call if call and self.stretch[call.turn] == self.stretch[turn] else None


class Guess(NamedTuple):
    """A read that a look-up would have issued."""

    firing: Firing
    key: CallKey
    turn: int
    follower: Call | None


def guesses(
    look_ups: LookUps, trace: Trace, reads: Collection[str], policy: Policy = DEFAULT
) -> Iterator[Guess]:
    """Each procedure's reads, once for each stretch between writes."""
    hindsight, clock = None, trace.clock
    seen: set[tuple[str, CallKey, int]] = set()
    rulebook = Rulebook(policy, trace.scopes, clock)
    for turn in look_ups.turns(trace.transcript):
        earlier = [call for call in trace.transcript.calls if call.turn < turn] if policy.rules else []
        for firing in look_ups.fire(trace.transcript, turn, turn, clock):
            procedure = firing.program.procedure
            if unmet(procedure, None, trace.scopes):
                continue
            progress = firing.program.advance(firing.values, _NO_CALLS)
            for intent in rulebook.screen(procedure, progress, earlier).calls:
                hindsight = hindsight or Hindsight(trace, reads)
                mark = (procedure.id, intent.key, hindsight.stretch[turn])
                if mark not in seen and not hindsight.made_before(intent.key, turn):
                    seen.add(mark)
                    yield Guess(firing, intent.key, turn, hindsight.follower(intent.key, turn))


class Judge:
    def __init__(
        self, procedures: Iterable[Procedure], reads: Collection[str], policy: Policy = DEFAULT
    ) -> None:
        every = [(procedure, range(len(procedure.triggers))) for procedure in procedures]
        self._reads, self._policy = frozenset(reads), policy
        self._requests = Requests(every)
        self._look_ups = LookUps(every, self._reads)

    def observe(self, case: Case) -> Iterator[tuple[Procedure, Observation]]:
        if self._look_ups:
            yield from self._observe_look_ups(case)
        if self._requests and (request := request_of(case.trace)) is not None:
            for firing in self._requests.fire(request, case.trace.clock, case.trace.transcript.instructions):
                if start := start_from(firing, case.trace, self._policy):
                    yield firing.program.procedure, observe_request(firing.program, start, case, self._reads)

    def _observe_look_ups(self, case: Case) -> Iterator[tuple[Procedure, Observation]]:
        by_version = defaultdict(list)
        for guess in guesses(self._look_ups, case.trace, self._reads, self._policy):
            by_version[guess.firing.program.procedure.id].append(guess)
        for made in by_version.values():
            # Where Trodden made a read, its misses alone would be left to count, so none of them do.
            if not any(guess.follower and guess.follower.issued for guess in made):
                firing = made[0].firing
                score = sum(guess.follower is not None for guess in made) / len(made)
                task, trace = task_of(case.trace, firing.bound), digest(case.trace.id)
                edition = new_edition(firing.program.procedure, case.trace.transcript.instructions)
                observation = Observation(
                    task, trace, "useful", score, firing.trigger, revision=case.revision, edition=edition
                )
                yield firing.program.procedure, observation


def observe_request(program: Program, start: Start, case: Case, reads: Collection[str]) -> Observation:
    trace = case.trace
    run = drive(program, start.values, Recording(first_exchange(trace), reads), start.rulebook)
    verdict, reason = judge_run(program.procedure, run, trace, reads)
    return Observation(
        start.task,
        digest(trace.id),
        verdict,
        0.0,
        start.trigger,
        run.digest,
        False,
        case.revision,
        reason,
        start.edition,
    )


def judge_run(procedure: Procedure, run: Run, trace: Trace, reads: Collection[str]) -> tuple[Verdict, str]:
    """Compare a writer's run with the calls that the agent made for the same request."""
    calls, success = first_exchange(trace), trace.success
    issuers = {issue.version for call in calls if call.name not in reads and (issue := issue_of(call.id))}
    if success is False and procedure.id in issuers:
        return "failed", "it ran, and the episode failed"
    still_reading = not run.writes and any(intent.name in reads for intent in run.progress.calls)
    if success is None or still_reading or (run.status == "abstained" and not run.writes):
        return "nothing", ""
    if is_undecided(run, trace, reads):
        return "nothing", ""
    theirs = Counter(call.key for call in effective_writes(calls, reads))
    whole = run.status == "done" or (run.status == "calling" and run.progress.plan_is_whole)
    if whole and run.intended == theirs:
        if not success:
            return "wrong", "it repeats what a failed trace did"
        return ("nothing", "") if issuers else ("right", "")
    if success and run.status != "abstained" and (whole or run.intended - theirs):
        return "wrong", "its writes differ from those of a successful trace"
    return "nothing", ""
