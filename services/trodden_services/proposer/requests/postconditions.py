"""Postconditions: what every supporting task's writes answered."""

from collections.abc import Iterator, Sequence

from trodden.procedures.expressions import Const, Expr, Ref, apply
from trodden.procedures.model import Invoke
from trodden.procedures.words import gist
from trodden.values import type_name
from trodden_services.proposer.places import is_scalar
from trodden_services.proposer.profile import Profile
from trodden_services.proposer.requests.assembly import Draft
from trodden_services.proposer.requests.facts import Facts
from trodden_services.proposer.requests.phrasings import MANY_TASKS
from trodden_services.proposer.requests.rehearsal import Trial

_MOST_WORDINGS = 3


def learn_postconditions(draft: Draft, supports: Sequence[Trial]) -> Iterator[Expr]:
    for step in draft.steps:
        if isinstance(step, Invoke) and step.tool not in draft.profile.reads:
            rows = []
            for trial in supports:
                steps = {intent.key: intent.step for intent in trial.run.plan}
                for call in trial.run.writes:
                    if call.name == step.tool and steps.get(call.key, step.name) == step.name:
                        rows.append((trial.task, {step.name: call.result, "": call.arguments}))
            if rows:
                yield from _ensured(step, Facts(rows, [step.name]), draft.profile)


def _ensured(write: Invoke, facts: Facts, profile: Profile) -> Iterator[Expr]:
    """A failed postcondition quarantines, so only what is sure to hold is asked for."""
    answer, results = Ref(write.name), [scope[write.name] for _, scope in facts.rows]
    wordings = sorted(set(map(gist, results)))
    if not all(isinstance(result, dict) for result in results):
        if len(wordings) <= _MOST_WORDINGS and all(
            profile.is_common_wording(write.tool, w) for w in wordings
        ):
            yield apply("reads_like", answer, Const(wordings))
            yield from _echoed(write, facts) if len(wordings) == 1 else ()
        else:
            yield apply("is_a", answer, Const(sorted(set(map(type_name, results)))))
            if any(isinstance(result, str) for result in results):
                yield apply("no_refusal", answer)
        return
    found = [*_echoed(write, facts), *_steady(write, facts, profile)]
    if facts.tasks >= MANY_TASKS:
        found.append(apply("shaped", answer, Const(dict.fromkeys(facts.shape(write.name), "any"))))
    yield from found or [apply("is_a", answer, Const(["object"]))]


def _echoed(write: Invoke, facts: Facts) -> Iterator[Expr]:
    """The answer names what was asked for."""
    for field, column in facts.single().items():
        for name, argument in write.arguments.items():
            asked = [scope[""].get(name) for _, scope in facts.rows]
            sure = facts.tasks >= MANY_TASKS or field.place.path[-1:] == (name,)
            if sure and column == asked and all(map(is_scalar, column)):
                yield apply("equals", field.value, argument)
                break


def _steady(write: Invoke, facts: Facts, profile: Profile) -> Iterator[Expr]:
    """A status in the answer is always the same."""
    for field, column in facts.single().items():
        known = profile.statuses(write.tool, field.place)
        sure = known and (facts.tasks >= MANY_TASKS or len(known) == 1)
        same = all(value == column[0] for value in column)
        if sure and same and profile.is_common_value(write.tool, field.place, column[0]):
            yield apply("equals", field.value, Const(column[0]))
