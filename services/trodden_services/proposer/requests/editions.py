"""Writers for an agent whose instructions, and so perhaps its rules, come in several editions."""

from collections import defaultdict
from collections.abc import Iterable

from trodden.procedures.instructions import new_edition
from trodden.procedures.model import Instructions, Procedure
from trodden_services.proposer.profile import Profile
from trodden_services.proposer.requests.rehearsal import Trial


def built_under(supports: Iterable[Trial], unexplained: Iterable[Trial], profile: Profile) -> Instructions:
    """The edition that bears it out best, and any other that does so well and without exception."""
    prompts, tasks = profile.prompts, defaultdict(set)
    for trial in supports:
        tasks[prompts.edition(trial.trace)].add(trial.task)
    doubted = {prompts.edition(trial.trace) for trial in unexplained}
    sure = [
        name for name in tasks if name not in doubted and len(tasks[name]) >= profile.policy.edition_tasks
    ]
    best = max(sorted(tasks), key=lambda name: len(tasks[name]))
    return Instructions(tuple(sorted(sure or [best])), prompts.varying)


def served_tasks(procedure: Procedure, trials: Iterable[Trial], profile: Profile) -> set[str]:
    """Those that it gets right under an edition for which it has qualified, or may yet."""
    if not profile.prompts.can_be_read_by(procedure.instructions):
        return set()
    under = [(new_edition(procedure, trial.trace.transcript.instructions), trial) for trial in trials]
    barred = {edition for edition, trial in under if edition and trial.finding == "wrong"}
    return {trial.task for edition, trial in under if trial.finding == "right" and edition not in barred}


def covers_editions(one: Procedure, other: Procedure) -> bool:
    """Whether the first was built for all the instructions that the other was."""
    if not (one.instructions and other.instructions):
        return True
    return set(one.instructions.editions).issuperset(other.instructions.editions)
