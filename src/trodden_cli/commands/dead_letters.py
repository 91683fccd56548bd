"""`trodden dead-letters`."""

import asyncio
import logging
from argparse import ArgumentParser, Namespace

from trodden.errors import TroddenError
from trodden.values import Json
from trodden_cli.commands.arguments import add_config
from trodden_cli.commands.listing import print_json
from trodden_cli.commands.terminal import counted, say
from trodden_services.fleet.dead_letters import Waiting, resend, waiting_letters
from trodden_services.fleet.process import explaining_kafka_errors
from trodden_services.fleet.records import DeadLetter
from trodden_services.fleet.settings import read_settings


def register(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    listing = actions.add_parser("list", help="Show each one's origin and cause.")
    listing.add_argument("--json", action="store_true", help="print a JSON array")
    again = actions.add_parser("resend", help="Put them back on their topics.")
    which = again.add_mutually_exclusive_group(required=True)
    which.add_argument("ids", nargs="*", default=[], metavar="ID", help="as `list` shows them")
    which.add_argument("--all", action="store_true", help="every one that is waiting")
    add_config(listing)
    add_config(again)
    parser.set_defaults(run=run)


def run(given: Namespace) -> None:
    kafka = read_settings(given.config).kafka
    # It logs each error that it goes on to raise.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    with explaining_kafka_errors(kafka):
        waiting = asyncio.run(waiting_letters(kafka))
        if given.action == "list":
            _show([each.letter for each in waiting], given.json)
            return
        chosen = waiting if given.all else _named(waiting, set(given.ids))
        asyncio.run(resend(kafka, chosen))
        say(f"Sent {counted(len(chosen), 'event')} again.")


def _named(waiting: list[Waiting], ids: set[str]) -> list[Waiting]:
    if unknown := sorted(ids - {each.letter.id for each in waiting}):
        raise TroddenError(f"no dead letter {unknown[0]} is waiting; see `trodden dead-letters list`")
    return [each for each in waiting if each.letter.id in ids]


def _show(letters: list[DeadLetter], as_json: bool) -> None:
    if as_json:
        print_json([_facts(letter) for letter in letters])
        return
    if not letters:
        say("No dead letters.")
    for letter in letters:
        place = "" if letter.offset is None else f", partition {letter.partition}, offset {letter.offset}"
        say(f"{letter.id}  {letter.topic}{place}, {len(letter.value):,} bytes, from the {letter.service}")
        say(f"  {letter.cause}")


def _facts(letter: DeadLetter) -> Json:
    shown = "id", "topic", "partition", "offset", "service", "cause"
    return {**{name: getattr(letter, name) for name in shown}, "bytes": len(letter.value)}
