"""The terms that `serve all` is given on its command line."""

import time

from trodden.events import ANY_AGENT, Configured, Topic
from trodden.values import digest
from trodden_cli.options import Options
from trodden_services.decider import TermsByAgent
from trodden_services.fleet.follower import Reader, partitions_of, readable
from trodden_services.fleet.publisher import Publisher
from trodden_services.fleet.settings import KafkaSettings


async def configure_any_agent(kafka: KafkaSettings, options: Options) -> None:
    """As with `learn`, the tools and the policy stay as they are if they are left out."""
    known = TermsByAgent()
    async with Reader(kafka, partitions_of(kafka, [Topic.SETTINGS])) as reader:
        async for records in reader.backlog():
            for event in readable(records):
                if isinstance(event, Configured):
                    known.evolve(event)
    terms, now = options.terms(known[ANY_AGENT], {}), time.time()
    if terms != known[ANY_AGENT]:
        async with Publisher(kafka, "all") as publisher:
            await publisher.publish(
                [Configured(id=digest("configured", terms, now), agent=ANY_AGENT, at=now, terms=terms)]
            )
