"""The `trodden` command. Each subcommand imports what it needs only when it runs."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from trodden.errors import TroddenError

_INTERRUPTED, _PIPE_CLOSED = 130, 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see `{self.prog} --help`\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="trodden", description="Procedural memory for fleets of LLM agents.")
    parser.add_argument("--version", action="version", version=f"trodden {version('trodden')}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, does: str, store: bool = True, of_one: bool = False) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=does, description=does)
        if of_one:
            added.add_argument("id", metavar="ID", help="a procedure's id, or enough of its start")
        added.add_argument("--store", type=Path, required=store, metavar="DIR", help="the store's folder")
        return added

    command("demo", "Tell the whole story on a built-in world, with nothing to set up.", store=False)

    learn = command("learn", "Learn procedures from traces, and add them to a store.")
    learn.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="JSON Lines of chat traces, plain or gzipped, or folders of them; "
        "leave out to learn only from what agents have recorded into the store",
    )
    learn.add_argument("--tools", type=Path, metavar="FILE", help="an MCP tools/list result or OpenAI tools")
    learn.add_argument("--sandbox", metavar="SPEC", help="file.py:Name or module:Name; makes a fresh world")
    learn.add_argument(
        "--policy", metavar="NAME_OR_FILE", help="default, lab or a policy file; left out, the store's"
    )
    learn.add_argument("--agent", help="the agent that these options are for, and of traces that name none")

    listing = command("list", "List the procedures in a store.")
    listing.add_argument("--agent", help="only this agent's")
    listing.add_argument("--json", action="store_true", help="print a JSON array")

    show = command("show", "Show a procedure, its evidence, and what it still lacks.", of_one=True)
    show.add_argument("--json", action="store_true", help="print a JSON object")

    for name, does in (
        ("approve", "Approve a procedure that needs it. It still needs its evidence."),
        ("quarantine", "Stop a procedure and the rest of its family, within a second."),
    ):
        order = command(name, does, of_one=True)
        order.add_argument("--reason", required=True, metavar="TEXT", help="why; kept in the history")
        order.add_argument("--by", metavar="NAME", help="who decided; left out, your user name")
    return parser


def _run(arguments: argparse.Namespace) -> None:
    match arguments.command:
        case "demo":
            from trodden_cli.demo import story

            story.run(arguments.store)
        case "learn":
            from trodden_cli.commands import learn

            given = arguments.tools, arguments.sandbox, arguments.policy, arguments.agent
            learn.run(arguments.paths, arguments.store, *given)
        case "list":
            from trodden_cli.commands import listing

            listing.run(arguments.store, arguments.agent, arguments.json)
        case "show":
            from trodden_cli.commands import show

            show.run(arguments.store, arguments.id, arguments.json)
        case "approve" | "quarantine":
            from trodden_cli.commands import order

            order.run(arguments.command, arguments.store, arguments.id, arguments.reason, arguments.by)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (TroddenError, OSError) as error:
        print(f"trodden: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("trodden: interrupted; the store is whole, and the command can be run again", file=sys.stderr)
        return _INTERRUPTED
    return 0
