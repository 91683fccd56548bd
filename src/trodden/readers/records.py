"""The JSON values in a file, whether it has one on each line or spreads them over many."""

import io
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO, TypeAlias

from msgspec import Struct

from trodden.errors import TroddenError
from trodden.readers import opening
from trodden.readers.decoding import parse_bounded
from trodden.readers.opening import checked, opened_text
from trodden.values import Json

MOST_BARREN_LINES = 10_000
"""After so many in a row without a value, a file is given up."""

_LINES_TO_TELL_BY = 20
_BETWEEN_DOCUMENTS = re.compile(r"(?<=^[]}])\s+(?=^[\[{])", re.MULTILINE)


class Problem(Struct, frozen=True):
    """A line or a document that could not be read."""

    file: str
    line: int
    cause: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.cause}"


Report: TypeAlias = Callable[[Problem], None]


def records_in(file: Path, report: Report) -> Iterator[tuple[int, Json]]:
    """Each value, with the line that it begins on."""
    number, barren = 1, 0
    try:
        with opened_text(file) as stream:
            for text, lines in _pieces(stream):
                barren += 1
                try:
                    if body := checked(text).strip().removeprefix("\ufeff"):
                        yield number, parse_bounded(body)
                        barren = 0
                except TroddenError as error:
                    report(Problem(str(file), number, str(error)))
                if barren >= MOST_BARREN_LINES:
                    raise TroddenError(f"{barren:,} lines in a row hold no JSON, so the rest was not read")
                number += lines
    except TroddenError as error:
        report(Problem(str(file), number, str(error)))


def _pieces(stream: TextIO) -> Iterator[tuple[str, int]]:
    """Texts that should each be one value, with how many lines they take."""
    lines = _lines(stream)
    for first in islice(lines, MOST_BARREN_LINES):
        if _is_unfinished(first):
            yield from _documents_or_lines(first, stream)
            break
        yield first, 1
        if first.strip():
            break
    yield from ((line, 1) for line in lines)


def _documents_or_lines(first: str, stream: TextIO) -> Iterator[tuple[str, int]]:
    """A first line that is not a whole value begins a document, or is the broken first of JSON Lines."""
    text = first + stream.read(opening.LARGEST_RECORD + 1 - len(first))
    following = text[len(first) :].split("\n", _LINES_TO_TELL_BY)[:_LINES_TO_TELL_BY]
    if first.strip() not in ("[", "{") and any(map(_is_object, following)) and not _is_json(text):
        text += "" if text.endswith("\n") else next(_lines(stream), "")
        yield from ((line, 1) for line in _lines(io.StringIO(text)))
        return
    start = 0
    for gap in _BETWEEN_DOCUMENTS.finditer(checked(text)):
        yield text[start : gap.end()], text.count("\n", start, gap.end())
        start = gap.end()
    yield text[start:], text.count("\n", start)


def _lines(stream: TextIO) -> Iterator[str]:
    """Of a line that is too long, only enough to show that it is."""
    while line := stream.readline(opening.LARGEST_RECORD + 1):
        yield line
        while len(line) > opening.LARGEST_RECORD and not line.endswith("\n"):
            line = stream.readline(opening.LARGEST_RECORD + 1)


def _is_unfinished(line: str) -> bool:
    return len(line) <= opening.LARGEST_RECORD and line.lstrip().startswith(("[", "{")) and not _is_json(line)


def _is_object(line: str) -> bool:
    return line.startswith("{") and _is_json(line)


def _is_json(text: str) -> bool:
    try:
        parse_bounded(text)
    except TroddenError:
        return False
    return True
