"""`trodden configure`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from trodden.events import ANY_AGENT, Terms
from trodden.readers.policy import read_policy
from trodden.readers.tools import read_catalogue
from trodden_cli.commands.reach import add_gateway, client_of
from trodden_cli.commands.terminal import counted, say, warn_of_lab


def register(parser: ArgumentParser) -> None:
    add_gateway(parser)
    # The terms are replaced whole, so a default for either would quietly undo what was set before.
    parser.add_argument(
        "--tools", type=Path, required=True, metavar="FILE", help="an MCP tools/list result or OpenAI tools"
    )
    parser.add_argument(
        "--policy", required=True, metavar="NAME_OR_FILE", help="default, lab or a policy file"
    )
    parser.add_argument("--agent", default=ANY_AGENT, help="left out, all that have no terms of their own")
    parser.add_argument("--sandbox-available", action="store_true", help="the verifier has a sandbox for it")
    parser.set_defaults(run=run)


def run(given: Namespace) -> None:
    terms = Terms(read_catalogue(given.tools), read_policy(given.policy), given.sandbox_available)
    client_of(given).configure(given.agent, terms)
    warn_of_lab([terms.policy])
    whom = "every agent that has no terms of its own" if given.agent == ANY_AGENT else f"agent {given.agent}"
    tools = f"{counted(len(terms.catalogue.tools), 'tool')} ({len(terms.catalogue.reads)} read-only)"
    say(f"Configured {whom}: {tools}, policy {terms.policy.stamp}, {'a' if terms.sandbox else 'no'} sandbox.")
