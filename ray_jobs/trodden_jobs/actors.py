"""A pool's workers as Ray actors. Each keeps its sandbox in a child process, as a local worker does."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, cast

import ray
from ray.exceptions import ObjectLostError, OutOfMemoryError, RayActorError, RayError, RayTaskError

from trodden.events import Event
from trodden_jobs.isolation import IsolatedReplayer, ReplayUnavailable
from trodden_jobs.pool import WorkerDied


class _Host(IsolatedReplayer):
    def answer(self, event: Event) -> Event:
        return self(event)


class RayBench:
    """The pool retries, and not Ray, which would leave a request waiting for its actor to find a node."""

    def __init__(self, packed: bytes, case_seconds: float, environment: Mapping[str, str]) -> None:
        self._arguments = packed, case_seconds, environment
        self._actor: Any = None

    def warm(self) -> None:
        with _explained():
            host: Any = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(_Host)
            self._actor = host.remote(*self._arguments)
            ray.get(self._actor.warm.remote())

    def __call__(self, event: Any) -> Event:
        with _explained():
            return cast(Event, ray.get(self._actor.answer.remote(event)))

    def close(self) -> None:
        if self._actor is not None:
            with suppress(RayError):
                ray.get(self._actor.close.remote(), timeout=2)
            ray.kill(self._actor)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except RayTaskError as error:
        raise error.cause from None
    except (RayActorError, ObjectLostError, OutOfMemoryError) as error:
        last = str(error).strip().splitlines()[-1]
        raise WorkerDied(f"{last} (every node needs this version of Trodden)") from error
    except (RayError, ConnectionError) as error:
        raise ReplayUnavailable(f"Ray: {error}") from error
