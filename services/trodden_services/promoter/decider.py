"""The promoter: the only service that changes a version's state."""

from collections import defaultdict
from collections.abc import Sequence

from trodden.events import (
    Approved,
    Checked,
    Event,
    FamilyEvent,
    Observed,
    QuarantineOrdered,
    StateChanged,
    Topic,
)
from trodden.standing import Standing
from trodden_services.promoter.family import Family


class Promoter:
    """Decides from what is known, not from the event in hand, so repeats and reordering grant nothing."""

    name = "promoter"
    reads: tuple[Topic, ...] = (Topic.EVIDENCE,)
    follows: tuple[Topic, ...] = (Topic.LIFECYCLE,)
    recalls: tuple[Topic, ...] = (Topic.EVIDENCE,)

    def __init__(self) -> None:
        self._families: defaultdict[str, Family] = defaultdict(Family)

    def evolve(self, event: Event) -> None:
        if isinstance(event, QuarantineOrdered):
            self._families[event.family].quarantine(event)
        elif isinstance(event, StateChanged):
            self._families[event.family].versions[event.version].record(event)
        elif isinstance(event, Checked | Observed | Approved):
            self._families[event.family].versions[event.version].learn(event)

    def decide(self, event: Event) -> Sequence[Event]:
        return self._families[event.family].reconcile(event) if isinstance(event, FamilyEvent) else ()

    def standings(self) -> list[Standing]:
        """Every checked version, by agent, family and id."""
        standings = (standing for family in self._families.values() for standing in family.standings())
        return sorted(standings, key=lambda standing: (standing.agent, standing.family, standing.id))
