"""Takes the approvals and quarantines in a store's inbox into its history."""

from filelock import Timeout

from trodden.store import Store
from trodden_cli.snapshots import project
from trodden_services.embedded import EmbeddedRunner
from trodden_services.historian.history import open_history
from trodden_services.promoter.decider import Promoter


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
