"""A sandbox as bytes, from which another process or machine makes its own."""

import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle

from trodden.errors import TroddenError
from trodden_jobs.sandbox import Sandbox, World, load_sandbox

MOST_SHIPPED_BYTES = 100_000_000


class NamedSandbox:
    """One that a user named. Elsewhere it is loaded by that name again, rather than pickled."""

    def __init__(self, spec: str) -> None:
        self.spec = spec
        with _opened_files() as self._opened:
            self._sandbox = load_sandbox(spec)
        place, _, self.name = spec.rpartition(":")
        self.file = Path(place).resolve() if place.endswith(".py") and Path(place).is_file() else None

    def __call__(self) -> World:
        return self._sandbox()

    def files(self) -> dict[Path, bytes]:
        """By place under its file's folder: that file, and what loading it imported or read from there."""
        if self.file is None:
            return {}
        folder = self.file.parent
        read = {path for path in self._opened if path.suffix not in (".py", ".pyc")}
        own = [
            path
            for path in sorted({self.file, *_modules_in(folder), *read})
            if path.is_relative_to(folder) and path.is_file()
            if folder.is_relative_to(sys.prefix) or not path.is_relative_to(sys.prefix)
        ]
        return {path.relative_to(folder): path.read_bytes() for path in own}


def pack(sandbox: Sandbox, with_files: bool) -> bytes:
    if not isinstance(sandbox, NamedSandbox):
        opener = partial(_unpickle, _pickled(sandbox))
    elif sandbox.file:
        opener = partial(_load_file, sandbox.file, sandbox.name, _shipped(sandbox) if with_files else {})
    else:
        opener = partial(_load_named, sandbox.spec)
    # A neighbour's folder joins the path when the file is loaded, from wherever the file then is.
    beside = (
        sandbox.file.parent if with_files and isinstance(sandbox, NamedSandbox) and sandbox.file else None
    )
    return pickle.dumps(([entry for entry in sys.path if Path(entry) != beside], opener))


def unpack(packed: bytes, scratch: Path) -> Sandbox:
    path, opener = pickle.loads(packed)
    sys.path += [entry for entry in path if entry not in sys.path]
    sandbox: Sandbox = opener(scratch)
    return sandbox


def _shipped(sandbox: NamedSandbox) -> dict[Path, bytes]:
    files = sandbox.files()
    if sum(map(len, files.values())) > MOST_SHIPPED_BYTES:
        raise TroddenError(
            f"sandbox {sandbox.spec}: its files come to more than {MOST_SHIPPED_BYTES:,} bytes; "
            "install it on the nodes, and name it as module:Name"
        )
    return files


def _pickled(sandbox: Sandbox) -> bytes:
    module = sys.modules.get(getattr(sandbox, "__module__", ""))
    if module and module.__name__.startswith("trodden_sandbox_"):
        cloudpickle.register_pickle_by_value(module)  # no other process can import it by this name
    try:
        return bytes(cloudpickle.dumps(sandbox))
    except Exception as error:
        raise TroddenError(
            f"the sandbox runs in a process of its own, and cannot be sent there ({error}); "
            "define it at the top level of a module"
        ) from error


def _unpickle(pickled: bytes, scratch: Path) -> Any:
    return pickle.loads(pickled)


def _load_named(spec: str, scratch: Path) -> Sandbox:
    return load_sandbox(spec)


def _load_file(file: Path, name: str, files: dict[Path, bytes], scratch: Path) -> Sandbox:
    """In place where this machine has the same files, so that it also finds those that it reads later."""
    if not all(_holds(file.parent / place, content) for place, content in files.items()):
        for place, content in files.items():
            (scratch / place).parent.mkdir(parents=True, exist_ok=True)
            (scratch / place).write_bytes(content)
        os.chdir(scratch)
        file = scratch / file.name
    return load_sandbox(f"{file}:{name}")


def _holds(path: Path, content: bytes) -> bool:
    try:
        return path.read_bytes() == content
    except OSError:
        return False


def _modules_in(folder: Path) -> Iterator[Path]:
    """Those that were found because the folder is on the path."""
    for name, module in list(sys.modules.items()):
        file, stem = getattr(module, "__dict__", {}).get("__file__"), folder.joinpath(*name.split("."))
        if file in (f"{stem}.py", str(stem / "__init__.py")):
            yield Path(file)


@contextmanager
def _opened_files() -> Iterator[set[Path]]:
    opened: set[Path] = set()
    listening = True

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if listening and event in ("open", "sqlite3.connect") and isinstance(arguments[0], str | Path):
            opened.add(Path(os.path.abspath(arguments[0])))

    sys.addaudithook(hear)
    try:
        yield opened
    finally:
        listening = False  # an audit hook cannot be removed
