"""The user's sandbox: what it must offer, and how it is found."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Protocol, TypeAlias, cast

import msgspec

from trodden.errors import TroddenError
from trodden.values import Json, digest


class World(Protocol):
    """It may also have `tools()`, and `prepare(trace)` to set itself up from a trace file's line."""

    def call(self, name: str, arguments: dict[str, Json]) -> Json:
        """The tool's result. An exception is a failed call."""

    def snapshot(self) -> Json:
        """All of its state, as JSON data."""


Sandbox: TypeAlias = Callable[[], World]
"""Each call makes a fresh world."""


def load_sandbox(spec: str) -> Sandbox:
    """Load `file.py:Name` or `module:Name`, and make one world to see that it works."""
    place, _, name = spec.rpartition(":")
    if not place or not name:
        raise TroddenError(f"sandbox {spec}: write it as file.py:Name or module:Name")
    if place.endswith(".py") and not Path(place).is_file():
        raise TroddenError(f"sandbox {spec}: there is no file {place}")
    try:
        module = _import_file(Path(place).resolve()) if place.endswith(".py") else import_module(place)
    except Exception as error:
        raise TroddenError(f"sandbox {spec}: importing {place} raised {error!r}") from error
    sandbox = getattr(module, name, None)
    if not callable(sandbox):
        raise TroddenError(f"sandbox {spec}: {place} has no class or function called {name}")
    try:
        world = sandbox()
    except Exception as error:
        raise TroddenError(
            f"sandbox {spec}: {name}() should make a fresh world, but raised {error!r}"
        ) from error
    for method, signature in ("call", "call(name, arguments)"), ("snapshot", "snapshot()"):
        if not callable(getattr(world, method, None)):
            raise TroddenError(f"sandbox {spec}: the world that {name}() makes needs a method {signature}")
    if not hasattr(world, "prepare"):
        try:
            msgspec.json.encode(world.snapshot())
        except Exception as error:
            raise TroddenError(f"sandbox {spec}: snapshot() should give JSON data, but: {error!r}") from error
    return cast(Sandbox, sandbox)


def _import_file(path: Path) -> ModuleType:
    # Under a name of its own, so that a sandbox called calendar.py hides no other module.
    spec = spec_from_file_location(f"trodden_sandbox_{digest(str(path))}", path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is not Python source")
    module = sys.modules[spec.name] = module_from_spec(spec)
    # It may import the files beside it, as it could if it were run as a script.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    spec.loader.exec_module(module)
    return module
