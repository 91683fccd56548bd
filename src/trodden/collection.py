"""For processes that are Trodden's own. An agent's process keeps its settings."""

import gc

_ALLOCATIONS_PER_COLLECTION = 50_000


def collect_garbage_seldom() -> None:
    """Traces and snapshots are many short-lived objects with no cycles, so the default is far too often."""
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
