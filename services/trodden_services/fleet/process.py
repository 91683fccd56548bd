"""The life of a service's process: it starts, works until a signal or an error, and stops."""

import asyncio
import logging
import os
import signal
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from aiokafka.errors import KafkaError

from trodden.errors import TroddenError
from trodden_services.fleet.observability import Health, log_as_json, monitoring
from trodden_services.fleet.settings import KafkaSettings, Settings
from trodden_services.fleet.topics import create_topics

log = logging.getLogger(__name__)

STOP_SECONDS = 20

Service: TypeAlias = Callable[[Settings, Health], Awaitable[None]]
"""Works until it is cancelled, which is how it is asked to stop."""


@contextmanager
def explaining_kafka_errors(kafka: KafkaSettings) -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        raise TroddenError(
            f"Kafka at {', '.join(kafka.servers)}: {error}; check [kafka] in the settings"
        ) from None


def run_service(name: str, settings: Settings, service: Service) -> int:
    async def monitored() -> None:
        health = Health(settings.monitoring.stall_seconds)
        with monitoring(settings.monitoring.host, settings.monitoring.port(name), health) as port:
            log.info("starting", extra={"monitoring_port": port, "pid": os.getpid()})
            await service(settings, health)

    # The gateway has work to do without Kafka, so it makes the topics itself once Kafka is there.
    return (run_process if name == "gateway" else run_on_kafka)(name, settings, monitored)


def run_on_kafka(name: str, settings: Settings, main: Callable[[], Awaitable[None]]) -> int:
    async def work() -> None:
        with explaining_kafka_errors(settings.kafka):
            await create_topics(settings.kafka)
        await main()

    return run_process(name, settings, work)


def run_process(name: str, settings: Settings, main: Callable[[], Awaitable[None]]) -> int:
    """The exit status: 0 after SIGTERM or SIGINT, and 1 after any error, for a supervisor to restart it."""
    log_as_json(name, settings.monitoring.log_level)
    try:
        asyncio.run(_until_signalled(main))
    except TroddenError as error:
        log.error("%s", error)
        return 1
    except Exception:
        log.exception("ending after an unexpected error")
        return 1
    log.info("stopped")
    return 0


async def _until_signalled(main: Callable[[], Awaitable[None]]) -> None:
    working, ending = asyncio.ensure_future(main()), asyncio.Event()
    working.add_done_callback(lambda _: ending.set())
    for number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(number, ending.set)
    await ending.wait()
    deadline = threading.Timer(STOP_SECONDS, _give_up)
    deadline.daemon = True
    deadline.start()
    working.cancel()
    await asyncio.wait([working])
    if not working.cancelled():
        working.result()


def _give_up() -> None:
    """A thread in the middle of a long decision cannot be interrupted. What it held was not acknowledged."""
    log.error("did not stop within %d s", STOP_SECONDS)
    os._exit(1)
