"""Trace files, alone or in folders."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from trodden.errors import TroddenError
from trodden.readers.formats import episodes_in, is_episode, read_episode
from trodden.readers.otlp.batches import Batches, is_batch, is_protobuf
from trodden.readers.records import Problem, Report, records_in
from trodden.trace import Trace
from trodden.values import Json

SUFFIXES = (".jsonl", ".ndjson", ".json", ".pb", ".binpb")
"""What is read in a folder, each also with `.gz`. A file that is named outright may be called anything."""

Offered: TypeAlias = Callable[[str, Json], None]


def read_traces(
    paths: Iterable[str | PathLike[str]],
    report: Report,
    offered: Offered | None = None,
    recognised: Callable[[str], None] = lambda format: None,
    batches: Batches | None = None,
) -> Iterator[Trace]:
    """The traces in these files and folders, one at a time, each after `recognised` has had its format.

    What cannot be read goes to `report`. `offered` gets the agent and the `tools` of each record
    that has them; if it raises `TroddenError`, that is reported too and the trace is still read.
    OTLP is gathered in `batches`, and its episodes come last.
    """
    otlp = batches or Batches()
    named = [Path(path) for path in paths]
    files = [file for path in named for file in _files_at(path)]

    def traces() -> Iterator[Trace]:
        for file in files:
            if is_protobuf(file):
                with _reported(partial(_complain, report, file, 1)):
                    otlp.take_protobuf(file)
                continue
            # Catalogues and settings lie among the traces in a folder, as `.json` too.
            others_expected = file not in named and ".json" in map(str.lower, file.suffixes)
            for line, value in records_in(file, report):
                complain = partial(_complain, report, file, line)
                if is_batch(value):
                    with _reported(complain):
                        otlp.take_json(value)
                    continue
                for format, trace in _traces_in(value, others_expected, complain, offered):
                    recognised(format)
                    yield trace
        for episode in otlp.episodes():
            if offered and episode.tools:
                # Definitions are telemetry here, with no line to mend; a tool left out counts as unknown.
                with suppress(TroddenError):
                    offered(episode.trace.agent, episode.tools)
            recognised("otlp")
            yield episode.trace

    return traces()


@contextmanager
def _reported(complain: Callable[[str], None]) -> Iterator[None]:
    try:
        yield
    except TroddenError as error:
        complain(str(error))


def _complain(report: Report, file: Path, line: int, cause: str) -> None:
    report(Problem(str(file), line, cause))


def _files_at(path: Path) -> list[Path]:
    if not path.exists():
        raise TroddenError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [path]
    files = sorted(
        file for file in path.rglob("*") if _is_trace_file(file.relative_to(path)) and file.is_file()
    )
    if not files:
        raise TroddenError(
            f"{path}: this folder holds no trace files ({', '.join(SUFFIXES)}, or those with .gz)"
        )
    return files


def _is_trace_file(file: Path) -> bool:
    hidden = any(part.startswith(".") for part in file.parts)
    # A rotated log has a number after its suffix.
    return not hidden and re.sub(r"(\.\d+)?(\.gz)?$", "", file.name.lower()).endswith(SUFFIXES)


def _traces_in(
    value: Json, others_expected: bool, complain: Callable[[str], None], offered: Offered | None
) -> Iterator[tuple[str, Trace]]:
    try:
        episodes = episodes_in(value)
    except TroddenError as error:
        complain(str(error))
        return
    if episodes and not any(map(is_episode, episodes)):
        episodes = [] if others_expected else episodes[:1]
    for number, episode in enumerate(episodes, 1):
        place = "" if episode is value else f"entry {number}: "
        try:
            format, trace = read_episode(episode)
        except TroddenError as error:
            complain(f"{place}{error}")
            continue
        if offered and isinstance(episode, dict) and episode.get("tools"):
            try:
                offered(trace.agent, episode["tools"])
            except TroddenError as error:
                complain(f"{place}its `tools` were ignored: {error}")
        yield format, trace
