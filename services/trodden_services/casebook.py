"""A bounded sample of one agent's finished episodes."""

from trodden.events import CaseFiled
from trodden.evidence import Case
from trodden_services.sampling import Sample


class Casebook(Sample[Case]):
    def file(self, event: CaseFiled) -> bool:
        return self.offer(event.case, event.shape, event.case)

    def cases(self) -> list[Case]:
        return self.kept()
