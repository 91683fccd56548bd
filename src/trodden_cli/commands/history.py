"""`trodden history`."""

from argparse import ArgumentParser, Namespace

from rich import box
from rich.table import Column, Table

from trodden.errors import TroddenError
from trodden.status import Answer, find
from trodden_cli.commands.listing import print_json
from trodden_cli.commands.reach import add_source, source_of
from trodden_cli.commands.terminal import console, counted, dated, say, warn_of_lab


def register(parser: ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="a procedure's id, or enough of its start")
    parser.add_argument("--sql", metavar="QUERY", help="one SELECT; `SHOW TABLES` names the tables")
    add_source(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=run)


def run(given: Namespace) -> None:
    if (given.id is None) == (given.sql is None):
        raise TroddenError("give either a procedure's ID or --sql QUERY")
    source = source_of(given)
    if given.sql is not None:
        (print_json if given.json else _print_table)(source.answer(given.sql))
        return
    entry = find(source.entries(), given.id)
    moments = source.timeline(entry.standing.id)
    warn_of_lab([entry.policy], stderr=given.json)
    if given.json:
        print_json(moments)
        return
    for moment in moments:
        say(dated(moment.at, moment.what, moment.detail))


def _print_table(answer: Answer) -> None:
    columns = (Column(name, overflow="fold") for name in answer.columns)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    for row in answer.rows:
        table.add_row(*("NULL" if value is None else str(value) for value in row))
    console().print(table)
    if answer.truncated:
        say(f"Only the first {counted(len(answer.rows), 'row')} are shown.", stderr=True)
