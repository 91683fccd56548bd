"""`trodden forget`."""

import time
from argparse import ArgumentParser, Namespace

import msgspec

from trodden.api import Forgetting
from trodden.client import Client
from trodden.errors import TroddenError
from trodden.events import ANY_AGENT
from trodden.status import Erasure
from trodden.store import Store
from trodden_cli import forgetting
from trodden_cli.commands.order import operator_name
from trodden_cli.commands.reach import add_source, client_of
from trodden_cli.commands.terminal import counted, dated, say
from trodden_cli.locking import WAITING

_ROUTE = "/v1/erasures"


def register(parser: ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--subject", help="erase every trace of this subject, and take none in again")
    what.add_argument(
        "--trace", metavar="ID", help="erase the trace with this id, and never take it in again"
    )
    what.add_argument("--expired", action="store_true", help="on a store, erase what is past its period")
    what.add_argument("--receipts", action="store_true", help="erase nothing new, and show the receipts")
    add_source(parser)
    parser.add_argument("--agent", default=ANY_AGENT, help="whose traces; left out, every agent's")
    parser.add_argument(
        "--value",
        action="append",
        default=[],
        metavar="TEXT",
        help="also retire the procedures that hold this, even if other people's traces do; may be repeated",
    )
    parser.add_argument(
        "--by", metavar="NAME", help="who decided; left out, your user name; a token's holder overrides it"
    )
    parser.add_argument(
        "--wait", type=float, default=60, metavar="SECONDS", help="for a fleet to sweep Kafka; left out, 60"
    )
    parser.add_argument("--json", action="store_true", help="print the receipts as JSON")
    parser.set_defaults(run=run)


def run(given: Namespace) -> None:
    if given.expired:
        if given.store is None:
            raise TroddenError("a fleet's historian erases what expires by itself; --expired is for a store")
        gone = forgetting.expire(Store(given.store), time.time(), _waiting)
        say(f"Erased {counted(gone, 'expired trace')} from the history.")
        return
    if given.receipts:
        receipts = _receipts(given)
    elif given.store:
        receipts = [forgetting.forget(Store(given.store), _order(given), _waiting)]
    else:
        receipts = [_forget_on_fleet(client_of(given), _order(given), given.wait)]
    if given.json:
        print(msgspec.json.encode(receipts).decode())
        return
    for receipt in receipts:
        _show(receipt)
    if not receipts:
        say("Nothing has been forgotten.")


def _order(given: Namespace) -> Forgetting:
    kind, name = ("trace", given.trace) if given.subject is None else ("subject", given.subject)
    fields = {"agent": given.agent, "values": given.value, "by": given.by or operator_name()}
    try:
        return msgspec.convert({"kind": kind, "name": name, **fields}, Forgetting)
    except msgspec.ValidationError:
        raise TroddenError(f"--{kind}, --agent, --value and --by take 1 to 1,000 characters") from None


def _receipts(given: Namespace) -> list[Erasure]:
    if given.store is None:
        return client_of(given).get(_ROUTE, list[Erasure], agent=given.agent)
    receipts = forgetting.receipts(Store(given.store), _waiting)
    return [each for each in receipts if given.agent in (ANY_AGENT, each.agent)]


def _forget_on_fleet(client: Client, order: Forgetting, seconds: float) -> Erasure:
    receipt, deadline = client.post(_ROUTE, order, Erasure), time.monotonic() + seconds
    while receipt.waits and time.monotonic() < deadline:
        time.sleep(0.5)
        receipt = next(e for e in client.get(_ROUTE, list[Erasure], agent=order.agent) if e.id == receipt.id)
    return receipt


def _show(receipt: Erasure) -> None:
    whose = "" if receipt.agent == ANY_AGENT else f" of agent {receipt.agent}"
    say(dated(receipt.at, "receipt", f"{receipt.id}: {receipt.by} had a {receipt.kind}{whose} forgotten"))
    say(f"  Erased {counted(receipt.traces, 'trace')}.")
    if receipt.procedures:
        stopped = counted(len(receipt.procedures), "procedure")
        say(f"  Stopped and erased {stopped}: {', '.join(receipt.procedures)}.")
    for what in receipt.waits:
        say(f"  Not erased yet: {what}. See `trodden status`, and `trodden forget --receipts` later.")


def _waiting() -> None:
    say(f"{WAITING}...", stderr=True)
