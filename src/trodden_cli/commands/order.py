"""`trodden approve` and `trodden quarantine`."""

import getpass
from argparse import ArgumentParser

from trodden.errors import TroddenError
from trodden.events import LIVE
from trodden.status import find
from trodden_cli.commands.arguments import add_procedure_id
from trodden_cli.commands.reach import add_source, source_of
from trodden_cli.commands.terminal import say, warn_of_lab
from trodden_cli.sources import OrderKind, Source


def register(parser: ArgumentParser) -> None:
    add_procedure_id(parser)
    add_source(parser)
    parser.add_argument("--reason", required=True, metavar="TEXT", help="why; kept in the history")
    parser.add_argument(
        "--by", metavar="NAME", help="who decided; left out, your user name; a token's holder overrides it"
    )
    parser.set_defaults(
        run=lambda given: run(given.command, source_of(given), given.id, given.reason, given.by)
    )


def run(kind: OrderKind, source: Source, prefix: str, reason: str, by: str | None) -> None:
    if not reason.strip():
        raise TroddenError("--reason is empty; say why, for whoever reads the history later")
    standing = find(source.entries(), prefix).standing
    if kind == "approve" and standing.state not in LIVE:
        raise TroddenError(f"{standing.id} is {standing.state}, which no approval undoes: {standing.reason}")
    pending = source.order(kind, standing, reason, by or operator_name())
    entry = find(source.entries(), standing.id)
    standing = entry.standing
    warn_of_lab([entry.policy])
    done = "Approved" if kind == "approve" else f"Quarantined family {standing.family}"
    say(f"{done}. {standing.id} is {standing.state}: {standing.reason}")
    if pending:
        say(pending)


def operator_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return "operator"
