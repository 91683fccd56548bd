"""A fleet's pauses hold at this gateway at once, and wait on its disk until Kafka has them."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from trodden.events import Event, PauseOrdered
from trodden.pauses import PauseFolder
from trodden_services.gateway.backend import BackendUnavailableError

log = logging.getLogger(__name__)

CONFIRM_SECONDS = 2.0
"""How long an operator waits to hear that Kafka has the order."""
_RETRY_SECONDS = 1.0
_HERE_ONLY = "It holds at this gateway only, until Kafka confirms it; give it to each other replica too."


class PauseRelay:
    def __init__(
        self,
        folder: PauseFolder,
        apply: Callable[[Event], None],
        publish: Callable[[Sequence[Event]], Awaitable[None]],
    ) -> None:
        self._folder, self._apply, self._publish = folder, apply, publish
        self._unsent: asyncio.Queue[PauseOrdered] = asyncio.Queue()
        for order in folder.orders():
            apply(order)
            self._unsent.put_nowait(order)

    async def take(self, order: PauseOrdered) -> str:
        """Nothing once Kafka has it. Otherwise, in words, where it does not hold yet."""
        self._apply(order)
        waits = _HERE_ONLY
        try:
            await asyncio.to_thread(self._folder.add, order)
        except OSError as error:
            log.error("a pause cannot be kept on disk: %s", error)
            waits += f" A restart would lose it ({error.strerror}); set pauses_folder under [gateway]."
        self._unsent.put_nowait(order)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._unsent.join(), CONFIRM_SECONDS)
            return ""
        return waits

    async def run(self) -> None:
        while True:
            order = await self._unsent.get()
            await self._deliver(order)
            # One that is left behind is sent again after a restart, which changes nothing.
            with suppress(OSError):
                self._folder.remove(order)
            self._unsent.task_done()

    async def _deliver(self, order: PauseOrdered) -> None:
        while True:
            try:
                return await self._publish([order])
            except BackendUnavailableError as error:
                log.warning("a pause waits for Kafka: %s", error)
                await asyncio.sleep(_RETRY_SECONDS)
