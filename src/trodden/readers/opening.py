"""Opening a user's file: plain or gzipped, in any of Unicode's encodings."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from trodden.errors import TroddenError

LARGEST_RECORD = 64 * 2**20
"""Characters in a line, or in a document that is read whole."""
MOST_EXPANSION = 500
"""Traces compress some tens of times at most, and a gzip bomb a thousand."""

_GZIP_MAGIC = b"\x1f\x8b"
_ANY_EXPANSION_UP_TO = 2**20


class _Inflating(io.RawIOBase):
    def __init__(self, packed: io.BufferedReader) -> None:
        self._packed, self._given = packed, 0
        self._gzip = gzip.GzipFile(fileobj=packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._gzip.readinto1(buffer)
        self._given += count
        # A pipe cannot tell how much of it has been read.
        if (
            self._packed.seekable()
            and self._given > _ANY_EXPANSION_UP_TO + MOST_EXPANSION * self._packed.tell()
        ):
            raise TroddenError(
                f"the gzip data expands more than {MOST_EXPANSION} times; if that is meant, unpack it first"
            )
        return count


@contextmanager
def opened_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """Whatever goes wrong in reading is a `TroddenError`, which does not name the file."""
    try:
        with path.open("rb") as raw:
            yield io.BufferedReader(_Inflating(raw)) if raw.peek(2).startswith(_GZIP_MAGIC) else raw
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise TroddenError(f"the gzip data is cut off or damaged from here on ({error})") from None
    except UnicodeError:
        raise TroddenError("this is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise TroddenError(error.strerror or str(error)) from None


@contextmanager
def opened_text(path: Path) -> Iterator[TextIO]:
    """A bad byte costs only its own line, so pass what is read through `checked`."""
    with opened_bytes(path) as stream:
        yield io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4]), "surrogateescape")


def checked(text: str) -> str:
    if len(text) > LARGEST_RECORD:
        raise TroddenError(
            f"it is longer than {LARGEST_RECORD // 2**20} MiB, the limit for one line or one document; "
            "split it, as jq -c '.[]' FILE does an array"
        )
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError as error:
            place = len(text[: error.start].encode()) + 1
            raise TroddenError(f"byte {place} is not UTF-8; save the file as UTF-8") from None
    return text
