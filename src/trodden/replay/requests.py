"""Running a whole-request procedure on a recorded request, against any source of answers."""

from collections import Counter
from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from trodden.evidence import task_of
from trodden.policy import DEFAULT, Policy
from trodden.procedures.evaluation import Scope
from trodden.procedures.instructions import new_edition
from trodden.procedures.interpreter import Intent, Program, Progress, Status
from trodden.procedures.journal import Journal
from trodden.procedures.triggers import Firing, Requests
from trodden.recall import unmet
from trodden.redaction.placeholders import anonymous
from trodden.rules import NO_RULES, Rulebook
from trodden.trace import Call, CallKey, Trace, call_key
from trodden.values import Json, digest

Answer: TypeAlias = Callable[[str, dict[str, Json]], Call | None]
"""Makes one call. None means that its result cannot be had."""


class Start(NamedTuple):
    trigger: int
    values: Scope
    task: str
    edition: str
    rulebook: Rulebook


@dataclass(frozen=True)
class Run:
    progress: Progress
    calls: list[Call]
    plan: list[Intent]
    """The writes that it set out to make, as they stood before the first."""

    @property
    def status(self) -> Status:
        """Still "calling" if an answer could not be had."""
        return self.progress.status

    @property
    def reason(self) -> str:
        return self.progress.reason

    @property
    def writes(self) -> list[Call]:
        return self.progress.written

    @property
    def digest(self) -> str:
        """The same for runs that saw the same things and then set out to write the same things."""
        first = next((i for i, call in enumerate(self.calls) if any(call is w for w in self.writes)), None)
        seen = [(call.name, call.arguments, call.result) for call in self.calls[:first]]
        meant = sorted((name, text.decode()) for name, text in self.intended.elements())
        return digest(anonymous(seen), anonymous(meant))

    @property
    def intended(self) -> Counter[CallKey]:
        """The writes that it made and, unless it stopped, those that it was going to make."""
        planned = self.progress.planned if self.status == "calling" else []
        return Counter([call.key for call in self.writes] + [intent.key for intent in planned])


def request_of(trace: Trace) -> str | None:
    said = trace.transcript.said
    if not said or trace.transcript.opaque or (len(said) > 1 and said[1].turn == said[0].turn):
        return None
    return said[0].text


def first_exchange(trace: Trace) -> list[Call]:
    """The calls made before the user spoke a second time."""
    transcript = trace.transcript
    end = transcript.said[1].turn if len(transcript.said) > 1 else transcript.turns
    return [call for call in transcript.calls if call.turn < end]


def effective_writes(calls: list[Call], reads: Container[str]) -> list[Call]:
    """The writes that may have changed something.

    One that sounds like a refusal is left out only if that tool also answered differently in this trace.
    """
    writes = [call for call in calls if call.name not in reads and call.status != "failed"]
    worked = {call.name for call in writes if call.status == "ok"}
    return [call for call in writes if call.status == "ok" or call.text is None or call.name not in worked]


def later_writes(trace: Trace, reads: Container[str]) -> list[Call]:
    """The writes made after the user spoke again. They leave the first exchange without an outcome."""
    return effective_writes(trace.transcript.calls[len(first_exchange(trace)) :], reads)


def is_undecided(run: Run, trace: Trace, reads: Container[str]) -> bool:
    """The agent made these writes too, but the user then corrected them or had first to confirm them."""
    if not later_writes(trace, reads):
        return False
    return not run.intended - Counter(call.key for call in effective_writes(trace.transcript.calls, reads))


def start_from(firing: Firing, trace: Trace, policy: Policy) -> Start | None:
    if unmet(firing.program.procedure, None, trace.scopes):
        return None
    edition = new_edition(firing.program.procedure, trace.transcript.instructions)
    rulebook = Rulebook(policy, trace.scopes, trace.clock)
    return Start(firing.trigger, firing.values, task_of(trace, firing.bound), edition, rulebook)


def start(program: Program, trace: Trace, policy: Policy = DEFAULT) -> Start | None:
    """How the trace's request would have started the procedure, by any of its triggers."""
    procedure, request = program.procedure, request_of(trace)
    requests = Requests([(procedure, range(len(procedure.triggers)))])
    firing = (
        next(requests.fire(request, trace.clock, trace.transcript.instructions), None)
        if request is not None
        else None
    )
    return start_from(firing, trace, policy) if firing else None


def drive(program: Program, values: Scope, answer: Answer, rulebook: Rulebook = NO_RULES) -> Run:
    """Run a procedure until it ends or an answer cannot be had."""
    reads = {name for name, permit in program.procedure.tools.items() if permit.effect == "read"}
    calls: list[Call] = []
    plan: list[Intent] = []
    while True:
        progress = rulebook.screen(program.procedure, program.advance(values, Journal(calls, reads)), calls)
        plan = plan if progress.written else progress.planned
        answered = len(calls)
        for intent in progress.calls:
            if call := answer(intent.name, intent.arguments):
                calls.append(Call(call.id, intent.name, intent.arguments, 0, call.text, call.flagged))
        if len(calls) == answered:
            return Run(progress, calls, plan)


class Recording:
    """Answers calls from what one trace recorded. A read stands only for one made after the same writes."""

    def __init__(self, calls: list[Call], reads: Container[str]) -> None:
        self._reads = reads
        self._written = written = frozenset[CallKey]()
        self._answers: dict[tuple[CallKey, frozenset[CallKey] | None], Call] = {}
        for call in calls:
            place = call.key, written if call.name in reads else None
            if place not in self._answers or self._answers[place].status != "ok":
                self._answers[place] = call
            if call.name not in reads and call.status != "failed":
                written |= {call.key}

    def __call__(self, name: str, arguments: dict[str, Json]) -> Call | None:
        key = call_key(name, arguments)
        if name in self._reads:
            return self._answers.get((key, self._written))
        self._written |= {key}
        return self._answers.get((key, None))
