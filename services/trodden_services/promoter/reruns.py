"""Whether a sandbox still behaves as it did when it confirmed a version."""

from collections.abc import Collection

from trodden.events import RERUN, Checked, Observed
from trodden.evidence import Observation

_MOST_PRECEDENTS = 500


def is_evidence(seen: Observation) -> bool:
    """A rerun that stops short may show only that the sandbox has changed, so it suspends and no more."""
    return seen.verdict != "nothing" and not _stopped_short(seen)


def _stopped_short(seen: Observation) -> bool:
    return seen.sandboxed and seen.verdict == "wrong" and not seen.marks


def _tries_sandbox(check: Checked) -> bool:
    """Age alone, with no case left to try, casts no doubt: evidence outlasts its traces."""
    idle = check.cause == "age" and not check.awaits
    return bool(check.cause) and check.sandbox and not check.problems and not idle


class Reruns:
    def __init__(self) -> None:
        self.check: Checked | None = None
        """The latest revalidation that had a sandbox. One without a sandbox cannot overrule it."""
        self._answers: dict[str, Observed] = {}
        self._precedents: dict[str, tuple[float, float, tuple[str, ...]]] = {}
        """By trace: when it arrived, when a sandbox first ran it through, and the marks of that change."""
        self._shown: set[str] = set()

    def learn(self, event: Checked | Observed) -> None:
        if isinstance(event, Observed):
            if event.answers.startswith(RERUN):
                self._answers.setdefault(event.answers, event)
            for seen in event.observations:
                if seen.marks:
                    self._note(seen, event.at)
        elif _tries_sandbox(event) and self._is_latest(event):
            for request in set(self.check.awaits if self.check else ()).difference(event.awaits):
                self._answers.pop(request, None)
            self.check = event

    def _is_latest(self, check: Checked) -> bool:
        return not self.check or (check.at, check.id) > (self.check.at, self.check.id)

    def objection(self) -> str:
        """Why the latest revalidation in a sandbox is not a pass. Empty if it is, or there was none."""
        if not (check := self.check):
            return ""
        requests = [request for request in check.awaits if request.startswith(RERUN)]
        if any(request not in self._answers for request in requests):
            return "the sandbox has not answered its revalidation"
        tried = [seen for request in requests for seen in self._answers[request].observations]
        if stops := [seen.reason for seen in tried if _stopped_short(seen)]:
            return f"in the sandbox, {min(stops)}"
        misfits = [seen.misfit for seen in tried if seen.misfit]
        if 2 * len(misfits) > len(tried):
            return f"in the sandbox, the results of {min(misfits)} no longer have the shape that it relies on"
        if check.procedure.writes and (self._precedents or check.cause in ("operator", "sweep", "retry")):
            # Where even the recording says nothing, as when a new rule bars the case, none was lost.
            heard = [
                seen for seen in tried if seen.sandboxed or seen.unreproduced or seen.verdict != "nothing"
            ]
            return self._difference(heard)
        return ""

    def _difference(self, tried: Collection[Observation]) -> str:
        through = [seen for seen in tried if seen.marks]
        if not through:
            return "the sandbox reproduced none of its cases, or its writes changed nothing there"
        if idle := self._shown.difference(*(seen.shown for seen in through)):
            return f"in the sandbox, {min(idle)} no longer changes anything"
        known = [(seen, self._precedents[seen.trace][2]) for seen in tried if seen.trace in self._precedents]
        if changed := sum(bool(seen.marks) and not set(before) <= set(seen.marks) for seen, before in known):
            return f"in the sandbox, its writes no longer have the effect that they had (cases: {changed})"
        if 2 * (lost := sum(not seen.marks for seen, _ in known)) > len(known):
            return f"the sandbox no longer reproduces {lost} of the {len(known)} cases that it did"
        return ""

    def _note(self, seen: Observation, at: float) -> None:
        self._shown.update(seen.shown)
        precedent = seen.arrived, at, seen.marks
        self._precedents[seen.trace] = min(precedent, self._precedents.get(seen.trace, precedent))
        if len(self._precedents) > _MOST_PRECEDENTS:
            del self._precedents[min(self._precedents, key=lambda trace: (self._precedents[trace][0], trace))]
