"""Small files that are read whole."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TypeVar

from trodden.errors import TroddenError
from trodden.readers.opening import LARGEST_RECORD, checked, opened_text

T = TypeVar("T")


def read_document(path: str | PathLike[str], understand: Callable[[str], T]) -> T:
    """What `understand` makes of a file's text. Every error names the file."""
    try:
        with opened_text(Path(path)) as stream:
            text = checked(stream.read(LARGEST_RECORD + 1))
        if not text.strip():
            raise TroddenError("the file is empty; check what wrote it")
        return understand(text)
    except TroddenError as error:
        raise TroddenError(f"{path}: {error}") from None
