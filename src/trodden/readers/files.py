"""Trace files: JSON Lines, plain or gzipped, alone or in folders."""

import gzip
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from msgspec import Struct

from trodden.errors import TroddenError
from trodden.readers.chat import trace_of
from trodden.readers.decoding import parse, text_of
from trodden.trace import Trace
from trodden.values import Json

LONGEST_LINE = 64 * 2**20
"""Bytes, after decompression."""
SUFFIXES = (".jsonl", ".ndjson")
"""What is read in a folder, each also with `.gz`. A file that is named outright may be called anything."""

_GZIP_MAGIC = b"\x1f\x8b"
_ONE_A_LINE = "a trace file holds one whole trace a line (from a JSON array: jq -c '.[]' FILE)"


class Problem(Struct, frozen=True):
    """A line that could not be read."""

    file: str
    line: int
    cause: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.cause}"


Report: TypeAlias = Callable[[Problem], None]
Offered: TypeAlias = Callable[[str, Json], None]


def read_traces(
    paths: Iterable[str | PathLike[str]], report: Report, offered: Offered | None = None
) -> Iterator[Trace]:
    """The traces in these files and folders, one at a time.

    A line that cannot be read goes to `report`. `offered` gets the agent and the `tools` of each record
    that has them; if it raises `TroddenError`, that is reported too and the trace is still read.
    """
    files = [file for path in paths for file in _files_at(Path(path))]
    return (trace for file in files for trace in _traces_in(file, report, offered))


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
    return not hidden and file.name.lower().removesuffix(".gz").endswith(SUFFIXES)


def _traces_in(file: Path, report: Report, offered: Offered | None) -> Iterator[Trace]:
    for number, line in _lines(file, report):
        text = ""
        try:
            text = text_of(line)
            if not text:
                continue
            record = parse(text)
            trace = trace_of(record)
        except TroddenError as error:
            is_document = number == 1 and (text == "{" or text.startswith("["))
            report(Problem(str(file), number, f"{error}; {_ONE_A_LINE}" if is_document else str(error)))
            continue
        if offered and record.get("tools"):
            try:
                offered(trace.agent, record["tools"])
            except TroddenError as error:
                report(Problem(str(file), number, f"its `tools` were ignored: {error}"))
        yield trace


def _lines(file: Path, report: Report) -> Iterator[tuple[int, bytes]]:
    number = 1
    try:
        with file.open("rb") as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP_MAGIC) else raw
            for number in count(1):
                line = stream.readline(LONGEST_LINE + 1)
                if not line:
                    return
                if len(line) <= LONGEST_LINE:
                    yield number, line
                    continue
                report(Problem(str(file), number, f"the line is longer than {LONGEST_LINE // 2**20} MiB"))
                while line and not line.endswith(b"\n"):
                    line = stream.readline(LONGEST_LINE)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        report(Problem(str(file), number, f"the gzip data is cut off or damaged from here on ({error})"))
    except OSError as error:
        report(Problem(str(file), number, f"cannot be read: {error.strerror}"))
