"""`trodden show`."""

from argparse import ArgumentParser
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from trodden.procedures.render import describe
from trodden.status import Change, Entry, find
from trodden.store import Store
from trodden_cli.commands.arguments import add_procedure_id, add_store
from trodden_cli.commands.listing import facts_of, print_json
from trodden_cli.commands.terminal import counted, say, warn_of_lab


def register(parser: ArgumentParser) -> None:
    add_procedure_id(parser)
    add_store(parser)
    parser.add_argument("--json", action="store_true", help="print a JSON object")
    parser.set_defaults(run=lambda given: run(given.store, given.id, given.json))


def run(store: Path, prefix: str, as_json: bool) -> None:
    entry = find(Store(store).entries(), prefix)
    standing = entry.standing
    warn_of_lab([entry.policy], stderr=as_json)
    if as_json:
        whole = {"built_from": standing.built_from, "procedure": standing.procedure, "changes": entry.changes}
        print_json(facts_of(standing) | whole)
        return
    say(f"{standing.id} is {standing.state}: {standing.reason}", "bold")
    say(f"agent {standing.agent}, family {standing.family}, {standing.effect}, policy {standing.policy}\n")
    say(describe(standing.procedure, standing.triggers if standing.state == "active" else None))
    _section("Evidence", *_evidence(entry))
    if standing.lacks:
        _section("Still lacks", standing.lacks)
    _section("State changes", *map(_line, entry.changes))


def _line(change: Change) -> str:
    when = datetime.fromtimestamp(change.at, UTC)
    return f"{when:%Y-%m-%d %H:%M:%S} UTC  {change.state:<11}  {change.reason}"


def _section(heading: str, *lines: str) -> None:
    say(f"\n{heading}", "bold")
    for line in lines:
        say(f"  {line}")


def _evidence(entry: Entry) -> Iterator[str]:
    standing = entry.standing
    bound = f"lower {entry.policy.confidence:.0%} bound {standing.lower_bound:.1%}"
    yield f"{counted(standing.tasks, 'task')}, besides the {len(standing.built_from)} that it was built from"
    if standing.effect != "read":
        yield f"right on {standing.right}, wrong on {standing.wrong} ({bound})"
        yield "confirmed in a sandbox" if standing.confirmed else "not confirmed in a sandbox"
    elif standing.usefulness is not None:
        yield f"the agent went on to make {standing.usefulness:.0%} of its reads ({bound})"
    if standing.approved_by:
        yield f"approved by {standing.approved_by}"
