"""Forgetting and expiry on a store. Every step can be done again, so a run that was killed is repeated."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf

from trodden.api import Forgetting
from trodden.events import SpansArrived
from trodden.private_files import DRAFT_PREFIX
from trodden.status import Erasure
from trodden.store import Store
from trodden_cli.locking import locked
from trodden_cli.orders import drain_orders
from trodden_cli.snapshots import project
from trodden_services.embedded import EmbeddedRunner
from trodden_services.historian.assembly import hold
from trodden_services.historian.history import History, open_history
from trodden_services.historian.inquiry import inquire, withdrawals
from trodden_services.promoter.decider import Promoter


def forget(store: Store, order: Forgetting, before_waiting: Callable[[], None] = lambda: None) -> Erasure:
    with _turn(store, before_waiting):
        # Orders may be a campaign's verdicts, whose reasons can quote a procedure.
        orders = store.orders.waiting()
        with open_history(store.history_file) as history:
            # A batch of spans mixes people, who can be told apart only once their spans are held together.
            arrived = list(store.episodes.read(store.episodes.waiting()))
            batches = [event for event in arrived if isinstance(event, SpansArrived)]
            hold(history.spans, batches)
            forgotten = inquire(history, order, arrived, time.time())
            withdrawn = withdrawals(history, forgotten)
            # The promoter starts from the erased history, so that it has nothing to quote.
            history.append([forgotten])
            promoter, runner = Promoter(), EmbeddedRunner(history)
            runner.start(promoter)
            runner.publish([*withdrawn, *store.orders.read(orders)])
            # Before the commit, unlike elsewhere: serving less than the history grants is safe.
            store.write_snapshots(*project(history, promoter.standings()))
        store.orders.remove(orders)
        held = {batch.id for batch in batches}
        store.episodes.discard(lambda event: event.id in held or not history.tombstones.left_of(event))
        for inbox in store.inboxes:
            inbox.clear_debris(inf)
        journals = store.folder.glob("campaigns/*.jsonl") if forgotten.versions else ()
        for file in *journals, *store.folder.glob(f"{DRAFT_PREFIX}*"):
            file.unlink(missing_ok=True)
    return Erasure.of(forgotten)


def receipts(store: Store, before_waiting: Callable[[], None] = lambda: None) -> list[Erasure]:
    with _turn(store, before_waiting), open_history(store.history_file) as history:
        tombstones = history.tombstones
        store.episodes.discard(lambda event: not tombstones.left_of(event))
        return [Erasure.of(event) for event in tombstones.receipts.values()]


def expire(store: Store, now: float, before_waiting: Callable[[], None] = lambda: None) -> int:
    """Says how many traces went from the history."""
    with _turn(store, before_waiting), open_history(store.history_file) as history:
        terms = history.terms()
        store.episodes.discard(lambda event: event.at <= now - terms[event.agent].policy.retention_seconds)
        expire_debris(store, history, now)
        return history.expire(now, grace=0)


def expire_debris(store: Store, history: History, now: float) -> None:
    """A damaged file may be any agent's, so the shortest period holds."""
    for inbox in store.inboxes:
        inbox.clear_debris(now - history.terms().shortest_retention())


@contextmanager
def _turn(store: Store, before_waiting: Callable[[], None]) -> Iterator[None]:
    with locked(store, before_waiting):
        yield
    drain_orders(store)
