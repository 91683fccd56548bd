"""A folder as a world's state."""

import os
from collections.abc import Collection
from contextlib import suppress
from fnmatch import fnmatchcase
from hashlib import file_digest
from pathlib import Path

from trodden.errors import TroddenError
from trodden.trace import Call
from trodden.values import Json

LONGEST_TEXT = 1_000_000


def check_template(template: Path) -> None:
    if not template.is_dir():
        raise TroddenError(f"there is no folder {template} to be the template")
    for link in filter(Path.is_symlink, template.rglob("*")):
        target = link.readlink()
        if target.is_absolute() or not Path(os.path.realpath(link)).is_relative_to(template.resolve()):
            raise TroddenError(
                f"{link} links to {target}, which a copy of the template would go on to change; "
                "make it a relative link within the template, or a file"
            )


def files_in(folder: Path, ignored: Collection[str], prefix: str = "") -> dict[str, Json]:
    """Each file's content by its path. Times and permissions are not state, and links are not followed."""
    files: dict[str, Json] = {}
    for path in sorted(folder.iterdir()):
        name = prefix + path.name
        if any(fnmatchcase(name, pattern) for pattern in ignored):
            continue
        if path.is_symlink():
            files[name] = f"link to {path.readlink()}"
        elif path.is_dir():
            files |= {f"{name}/": ""} | files_in(path, ignored, f"{name}/")
        elif path.is_file():
            files[name] = _content(path)
    return files


def _content(file: Path) -> Json:
    """JSON is decoded so that a generated id or a time in it spoils the comparison of only that field."""
    if file.stat().st_size <= LONGEST_TEXT:
        with suppress(UnicodeDecodeError):
            return decoded(file.read_bytes().decode())
    with file.open("rb") as content:
        return f"sha256 {file_digest(content, 'sha256').hexdigest()}"


def decoded(text: str) -> Json:
    return Call("", "", {}, text=text).result
