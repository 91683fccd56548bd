"""Learns writers from all traces together, and then from each edition of the instructions on its own."""

from collections.abc import Iterator, Sequence

from trodden.events import StateChanged
from trodden.procedures.model import Procedure
from trodden_services.proposer.candidates import Candidate
from trodden_services.proposer.profile import Profile
from trodden_services.proposer.requests.induction import RequestInduction

_MOST_EDITIONS = 3


class WriterInduction:
    """Together there is more to learn from. Apart, editions whose rules differ get their own guards."""

    def __init__(self, agent: str, profile: Profile) -> None:
        groups = list(profile.prompts.shared.values())[:_MOST_EDITIONS]
        apart = [profile.of(group) for group in groups] if len(groups) > 1 else []
        self._inductions = [RequestInduction(agent, each) for each in (profile, *apart)]

    def candidates(self, live: Sequence[Procedure], refuted: Sequence[StateChanged]) -> Iterator[Candidate]:
        known = list(live)
        for induction in self._inductions:
            found = list(induction.candidates(known, refuted))
            known += [candidate.procedure for candidate in found]
            yield from found
