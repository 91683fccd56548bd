"""`trodden pause` and `trodden resume`."""

from argparse import ArgumentParser, Namespace

from trodden.errors import TroddenError
from trodden.events import ANY_AGENT
from trodden_cli.commands.order import operator_name
from trodden_cli.commands.reach import add_source, source_of
from trodden_cli.commands.terminal import say, warn_of_pauses


def register(parser: ArgumentParser) -> None:
    whom = parser.add_mutually_exclusive_group(required=True)
    whom.add_argument("--agent", metavar="NAME", help="this agent")
    whom.add_argument("--all", dest="agent", action="store_const", const=ANY_AGENT, help="every agent")
    add_source(parser)
    parser.add_argument("--reason", default="", metavar="TEXT", help="why; kept in the history")
    parser.add_argument(
        "--by", metavar="NAME", help="who decided; left out, your user name; a token's holder overrides it"
    )
    parser.set_defaults(run=run)


def run(given: Namespace) -> None:
    if not given.agent:
        raise TroddenError("--agent is empty; name an agent, or give --all")
    pausing, reason = given.command == "pause", given.reason.strip() or "no reason given"
    receipt = source_of(given).pause(given.agent, pausing, reason, given.by or operator_name())
    left = [pause for pause in receipt.pauses if given.agent == ANY_AGENT or pause.agent == ANY_AGENT]
    say("Paused." if pausing else "Resumed, but another pause still holds." if left else "Resumed.")
    warn_of_pauses(receipt.pauses)
    for warning in receipt.warnings:
        say(warning, "yellow")
