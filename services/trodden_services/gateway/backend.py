"""What the gateway's routes need from whatever stands behind them."""

from collections.abc import Sequence
from typing import Protocol

from trodden.authority import Authority
from trodden.events import Event, StateChanged


class BackendUnavailableError(Exception):
    """The same request may succeed later."""


class Grants(Protocol):
    def authority(self, agent: str) -> Authority:
        """The same object until there is news."""

    async def changed(self, agent: str, known: Authority) -> None:
        """Return once the agent's authority is another object than `known`."""

    def latest(self, version: str) -> StateChanged | None: ...

    def withhold(self, agent: str, family: str) -> None:
        """Serve the family no more: its quarantine is recorded, though the promoter has yet to act on it."""


class Backend(Protocol):
    @property
    def grants(self) -> Grants: ...

    def doubt(self) -> str:
        """Why `grants` may be missing a quarantine; empty when it is current."""

    def check(self, event: Event) -> None:
        """Raise `TroddenError` if the event could never be stored."""

    async def publish(self, events: Sequence[Event]) -> None:
        """Return when all are safe, or raise `BackendUnavailableError`, though some may be stored."""
