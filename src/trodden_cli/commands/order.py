"""`trodden approve` and `trodden quarantine`."""

from argparse import ArgumentParser
from pathlib import Path

from trodden.errors import TroddenError
from trodden_cli.commands.arguments import add_procedure_id, add_store
from trodden_cli.commands.terminal import say, warn_of_lab
from trodden_cli.orders import approve, quarantine


def register(parser: ArgumentParser) -> None:
    add_procedure_id(parser)
    add_store(parser)
    parser.add_argument("--reason", required=True, metavar="TEXT", help="why; kept in the history")
    parser.add_argument("--by", metavar="NAME", help="who decided; left out, your user name")
    parser.set_defaults(run=lambda given: run(given.command, given.store, given.id, given.reason, given.by))


def run(command: str, store: Path, prefix: str, reason: str, by: str | None) -> None:
    if not reason.strip():
        raise TroddenError("--reason is empty; say why, for whoever reads the history later")
    entry, recorded = (approve if command == "approve" else quarantine)(store, prefix, reason, by)
    standing = entry.standing
    warn_of_lab([entry.policy])
    done = "Approved" if command == "approve" else f"Quarantined family {standing.family}"
    say(f"{done}. {standing.id} is {standing.state}: {standing.reason}")
    if not recorded:
        effect = "takes effect" if command == "approve" else "is in force now, and enters the history"
        say(f"Another process is writing to the store. The order {effect} when that ends.")
