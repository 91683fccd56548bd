"""Taking turns with a store's history, which one process at a time may open."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from filelock import Timeout

from trodden.store import Store

WAITING = "Waiting for another process that is writing to the store"


@contextmanager
def locked(store: Store, before_waiting: Callable[[], None]) -> Iterator[None]:
    try:
        held = store.lock().acquire(blocking=False)
    except Timeout:
        before_waiting()
        held = store.lock().acquire()
    with held:
        yield
