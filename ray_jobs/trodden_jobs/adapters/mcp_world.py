"""`mcp:[OPTIONS] COMMAND`: any MCP server as a sandbox, started afresh in a new folder for each world."""

import os
import re
import shlex
import shutil
import weakref
from argparse import REMAINDER, ArgumentParser, ArgumentTypeError
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn

from trodden.errors import TroddenError
from trodden.readers.tools import catalogue_of
from trodden.values import Json, canonical
from trodden_jobs.adapters.folders import check_template, decoded, files_in
from trodden_jobs.adapters.mcp_client import (
    CALL_SECONDS,
    START_SECONDS,
    Launch,
    McpClient,
    ServerLost,
    started,
)
from trodden_jobs.sandbox import ToolFailed, WorldLost

FOLDER = "{folder}"


@dataclass(frozen=True)
class McpSandbox:
    launch: Launch
    template: Path | None
    recorded_in: str
    """What the traces call the folder. Calls never see this path, and results never show the real one."""
    ignored: tuple[str, ...]
    state: tuple[tuple[str, dict[str, Json]], ...]
    """The reads whose results are state, each with its arguments."""

    def __call__(self) -> "McpWorld":
        return McpWorld(self)


class McpWorld:
    """The folder and the server come into being when they are first needed."""

    def __init__(self, sandbox: McpSandbox) -> None:
        self._sandbox, self._held = sandbox, ExitStack()
        self._finalizer = weakref.finalize(self, self._held.close)

    def close(self) -> None:
        self._finalizer()

    def tools(self) -> list[Json]:
        return self._client.tools()

    def call(self, name: str, arguments: dict[str, Json]) -> str:
        try:
            result = self._client.call(name, self._inward(arguments))
        except ServerLost as error:
            self.close()
            raise WorldLost(str(error)) from error
        text: str = self._outward(result.text)
        if result.failed:
            raise ToolFailed(text)
        return text

    def snapshot(self) -> Json:
        # What the server writes as it starts is part of the world, and no call's doing.
        _ = self._client
        reads = {
            f"{name} {canonical(arguments).decode()}": self._read(name, arguments)
            for name, arguments in self._sandbox.state
        }
        return {"reads": reads, "files": self._outward(files_in(self._folder, self._sandbox.ignored))}

    def _read(self, name: str, arguments: dict[str, Json]) -> Json:
        """Each of them worked at first, so one that fails now shows a change, such as a deletion."""
        try:
            return decoded(self.call(name, arguments))
        except ToolFailed as error:
            return {"failed": str(error)}

    @cached_property
    def _folder(self) -> Path:
        folder = Path(self._held.enter_context(TemporaryDirectory(prefix="trodden-world-"))).resolve()
        if self._sandbox.template:
            shutil.copytree(self._sandbox.template, folder, symlinks=True, dirs_exist_ok=True)
        return folder

    @cached_property
    def _client(self) -> McpClient:
        launch = self._sandbox.launch
        command, environment = (
            self._inward(_moved(part, FOLDER, str(self._folder)))
            for part in (list(launch.command), dict(launch.environment))
        )
        # The program itself may lie in the template, but is found before there is a copy.
        here = replace(launch, command=[launch.command[0], *command[1:]], environment=environment)
        return self._held.enter_context(started(here, self._folder))

    def _inward(self, value: Json) -> Json:
        for path in {self._sandbox.recorded_in, str(self._sandbox.template or FOLDER)}:
            value = _moved(value, path, str(self._folder))
        return value

    def _outward(self, value: Json) -> Json:
        return _moved(value, str(self._folder), self._sandbox.recorded_in)


def _moved(value: Json, old: str, new: str) -> Json:
    """The value with one folder's path put for another's, wherever it stands as a path or starts one."""
    if isinstance(value, dict):
        return {key: _moved(inner, old, new) for key, inner in value.items()}
    if isinstance(value, list):
        return [_moved(inner, old, new) for inner in value]
    if isinstance(value, str) and old in value:
        return re.sub(rf"(?<![\w.-]){re.escape(old)}(?![\w-]|\.\w)", lambda _: new, value)
    return value


def mcp_sandbox(words: str) -> McpSandbox:
    """Starts the server once, to see that it works."""
    sandbox = _parsed(words)
    if sandbox.template:
        check_template(sandbox.template)
    with closing(sandbox()) as world:
        catalogue = catalogue_of(world.tools())
        for name, arguments in sandbox.state:
            if name not in catalogue.tools:
                raise TroddenError(f"--state {name}: the server's tools are {', '.join(catalogue.tools)}")
            try:
                world.call(name, arguments)
            except ToolFailed as error:
                raise TroddenError(f"--state {name} failed: {error}; give arguments as {name}=JSON") from None
    return sandbox


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise TroddenError(f"{message}; write it as mcp:[OPTIONS] COMMAND")


def _parsed(words: str) -> McpSandbox:
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("--template", type=os.path.abspath)
    parser.add_argument("--recorded-in", type=os.path.abspath)
    parser.add_argument("--ignore", action="append", default=[])
    parser.add_argument("--state", action="append", default=[], type=_read)
    parser.add_argument("--env", action="append", default=[], type=_variable)
    parser.add_argument("--start-seconds", type=_seconds, default=START_SECONDS)
    parser.add_argument("--call-seconds", type=_seconds, default=CALL_SECONDS)
    parser.add_argument("command", nargs=REMAINDER)
    try:
        given = parser.parse_args(shlex.split(words))
    except ValueError as error:
        parser.error(str(error).lower())
    if not given.command:
        parser.error("it names no command")
    return McpSandbox(
        Launch(given.command, dict(given.env), given.start_seconds, given.call_seconds),
        given.template and Path(given.template),
        given.recorded_in or given.template or FOLDER,
        tuple(given.ignore),
        tuple(given.state),
    )


def _read(text: str) -> tuple[str, dict[str, Json]]:
    name, _, written = text.partition("=")
    arguments = decoded(written or "{}")
    if not isinstance(arguments, dict):
        raise ArgumentTypeError(f"""the arguments must be a JSON object, as in '{name}={{"limit": 5}}'""")
    return name, arguments


def _variable(text: str) -> tuple[str, str]:
    name, given, value = text.partition("=")
    if not given and name not in os.environ:
        raise ArgumentTypeError(f"{name} is not set here, so give it as {name}=VALUE")
    return name, value if given else os.environ[name]


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < inf:
            return float(text)
    raise ArgumentTypeError("it must be a number above 0")
