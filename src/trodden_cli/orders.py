"""An operator's decisions: approvals and quarantines."""

import getpass
import time
import uuid
from pathlib import Path

from filelock import Timeout

from trodden.errors import TroddenError
from trodden.events import LIVE, Approved, QuarantineOrdered
from trodden.status import Entry, find
from trodden.store import Store
from trodden_cli.snapshots import project
from trodden_services.embedded import EmbeddedRunner
from trodden_services.historian.history import open_history
from trodden_services.promoter.decider import Promoter


def approve(folder: Path, prefix: str, reason: str, by: str | None = None) -> tuple[Entry, bool]:
    """How the version stands afterwards, and whether the order has reached the history yet."""
    store = Store(folder)
    standing = find(store.entries(), prefix).standing
    if standing.state not in LIVE:
        raise TroddenError(f"{standing.id} is {standing.state}, which no approval undoes: {standing.reason}")
    return _order(store, Approved, prefix, reason, by)


def quarantine(folder: Path, prefix: str, reason: str, by: str | None = None) -> tuple[Entry, bool]:
    """As `approve`. The quarantine is in force even before it has reached the history."""
    return _order(Store(folder), QuarantineOrdered, prefix, reason, by)


def _order(
    store: Store, kind: type[Approved | QuarantineOrdered], prefix: str, reason: str, by: str | None
) -> tuple[Entry, bool]:
    standing = find(store.entries(), prefix).standing
    store.send(
        kind(
            id=uuid.uuid4().hex,
            agent=standing.agent,
            at=time.time(),
            family=standing.family,
            version=standing.id,
            by=by or _operator(),
            reason=reason,
        )
    )
    recorded = drain_orders(store)
    return find(store.entries(), standing.id), recorded


def _operator() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return "operator"


def drain_orders(store: Store) -> bool:
    """Put waiting orders before the promoter. False if the lock is taken: its holder does this on leaving."""
    while store.orders.waiting():
        try:
            with store.lock().acquire(blocking=False):
                files, promoter = store.orders.waiting(), Promoter()
                with open_history(store.history_file) as history:
                    runner = EmbeddedRunner(history)
                    runner.start(promoter)
                    runner.publish(store.orders.read(files))
                    snapshots = project(history, promoter.standings())
                store.write_snapshots(*snapshots)
                store.orders.remove(files)
        except Timeout:
            return False
    return True
