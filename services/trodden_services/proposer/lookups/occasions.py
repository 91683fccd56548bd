"""Every read that a plan would have issued, with what was true at the time and whether it was wanted."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from trodden.evidence import task_of
from trodden.procedures.evaluation import Scope, evaluator
from trodden.procedures.expressions import IT
from trodden.procedures.functions import Unavailable
from trodden.procedures.triggers import LookUps
from trodden.replay.judge import Hindsight
from trodden.trace import Trace, call_key
from trodden_services.proposer.lookups.plans import Plan
from trodden_services.proposer.profile import Profile

_LONGEST_LIST = 200


class Occasion(NamedTuple):
    trace: Trace
    task: str
    """As evidence will count it."""
    read: Hashable
    """The same wherever two look-ups would issue one and the same call."""
    useful: bool
    scope: Scope


def occasions(
    plans: Sequence[Plan], profile: Profile, hindsight: dict[str, Hindsight]
) -> list[list[Occasion]]:
    """For each plan. Traces in which Trodden itself made such a read are left out."""
    procedures = [plan.procedure("", profile.catalogue, [], ()) for plan in plans]
    look_ups = LookUps({procedure.id: (procedure, [0]) for procedure in procedures}.values(), profile.reads)
    readers = {procedure.id: _Reader(plan) for procedure, plan in zip(procedures, plans, strict=True)}
    found: dict[str, list[Occasion]] = defaultdict(list)
    for trace in profile.traces:
        seen, clock = hindsight[trace.id], trace.clock
        served = {call.name for call in trace.transcript.calls if call.issued}
        for turn in look_ups.turns(trace.transcript):
            for firing in look_ups.fire(trace.transcript, turn, turn, clock):
                version = firing.program.procedure.id
                if readers[version].tool in served:
                    continue
                task = ""
                for key, scope in readers[version].reads(firing.values):
                    if not seen.made_before(key, turn):
                        task = task or task_of(trace, firing.bound)
                        useful = seen.follower(key, turn) is not None
                        found[version].append(
                            Occasion(trace, task, (trace.id, key, seen.stretch[turn]), useful, scope)
                        )
    return [found[procedure.id] for procedure in procedures]


class _Reader:
    def __init__(self, plan: Plan) -> None:
        self.tool = plan.tool
        self._over = evaluator(plan.over) if plan.over else None
        self._arguments = {name: evaluator(value) for name, value in plan.arguments.items()}

    def reads(self, values: Scope) -> Iterator[tuple[tuple[str, bytes], Scope]]:
        with suppress(Unavailable, TypeError):
            for scope in (
                [values | {IT: i} for i in self._over(values)[:_LONGEST_LIST]] if self._over else [values]
            ):
                yield (
                    call_key(self.tool, {name: value(scope) for name, value in self._arguments.items()}),
                    scope,
                )
