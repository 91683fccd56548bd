"""The editions of the agent's instructions that a casebook's traces ran under."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from trodden.procedures.instructions import edition_of, varying_places
from trodden.procedures.model import Instructions
from trodden.trace import Trace

_LEAST_VALUES = 5
_MOST_EDITIONS = 16


class Prompts:
    def __init__(self, traces: Sequence[Trace], owner: Callable[[Trace], str], least: int) -> None:
        """An edition is shared once `least` owners have met it."""
        self.varying = varying_places((trace.transcript.instructions for trace in traces), _LEAST_VALUES)
        self._traces = traces
        groups: defaultdict[str, list[Trace]] = defaultdict(list)
        for trace in traces:
            groups[self.edition(trace)].append(trace)
        ranked = sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))[:_MOST_EDITIONS]
        self.shared = {name: group for name, group in ranked if len(set(map(owner, group))) >= least}
        """The commonest first."""

    def edition(self, trace: Trace) -> str:
        return edition_of(trace.transcript.instructions, self.varying)

    def for_look_ups(self) -> Instructions | None:
        """Reads do no harm, so they assume nothing where instructions go unrecorded or never repeat."""
        steady = sum(bool(trace.transcript.instructions) for group in self.shared.values() for trace in group)
        return (
            Instructions(tuple(sorted(self.shared)), self.varying) if 2 * steady > len(self._traces) else None
        )

    def can_be_read_by(self, assumed: Instructions | None) -> bool:
        """One that does not know where users' values stand takes every prompt for a new edition."""
        return assumed is None or set(assumed.varying).issuperset(self.varying)
