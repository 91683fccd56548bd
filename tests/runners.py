"""The two runners behind one interface, and a decider that only keeps notes."""

import asyncio

from aiokafka.errors import KafkaError

from fleet import PATIENCE_SECONDS
from trodden.events import Approved, Configured, Terms, Tick, Topic
from trodden_services.embedded import EmbeddedRunner
from trodden_services.fleet.follower import Reader, partitions_of, readable
from trodden_services.fleet.lag import behind, lag_meter
from trodden_services.fleet.observability import Health
from trodden_services.fleet.publisher import Publisher
from trodden_services.fleet.runner import KafkaRunner

SETTINGS = Configured(id="settings", agent="default", at=0.0, terms=Terms())


def tick(name, agent="default"):
    return Tick(id=name, agent=agent, at=0.0)


def approval(cause):
    return Approved(
        id=f"after {cause.id}", agent="default", at=0.0, family="f", version="v", by="", reason=""
    )


class Noter:
    def __init__(self, reads, follows=(), recalls=(), answer=None, name="noter"):
        self.reads, self.follows, self.recalls, self._answer = reads, follows, recalls, answer
        self.name, self.evolved, self.decided = name, [], []

    def evolve(self, event):
        self.evolved.append(event.id)

    def decide(self, event):
        self.decided.append(event.id)
        return [self._answer(event)] if self._answer else []


class Embedded:
    def __init__(self, history):
        self._history = history

    def run(self, makers, *waves, workers=None):
        """Start the deciders afresh, publish each wave once the last has settled, and stop."""
        runner = EmbeddedRunner(self._history, workers)
        runner.start(*(make() for make in makers))
        for wave in waves:
            runner.publish(wave)

    def read(self, *topics):
        return list(self._history.read(topics))


class OnKafka:
    def __init__(self, kafka):
        self.kafka = kafka

    def run(self, makers, *waves, workers=None):
        """The first decider's service has the workers."""
        asyncio.run(asyncio.wait_for(self._run(makers, waves, workers or {}), PATIENCE_SECONDS))

    def read(self, *topics: Topic):
        async def backlog():
            async with Reader(self.kafka, partitions_of(self.kafka, topics)) as reader:
                return [event async for records in reader.backlog() for event in readable(records)]

        return asyncio.run(backlog())

    async def _run(self, makers, waves, workers):
        services = [(make, workers if make is makers[0] else {}) for make in makers]
        groups = {make().name: {*make().reads, *own} for make, own in services}
        async with (
            Publisher(self.kafka, "test") as publisher,
            lag_meter(self.kafka, groups) as meter,
            asyncio.TaskGroup() as tasks,
        ):
            runners = [KafkaRunner(self.kafka, Health(60), make, own) for make, own in services]
            running = [tasks.create_task(runner.run()) for runner in runners]
            for wave in waves:
                await publisher.publish(wave)
                while await self._is_behind(meter):
                    await asyncio.sleep(0.05)
            for task in running:
                task.cancel()

    async def _is_behind(self, meter):
        try:
            committed, spans = await meter.committed(), await meter.spans()
        except KafkaError:  # A new broker has no group coordinator until it is first asked for one.
            return True
        return any(any(behind(positions, spans).values()) for positions in committed.values())
