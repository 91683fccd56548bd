"""`trodden list`."""

from argparse import ArgumentParser

import msgspec

from trodden.events import ANY_AGENT
from trodden.procedures.render import title
from trodden.standing import Standing
from trodden.values import Json
from trodden_cli.commands.reach import add_source, source_of
from trodden_cli.commands.terminal import console, in_order, say, table_of, warn_of_lab, warn_of_pauses
from trodden_cli.sources import Source


def facts_of(standing: Standing) -> dict[str, Json]:
    facts = {**msgspec.structs.asdict(standing), "title": title(standing.procedure)}
    del facts["procedure"], facts["built_from"]
    return facts


def print_json(document: Json) -> None:
    print(msgspec.json.format(msgspec.json.encode(document)).decode())


def register(parser: ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("--agent", help="only this agent's")
    parser.add_argument("--json", action="store_true", help="print a JSON array")
    parser.set_defaults(run=lambda given: run(source_of(given), given.agent, given.json))


def run(source: Source, agent: str | None, as_json: bool) -> None:
    # First, because on a fleet the rest needs the historian.
    warn_of_pauses((p for p in source.pauses() if agent is None or p.agent in (agent, ANY_AGENT)), as_json)
    entries = [entry for entry in source.entries() if agent in (None, entry.standing.agent)]
    standings = in_order(entry.standing for entry in entries)
    warn_of_lab((entry.policy for entry in entries), stderr=as_json)
    if as_json:
        print_json([facts_of(standing) for standing in standings])
        return
    agents = sorted({standing.agent for standing in standings})
    if not agents:
        say("No procedures yet.")
    for name in agents:
        if len(agents) > 1:
            say(f"\nAgent {name}", "bold")
        console().print(table_of([standing for standing in standings if standing.agent == name]))
        say(f"Policy {next(entry.policy for entry in entries if entry.standing.agent == name).stamp}")
