"""Which servers to stand in front of: commands, or an `mcpServers` file."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path

import msgspec

from trodden.errors import TroddenError
from trodden.readers.documents import read_document
from trodden_jobs.adapters.mcp_client import Launch


class _Entry(msgspec.Struct):
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str | None = None
    disabled: bool = False


class _File(msgspec.Struct, rename="camel"):
    mcp_servers: dict[str, _Entry]


def launches(commands: Iterable[str], file: Path | None) -> dict[str, Launch]:
    """By name, those of the file first."""
    named = read_document(file, _in_file) if file else {}
    for number, command in enumerate(commands, len(named) + 1):
        try:
            words = shlex.split(command)
        except ValueError as error:
            raise TroddenError(f"--mcp {command}: {str(error).lower()}; write it as for a shell") from None
        if not words:
            raise TroddenError("--mcp is empty; give the command that starts a server")
        if (name := f"server{number}") in named:
            raise TroddenError(f"{file}: {name} is the name of an --mcp server; choose another")
        named[name] = Launch(words)
    if not named:
        raise TroddenError("there is no server to stand in front of; give --mcp COMMAND or --config FILE")
    return named


def _in_file(text: str) -> dict[str, Launch]:
    try:
        entries = msgspec.json.decode(text, type=_File).mcp_servers
    except msgspec.DecodeError as error:
        raise TroddenError(f'{error}; expected {{"mcpServers": {{NAME: {{"command": ...}}}}}}') from None
    wanted = {name: entry for name, entry in entries.items() if not entry.disabled}
    for name, entry in wanted.items():
        if not entry.command:
            raise TroddenError(f"{name} has no `command`, and only stdio servers can be used; take it out")
        if re.search(r"\btrodden(_cli|\.exe)? mcp\b.* --config", " ".join([entry.command, *entry.args])):
            raise TroddenError(f"{name} could start itself without end; give the servers a file of their own")
    return {name: Launch([e.command, *e.args], e.env, folder=e.cwd) for name, e in wanted.items()}
