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

    def state(self, procedure: Procedure) -> State:
        latest = self._latest[procedure.agent].get(procedure.id)
        return latest.state if latest else "candidate"

    def procedures(self, agent: str, *states: State) -> list[Procedure]:
        """In order of id."""
        return [
            change.procedure for _, change in sorted(self._latest[agent].items()) if change.state in states
        ]
