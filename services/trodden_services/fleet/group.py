"""A replica's place in its service's consumer group."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Coroutine
from typing import Any

from faust.types import TP, Message

from trodden_services.fleet.faust_app import GroupApp
from trodden_services.fleet.records import Partition, Record
from trodden_services.fleet.settings import KafkaSettings

log = logging.getLogger(__name__)

_FETCHES_AHEAD = 4


class Assignment:
    """The partitions that a replica holds from one rebalance to the next."""

    def __init__(
        self, partitions: list[Partition], generation: int, commit: Callable[[list[Record]], Awaitable[None]]
    ) -> None:
        self.partitions, self.generation, self.commit = partitions, generation, commit
        self.batches: asyncio.Queue[list[Record]] = asyncio.Queue(_FETCHES_AHEAD)
        """From the committed offsets on."""
        self.kept = asyncio.Lock()
        """While it is held, a rebalance or a stop waits."""

    async def fetched(self) -> list[Record]:
        """All that is waiting, so that a backlog is published and committed in few rounds."""
        records = await self.batches.get()
        while not self.batches.empty():
            records += self.batches.get_nowait()
        return records


class Member:
    """Runs `work` for each assignment, and cancels it before the partitions pass to another replica."""

    def __init__(
        self,
        kafka: KafkaSettings,
        service: str,
        topics: Collection[str],
        work: Callable[[Assignment], Coroutine[Any, Any, None]],
    ) -> None:
        self._kafka, self._work = kafka, work
        self._topics = {kafka.named(topic): str(topic) for topic in topics}
        self._app = GroupApp(kafka, service, self._assigned, self._revoked, self._fetched)
        self._app.topics.add(self._app.topic(*self._topics, acks=False))
        self._current: tuple[Assignment, asyncio.Task[None]] | None = None

    async def run(self) -> None:
        """Until it is cancelled. Any error ends it, so that a restart resumes from what was committed."""
        try:
            await self._app.start()
            await self._app.wait_for_stopped()
            raise self._app.crash_reason or RuntimeError("Faust stopped by itself")
        finally:
            await self._revoked()
            await self._app.stop()

    def _assigned(self, assigned: set[TP], generation: int) -> None:
        partitions = sorted(Partition(self._topics[tp.topic], tp.partition) for tp in assigned)
        log.info("assigned", extra={"partitions": [f"{topic}/{number}" for topic, number in partitions]})
        assignment = Assignment(partitions, generation, self._commit)
        self._current = assignment, asyncio.create_task(self._fatally(self._work(assignment)))

    async def _revoked(self) -> None:
        if self._current is None:
            return
        (assignment, working), self._current = self._current, None
        async with assignment.kept:
            working.cancel()
        await asyncio.wait([working])
        if assignment.batches.full():
            assignment.batches.get_nowait()  # `_fetched` may be waiting for room.

    async def _fetched(self, messages: list[Message]) -> None:
        if self._current is None:
            return
        assignment, _ = self._current
        batch = [
            Record(self._topics[each.topic], each.partition, each.offset, each.key or b"", each.value or b"")
            for each in messages
            if each.generation_id == assignment.generation
        ]
        if batch:
            await assignment.batches.put(batch)

    async def _commit(self, records: list[Record]) -> None:
        await self._app.commit_offsets(
            {TP(self._kafka.named(each.topic), each.partition): each.offset + 1 for each in records}
        )

    async def _fatally(self, work: Awaitable[None]) -> None:
        try:
            await work
        except Exception as error:
            await self._app.crash(error)
            await asyncio.Event().wait()
