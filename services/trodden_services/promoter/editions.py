"""A version's evidence under instructions other than those that it was built under."""

from trodden.evidence import Observation
from trodden.policy import Policy
from trodden_services.promoter.evidence_set import EvidenceSet, Tally
from trodden_services.promoter.gates import usefulness

_MOST_UNTRIED = 256


class Editions:
    """A new edition may hold new rules. Being wrong under it bars the version there, and nowhere else."""

    def __init__(self) -> None:
        self._evidence: dict[str, EvidenceSet] = {}
        """The one that was met longest ago comes first."""
        self._tallies: dict[str, Tally] = {}

    def add(self, seen: Observation) -> None:
        evidence = self._evidence[seen.edition] = self._evidence.pop(seen.edition, EvidenceSet())
        evidence.add(seen)
        self._tallies[seen.edition] = evidence.tally(())
        if len(self._evidence) > _MOST_UNTRIED:
            self._drop_one()

    def qualified(self, policy: Policy) -> tuple[str, ...]:
        return tuple(sorted(name for name, tally in self._tallies.items() if _agrees(tally, policy)))

    def barred(self) -> tuple[str, ...]:
        return tuple(sorted(name for name, tally in self._tallies.items() if tally.faults))

    def _drop_one(self) -> None:
        """Instructions that differ in every trace must not fill the memory."""
        spare = min(
            self._evidence, key=lambda name: (bool(self._tallies[name].faults), self._tallies[name].traces)
        )
        del self._evidence[spare], self._tallies[spare]


def _agrees(tally: Tally, policy: Policy) -> bool:
    if tally.scores:
        return tally.scores.total() >= policy.edition_tasks and usefulness(tally) >= policy.usefulness
    return tally.right >= policy.edition_tasks and not tally.faults
