"""The arguments that several commands take."""

from argparse import ArgumentParser
from pathlib import Path


def add_store(parser: ArgumentParser, required: bool = True) -> None:
    parser.add_argument("--store", type=Path, required=required, metavar="DIR", help="the store's folder")


def add_procedure_id(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="a procedure's id, or enough of its start")


def add_tools(parser: ArgumentParser) -> None:
    parser.add_argument("--tools", type=Path, metavar="FILE", help="an MCP tools/list result or OpenAI tools")


def add_sandbox(parser: ArgumentParser) -> None:
    parser.add_argument("--sandbox", metavar="SPEC", help="file.py:Name or module:Name; makes a fresh world")


def add_policy(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--policy", metavar="NAME_OR_FILE", help="default, lab or a policy file; left out, the one in force"
    )


def add_config(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="the fleet's settings; left out, $TRODDEN_CONFIG"
    )
