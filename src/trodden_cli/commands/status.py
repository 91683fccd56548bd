"""`trodden status`."""

import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from trodden.client import Client, UnavailableError
from trodden.status import STRANDED_REPLAYS, FleetStatus
from trodden_cli.commands.listing import print_json
from trodden_cli.commands.reach import add_gateway, client_of
from trodden_cli.commands.terminal import counted, say, warn_of_pauses
from trodden_cli.sources import FleetSource

_ASK_EVERY_SECONDS = 0.25


def register(parser: ArgumentParser) -> None:
    add_gateway(parser)
    parser.add_argument(
        "--wait",
        type=float,
        metavar="SECONDS",
        help="wait so long for it to catch up, and fail if it does not",
    )
    parser.add_argument("--json", action="store_true", help="print a JSON object")
    parser.set_defaults(run=run)


def run(given: Namespace) -> int:
    client = client_of(given)
    # First, because the rest needs Kafka. A gateway that does not answer is waited for, or reported, below.
    with suppress(UnavailableError):
        warn_of_pauses(FleetSource(client).pauses(), given.json)
    status = await_catching_up(client, given.wait or 0.0)
    if given.json:
        print_json(status)
    else:
        _print(status)
    return int(given.wait is not None and not status.caught_up)


def await_catching_up(client: Client, seconds: float) -> FleetStatus:
    """The first status that has caught up, or else the last. Meanwhile services may start or restart."""
    deadline = time.monotonic() + seconds
    while True:
        patient = time.monotonic() < deadline
        try:
            status = client.get("/v1/history/status", FleetStatus)
            if status.caught_up or not patient:
                return status
        except UnavailableError:
            if not patient:
                raise
        time.sleep(_ASK_EVERY_SECONDS)


def _print(status: FleetStatus) -> None:
    say("The fleet has caught up." if status.caught_up else "The fleet has work left.", "bold")
    for service, lag in status.lag.items():
        say(f"  {service:<17} {counted(lag, 'event')} behind")
    if status.ticks_due:
        say(f"The proposer has yet to study the news of {counted(status.ticks_due, 'agent')}.")
    if status.stranded_replays:
        say(f"{counted(status.stranded_replays, 'replay')} unanswered: {STRANDED_REPLAYS}.", "yellow")
    if status.dead_letters:
        say(f"{counted(status.dead_letters, 'dead letter')}; see `trodden dead-letters`.", "yellow")
