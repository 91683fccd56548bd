"""One run of some calls in a fresh world, and the change of state that it left."""

from copy import deepcopy

import msgspec

from trodden.readers.chat import record_of
from trodden.trace import Call, Trace
from trodden.values import Json
from trodden_jobs.change import Change, cells_of, change_between
from trodden_jobs.sandbox import Sandbox


class Unreproducible(Exception):
    """The sandbox cannot stand in for the world that a trace was recorded in."""


class Trial:
    def __init__(self, sandbox: Sandbox, trace: Trace, reads: frozenset[str]) -> None:
        self._reads = reads
        self._write_results: list[str] = []
        self._chosen: set[str] = set()
        try:
            self._world = sandbox()
            if prepare := getattr(self._world, "prepare", None):
                prepare(deepcopy(record_of(trace)))
        except Exception as error:
            raise Unreproducible(f"setting up its world raised {type(error).__name__}") from error
        self._before = self._latest = self._snapshot()
        self.visible: set[str] = set()
        """The tools whose writes have shown in the snapshot."""

    def call(self, name: str, arguments: dict[str, Json]) -> Call:
        try:
            result = self._world.call(name, deepcopy(arguments))
            text = result if isinstance(result, str) else msgspec.json.encode(result).decode()
            call = Call("", name, arguments, text=text)
        except Exception as error:
            call = Call("", name, arguments, text=f"{type(error).__name__}: {error}", flagged=True)
        if name not in self._reads:
            # An id that one write returned and the next passed on is still of the world's making.
            values = map(str, cells_of(arguments).values())
            self._chosen.update(v for v in values if not any(v in result for result in self._write_results))
            self._write_results.append(call.text if call.text and call.status == "ok" else "")
            earlier, self._latest = self._latest, self._snapshot()
            self.visible |= {name} if earlier != self._latest else set()
        return call

    def change(self) -> Change:
        after = self._snapshot()
        if after == self._before:
            return []
        return change_between(msgspec.json.decode(self._before), msgspec.json.decode(after), self._chosen)

    def _snapshot(self) -> bytes:
        """Encoded, since a world may hand out the very objects that it goes on to change."""
        try:
            return msgspec.json.encode(self._world.snapshot())
        except Exception as error:
            raise Unreproducible(f"its snapshot raised {type(error).__name__}") from error
