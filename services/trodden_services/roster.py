"""The state of every version, as a service that follows the lifecycle knows it."""

from collections import defaultdict

from trodden.events import State, StateChanged
from trodden.procedures.model import Procedure


class Roster:
    def __init__(self) -> None:
        self._latest: defaultdict[str, dict[str, StateChanged]] = defaultdict(dict)

    def evolve(self, change: StateChanged) -> None:
        known = self._latest[change.agent].get(change.version)
        if known is None or change.sequence > known.sequence:
            self._latest[change.agent][change.version] = change

    def latest(self, procedure: Procedure) -> StateChanged | None:
        return self._latest[procedure.agent].get(procedure.id)

    def state(self, procedure: Procedure) -> State:
        latest = self.latest(procedure)
        return latest.state if latest else "candidate"

    def changes(self, agent: str, *states: State) -> list[StateChanged]:
        """The latest of each version that is in one of these states, in order of version."""
        return [change for _, change in sorted(self._latest[agent].items()) if change.state in states]

    def watched(self, agent: str) -> list[StateChanged]:
        """Those that new traces are evidence for."""
        changes = self.changes(agent, "shadow", "active", "suspended", "quarantined")
        return [change for change in changes if change.state != "quarantined" or change.on_probation]
