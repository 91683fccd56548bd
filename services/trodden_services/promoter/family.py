"""The versions of one family, whose states are decided together."""

from collections import defaultdict
from collections.abc import Iterator

from trodden.events import Checked, FamilyEvent, QuarantineOrdered, State, StateChanged
from trodden.standing import Standing
from trodden.values import digest
from trodden_services.promoter import bound
from trodden_services.promoter.gates import earned_triggers, usefulness
from trodden_services.promoter.lifecycle import Fact, Facts, next_state
from trodden_services.promoter.version import Version

SETTLED_TRACES = 500

_PASSED: tuple[State, ...] = ("shadow", "active", "suspended", "retired")


class Family:
    def __init__(self) -> None:
        self.versions: defaultdict[str, Version] = defaultdict(Version)
        self._order: QuarantineOrdered | None = None

    def quarantine(self, order: QuarantineOrdered) -> None:
        if not self._order or (order.at, order.id) < (self._order.at, self._order.id):
            self._order = order

    def reconcile(self, cause: FamilyEvent) -> list[StateChanged]:
        """Bring the recorded states in line with the evidence.

        Each change is recorded here at once, since more evidence may come before it is delivered back.
        """
        changes = []
        while change := next(self._changes(cause), None):
            self.versions[change.version].record(change)
            changes.append(change)
        return changes

    def standings(self) -> Iterator[Standing]:
        for version, checked, facts in self._assessed():
            tally, procedure, confidence = version.assess()[0], checked.procedure, checked.policy.confidence
            state, reason = _destination(version, facts)
            if version.recorded and state != version.state:
                reason = version.recorded.reason
            if procedure.writes:
                lower_bound = 0.0 if tally.faults else bound.rightness_bound(tally.right, confidence)
            else:
                lower_bound = bound.usefulness_bound(tally.scores, confidence)
            yield Standing(
                id=checked.version,
                agent=checked.agent,
                family=checked.family,
                state=version.state,
                reason=reason,
                effect=procedure.effect,
                tasks=tally.right + len(tally.faults) + tally.scores.total(),
                right=tally.right,
                wrong=len(tally.faults),
                usefulness=usefulness(tally) if tally.scores else None,
                lower_bound=lower_bound,
                triggers=earned_triggers(procedure, tally, checked.policy),
                editions=version.editions.qualified(checked.policy),
                barred_editions=version.editions.barred(),
                confirmed=tally.confirmed,
                approved_by=version.approval.by if version.approval else None,
                policy=checked.policy.stamp,
                lacks=_lacks(version.state, facts),
                built_from=checked.built_from,
                procedure=procedure,
            )

    def _changes(self, cause: FamilyEvent) -> Iterator[StateChanged]:
        for version, checked, facts in self._assessed():
            tally, last = version.assess()[0], version.recorded
            state, reason = _destination(version, facts)
            triggers, wrong_on = (
                earned_triggers(checked.procedure, tally, checked.policy),
                tuple(tally.faults),
            )
            basis = "" if facts.get(Fact.WAITING) else checked.basis
            settled = not checked.procedure.writes and tally.traces >= SETTLED_TRACES
            editions = version.editions.qualified(checked.policy)
            news = state, triggers, checked.policy, checked.sandbox, wrong_on, basis, editions, settled
            if last and news == _news(last):
                continue
            sequence = last.sequence + 1 if last else 1
            yield StateChanged(
                id=digest("state", checked.version, sequence, news),
                agent=checked.agent,
                at=cause.at,
                family=checked.family,
                version=checked.version,
                sequence=sequence,
                state=state,
                reason=reason,
                procedure=checked.procedure,
                triggers=triggers,
                policy=checked.policy,
                sandbox=checked.sandbox,
                counter_examples=wrong_on,
                basis=basis,
                editions=editions,
                settled=settled,
            )

    def _assessed(self) -> Iterator[tuple[Version, Checked, Facts]]:
        """Each version that has been checked, with its own facts and its family's."""
        versions = sorted(self.versions.items())
        quarantine = self._quarantine_reason(versions)
        superseded = {
            older: f"version {newer} took over"
            for newer, version in versions
            if version.checked and version.state == "active"
            for older in version.checked.supersedes
            if older != newer
        }
        for name, version in versions:
            if version.checked:
                shared = {Fact.QUARANTINED: quarantine, Fact.SUPERSEDED: superseded.get(name, "")}
                yield version, version.checked, version.assess()[1] | shared

    def _quarantine_reason(self, versions: list[tuple[str, Version]]) -> str:
        if self._order:
            return f"ordered by {self._order.by}: {self._order.reason}"
        for name, version in versions:
            if version.recorded and version.state == "quarantined":
                return version.recorded.reason
            if version.state in _PASSED and (fault := version.assess()[1].get(Fact.WRONG)):
                return f"version {name} was {fault}"
        return ""


def _news(said: StateChanged) -> tuple[object, ...]:
    return (
        said.state,
        said.triggers,
        said.policy,
        said.sandbox,
        said.counter_examples,
        said.basis,
        said.editions,
        said.settled,
    )


def _destination(version: Version, facts: Facts) -> tuple[State, str]:
    decided = next_state(version.state, facts)
    if decided is None:
        return version.state, version.recorded.reason if version.recorded else ""
    state, words = decided
    return state, f"waits for {_lacks(state, facts)}" if _lacks(state, facts) else words


def _lacks(state: State, facts: Facts) -> str:
    if state == "suspended" and facts[Fact.MALFORMED]:
        return f"tools that it fits again ({facts[Fact.MALFORMED]})"
    if state in ("candidate", "shadow", "suspended"):
        return facts.get(Fact.WAITING) or facts.get(Fact.LACKING, "")
    return ""
