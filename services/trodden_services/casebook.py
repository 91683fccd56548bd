"""A bounded sample of one agent's finished episodes."""

from trodden.events import CaseFiled
from trodden.evidence import Case
from trodden_services.sampling import Sample
from trodden_services.tombstones import Tombstones


class Casebook(Sample[Case]):
    def file(self, event: CaseFiled) -> bool:
        return self.offer(event.case, event.shape, event.case)

    def forget(self, tombstones: Tombstones) -> int:
        return self.drop(lambda case: tombstones.covers(case.trace))

    def cases(self) -> list[Case]:
        return self.kept()
