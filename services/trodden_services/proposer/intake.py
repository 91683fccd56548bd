"""The proposer's first stage, which any replica runs on its share of the traces."""

from collections import defaultdict

from trodden.events import CaseFiled, TraceRecorded
from trodden.values import digest
from trodden_services.decider import TermsByAgent
from trodden_services.sampling import Sample, shape_of

_EXPIRE_EVERY_SECONDS = 3600


class Intake:
    """Passes on only the traces that could enter a casebook, so that one busy agent does not flood one key.

    What is not in the sample of this replica's share cannot be in the sample of the whole. It holds no trace
    content, and needs no rebuilding: an empty one merely passes on more.
    """

    def __init__(self, terms: TermsByAgent) -> None:
        self._terms = terms
        self._samples: dict[str, Sample[None]] = defaultdict(Sample)
        self._expired = 0.0

    def file(self, event: TraceRecorded) -> list[CaseFiled]:
        if event.at > self._expired + _EXPIRE_EVERY_SECONDS:
            self._expired = event.at
            for agent, sample in self._samples.items():
                sample.expire(event.at, self._terms[agent].policy)
        case, shape = event.case, shape_of(event.case.trace)
        # A casebook may hold an earlier revision that this replica never saw, and must stop trusting it.
        corrects = case.revision > 1 or (case.revision == 1 and case.trace.success is not True)
        if not self._samples[event.agent].offer(case, shape, None) and not corrects:
            return []
        return [
            CaseFiled(id=digest("filed", event.id), agent=event.agent, at=event.at, case=case, shape=shape)
        ]
