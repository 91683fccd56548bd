"""`trodden executions`."""

import re
import time
from argparse import ArgumentParser, Namespace
from datetime import UTC, datetime

from trodden.errors import TroddenError
from trodden.executions import MOST_LISTED, Execution, Selection
from trodden_cli.commands.listing import print_json
from trodden_cli.commands.reach import add_source, source_of
from trodden_cli.commands.terminal import counted, dated, say

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_FATES = {"issued": "no result", "unknown": "unclear"}


def register(parser: ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("--procedure", default="", metavar="ID", help="a procedure's id, or its start")
    parser.add_argument("--trace", metavar="ID", help="a conversation's id")
    parser.add_argument("--since", metavar="TIME", help="such as 90m, 2h, 7d, or ISO 8601 (UTC if no zone)")
    parser.add_argument("--agent", help="only this agent's")
    parser.add_argument("--unsettled", action="store_true", help="only the writes of unknown fate")
    parser.add_argument(
        "--limit", type=int, default=Selection().limit, metavar="N", help="left out, %(default)s calls"
    )
    parser.add_argument("--json", action="store_true", help="print a JSON array")
    parser.set_defaults(run=run)


def run(given: Namespace) -> None:
    if not 1 <= given.limit <= MOST_LISTED:
        raise TroddenError(f"--limit is {given.limit}; give 1 to {MOST_LISTED:,}")
    since = 0.0 if given.since is None else _moment(given.since)
    selection = Selection(given.procedure, given.trace, given.agent, since, given.unsettled, given.limit)
    found = source_of(given).executions(selection)
    if given.json:
        print_json(found.calls)
    else:
        _print(found.calls)
    if found.total > len(found.calls):
        say(f"Only {len(found.calls):,} of {found.total:,} calls are shown; raise --limit.", stderr=True)


def _moment(text: str) -> float:
    if ago := re.fullmatch(r"(\d{1,9})([smhd])", text):
        return time.time() - int(ago[1]) * _SECONDS[ago[2]]
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise TroddenError(f"--since is {text!r}; give a span such as 2h, or an ISO 8601 time") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _print(calls: list[Execution]) -> None:
    unsettled = {call for call in calls if call.writes and call.fate in _FATES}
    for call in calls:
        effect = "write" if call.writes else "read "
        detail = f"{call.version}  {effect}  {call.tool}  agent {call.agent}, trace {call.trace}"
        say(dated(call.at, _FATES.get(call.fate, call.fate), detail), "yellow" if call in unsettled else None)
    if not calls:
        say("No issued call matches.")
    if unsettled:
        say(f"{counted(len(unsettled), 'write')} of unknown fate: check the tool's own records.", "bold")
