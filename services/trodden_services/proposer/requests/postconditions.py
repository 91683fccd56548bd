"""Postconditions: what every supporting task's writes answered."""

from collections.abc import Iterator, Sequence

from trodden.procedures.expressions import Const, Expr, Ref, apply
from trodden.procedures.model import Invoke
from trodden.procedures.words import gist
from trodden.values import Json, type_name
from trodden_services.proposer.places import is_scalar
from trodden_services.proposer.profile import Profile, is_label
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
        elif all(isinstance(result, str) for result in results):
            yield apply("no_refusal", answer)
        else:
            yield apply("is_a", answer, Const(sorted(set(map(type_name, results)))))
        return
    found = False
    for field, column in facts.single().items():
        echoed = [
            p
            for p in write.arguments
            if all(_echoes(v, s[""].get(p)) for v, (_, s) in zip(column, facts.rows, strict=True))
        ]
        steady = all(is_label(value) and value == column[0] for value in column)
        sure = facts.tasks >= MANY_TASKS or len(profile.statuses(write.tool, field.place)) == 1
        if echoed and (facts.tasks >= MANY_TASKS or field.place.path[-1:] == (echoed[0],)):
            found = True
            yield apply("equals", field.value, write.arguments[echoed[0]])
        elif steady and sure and profile.is_common_value(write.tool, field.place, column[0]):
            found = True
            yield apply("equals", field.value, Const(column[0]))
    if not found:
        shape = facts.shape(write.name) if facts.tasks >= MANY_TASKS else {}
        yield apply("shaped", answer, Const(shape)) if shape else apply("is_a", answer, Const(["object"]))


def _echoes(value: Json, argument: Json) -> bool:
    return is_scalar(value) and bool(value == argument) and not isinstance(argument, bool)
