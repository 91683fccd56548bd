"""When a store's gateway learns. Each round is a child process, so that none can stall or bloat it."""

import asyncio
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from time import monotonic, time

from trodden.events import Event, SpansArrived, Topic
from trodden.store import Store

log = logging.getLogger(__name__)

IDLE_SECONDS = 3600.0
"""With no news there is still content to expire, and versions fall due for revalidation."""
_LOOK_SECONDS = 0.25
_LONGEST_RETRY_SECONDS = 300.0


class Rounds:
    def __init__(self, store: Store, pause: float, quiet: float) -> None:
        self._store, self._pause = store, pause
        self._ordered = False
        self._spans_due = {int(time() + quiet) + 1}
        """The seconds at which held spans fall quiet. An earlier gateway may have left some."""
        self._running = True

    def hear(self, events: Sequence[Event]) -> None:
        self._ordered |= any(event.topic not in (Topic.ARRIVALS, Topic.EXECUTIONS) for event in events)
        self._spans_due |= {int(event.due) + 1 for event in events if isinstance(event, SpansArrived)}

    def unfinished(self) -> int:
        """How many rounds are running or known to be needed, besides those for the inboxes."""
        return self._running + bool(self._spans_due)

    async def run(self, first: Sequence[str], later: Sequence[str]) -> None:
        """The commands for the first round that succeeds, and for those after it."""
        command, retry = first, self._pause
        while True:
            self._running, self._ordered = True, False
            began, clock = monotonic(), time()
            status = await _run_child(command)
            took = monotonic() - began
            if status:
                retry = min(retry * 2, _LONGEST_RETRY_SECONDS)
                log.error("learning ended with status %d; trying again in %.0f s", status, retry)
                await asyncio.sleep(retry)
                continue
            self._spans_due = {due for due in self._spans_due if due > clock}
            self._running, command, retry = False, later, self._pause
            await self._rest(max(self._pause, took))

    async def _rest(self, at_least: float) -> None:
        ended = monotonic()
        while not self._ordered and (rested := monotonic() - ended) < IDLE_SECONDS:
            if rested >= at_least and self._has_news():
                return
            await asyncio.sleep(_LOOK_SECONDS)

    def _has_news(self) -> bool:
        return any(due <= time() for due in self._spans_due) or self._store.has_news()


async def _run_child(command: Sequence[str]) -> int:
    # Only this process has the writing end, so the child stops however the gateway ends.
    watched, held = os.pipe()
    try:
        child = await asyncio.create_subprocess_exec(
            *command, "--parent-pipe", str(watched), pass_fds=[watched]
        )
        try:
            return await child.wait()
        finally:
            with suppress(ProcessLookupError):
                child.terminate()
            await child.wait()
    finally:
        os.close(watched)
        os.close(held)
