"""A whole fleet on one machine, each service in a process of its own."""

import asyncio
import logging
import os
import signal
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress

from trodden.errors import TroddenError
from trodden_services.fleet.settings import SERVICES

log = logging.getLogger(__name__)


async def supervise(environment: Mapping[str, str]) -> None:
    """Until it is cancelled or a service ends. Either way it stops them all, and waits for them."""
    children: dict[str, asyncio.subprocess.Process] = {}
    # Only this process has the writing end, so the system closes it however the process ends.
    watched, held = os.pipe()
    try:
        for name in SERVICES:
            command = sys.executable, "-m", "trodden_cli", "serve", name, "--parent-pipe", str(watched)
            children[name] = await asyncio.create_subprocess_exec(
                *command, env={**os.environ, **environment}, pass_fds=[watched]
            )
        log.info("started the services", extra={"pids": {name: each.pid for name, each in children.items()}})
        exits = {asyncio.create_task(child.wait()): name for name, child in children.items()}
        ended, _ = await asyncio.wait(exits, return_when=asyncio.FIRST_COMPLETED)
        first = ended.pop()
        raise TroddenError(
            f"the {exits[first]} ended with status {first.result()}, so the others were stopped"
        )
    finally:
        for child in children.values():
            with suppress(ProcessLookupError):
                child.terminate()
        await asyncio.gather(*(child.wait() for child in children.values()))
        os.close(watched)
        os.close(held)


def stop_with_parent(pipe: int) -> None:
    """Stops this service, as SIGTERM does, once the process that started it has gone."""

    def watch() -> None:
        os.read(pipe, 1)
        log.warning("stopping, because the process that started it has gone")
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, name="trodden-parent", daemon=True).start()
