"""Small files that are read whole."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TypeVar

from trodden.errors import TroddenError

T = TypeVar("T")


def read_document(path: str | PathLike[str], understand: Callable[[str], T]) -> T:
    """What `understand` makes of a file's text. Every error names the file."""
    try:
        return understand(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise TroddenError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise TroddenError(f"{path}: this is not UTF-8 text; save it as UTF-8") from None
    except TroddenError as error:
        raise TroddenError(f"{path}: {error}") from None
