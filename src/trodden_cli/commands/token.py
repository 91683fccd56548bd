"""`trodden token`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from trodden.errors import TroddenError
from trodden.events import ANY_AGENT
from trodden.tokens import AGENT_RIGHTS, RIGHTS, issue
from trodden_cli.commands.terminal import say


def register(parser: ArgumentParser) -> None:
    parser.add_argument("holder", metavar="HOLDER", help="who will use it; the history records this name")
    parser.add_argument("--file", type=Path, required=True, help="the gateway's tokens_file; made if missing")
    whose = parser.add_mutually_exclusive_group(required=True)
    whose.add_argument("--agent", help="the one agent that it is for")
    whose.add_argument("--all-agents", dest="agent", action="store_const", const=ANY_AGENT)
    parser.add_argument(
        "--rights",
        nargs="+",
        choices=RIGHTS,
        default=AGENT_RIGHTS,
        metavar="RIGHT",
        help=f"any of {', '.join(RIGHTS)}; left out, an agent's: {' '.join(AGENT_RIGHTS)}",
    )
    parser.set_defaults(run=_run)


def _run(given: Namespace) -> None:
    if "history" in given.rights and given.agent != ANY_AGENT:
        raise TroddenError("the history holds every agent, so the `history` right needs --all-agents")
    print(issue(given.file, given.holder, given.agent, given.rights))
    say(f"It is shown only this once. Delete its line in {given.file} to revoke it.", stderr=True)
