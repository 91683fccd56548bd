"""Preconditions: what held in every supporting task before the first write, sharpened by counter-examples."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

from trodden.procedures.evaluation import Pending, Scope, evaluator
from trodden.procedures.expressions import Expr, names
from trodden.procedures.functions import Unavailable
from trodden_services.proposer.requests.assembly import Draft
from trodden_services.proposer.requests.facts import Guard, Rows
from trodden_services.proposer.requests.guesses import Guesser
from trodden_services.proposer.requests.phrasings import MANY_TASKS
from trodden_services.proposer.requests.rehearsal import Trial

_MOST_EXPLANATIONS = 3
_MOST_PAIRED = 3


def refuses(condition: Expr, scopes: Sequence[Scope]) -> bool:
    holds = evaluator(condition)
    for scope in scopes:
        try:
            with suppress(Pending):
                if not holds(scope):
                    return True
        except Unavailable:
            return True
    return False


def rows_of(trials: Sequence[Trial]) -> list[tuple[str, Scope]]:
    """One row for each round of a loop, or else for each trial."""
    rows = []
    for trial in trials:
        fullest = max(map(len, trial.scopes))
        rows += [(trial.task, s) for s in {id(s): s for s in trial.scopes if len(s) == fullest}.values()]
    return rows


def _guesses(draft: Draft, rows: Rows, against: Rows) -> Iterator[Guard]:
    """A read that the agent sometimes skipped is judged by the tasks in which it was made."""
    skipped = [name for name in draft.subjects if any(name not in scope for _, scope in rows)]
    commonest = sorted(skipped, key=lambda name: -sum(name in scope for _, scope in rows))
    for made in ((), *combinations(commonest, 1), *combinations(commonest[:_MOST_PAIRED], 2)):
        having = [(task, scope) for task, scope in rows if all(name in scope for name in made)]
        if not made or len(dict(having)) >= MANY_TASKS:
            subjects = {
                name: of for name, of in draft.subjects.items() if name in made or name not in skipped
            }
            guesses = Guesser(replace(draft, subjects=subjects), having, against).guards()
            yield from (guard for guard in guesses if set(made).issubset(names(guard.condition)))


def learn_guards(draft: Draft, supports: Sequence[Trial], counters: Sequence[Trial]) -> list[Guard]:
    every = list(_guesses(draft, rows_of(supports), rows_of([trial for trial in counters if trial.scopes])))
    if len({trial.task for trial in supports}) < MANY_TASKS:
        # Among a few tasks some number or date will always set a counter-example apart, by accident.
        every = [guard for guard in every if guard.standing or guard.is_status]
    turned_away = [
        {i for i, trial in enumerate(counters) if refuses(g.condition, trial.scopes)} for g in every
    ]
    chosen = {
        i: guard._replace(telling=guard.telling or bool(turned_away[i]))
        for i, guard in enumerate(every)
        if guard.standing
    }
    # Where a range is what turns them away, the real limit may lie inside its margin.
    settled = [turned_away[index] for index in chosen if not every[index].has_margin]
    left = set(range(len(counters))).difference(*settled)
    turned_away = [
        set() if guard.has_margin else found for guard, found in zip(every, turned_away, strict=True)
    ]
    while left and (most := max((left & found for found in turned_away), key=len, default=set())):
        # Where several guards explain the same refusals, any could be the real rule, so all of them hold.
        for index in [i for i, found in enumerate(turned_away) if left & found == most][:_MOST_EXPLANATIONS]:
            witnesses = every[index].witnesses | {counters[min(most)].task}
            chosen[index] = Guard(every[index].condition, witnesses, telling=True)
        left -= most
    kept = {name for guard in chosen.values() if guard.telling for name in names(guard.condition)}
    return [
        g for _, g in sorted(chosen.items()) if kept.issuperset(set(names(g.condition)) & set(draft.optional))
    ]
