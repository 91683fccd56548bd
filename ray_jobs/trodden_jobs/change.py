"""The change of state between two snapshots. A list is a table, so the order of its rows is no change."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple, TypeAlias

import msgspec

from trodden.values import Json, Path, canonical, plain

Cells: TypeAlias = dict[Path, Json]

_WORDS = re.compile(r"\s|^[a-z_]*$")


class Edit(NamedTuple):
    place: Path
    """Where in the state, and last of all what happened there."""
    cells: Cells
    generated: Path | None = None
    """For a new row: the cell with the id that the world gave it."""


Change: TypeAlias = list[Edit]


def cells_of(value: Json, path: Path = ()) -> Cells:
    """A value's leaves by their paths. An empty object or list is a leaf."""
    if not value or not isinstance(value, dict | list):
        return {path: plain(value)}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {inner: leaf for key, item in items for inner, leaf in cells_of(item, (*path, str(key))).items()}


def change_between(before: Json, after: Json, chosen: Collection[str] = ()) -> Change:
    """`chosen` holds the values that the caller supplied, which therefore are not generated ids."""
    return list(_edits(before, after, (), chosen))


def _edits(before: Json, after: Json, path: Path, chosen: Collection[str]) -> Iterator[Edit]:
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key in sorted(before.keys() - after.keys()):
            yield Edit((*path, "removed"), {("key",): key})
        for key, value in after.items():
            if key in before:
                yield from _edits(before[key], value, (*path, key), chosen)
            elif isinstance(value, list) and value:
                yield from _edits([], value, (*path, key), chosen)
            else:
                is_row = isinstance(value, dict) and _may_be_generated([key], chosen)
                yield Edit(
                    (*path, "added"), cells_of({"key": key, "value": value}), ("key",) if is_row else None
                )
    elif isinstance(before, list) and isinstance(after, list):
        yield from _table_edits(before, after, path, chosen)
    else:
        yield Edit((*path, "set"), cells_of(after))


def _table_edits(
    before: list[Json], after: list[Json], path: Path, chosen: Collection[str]
) -> Iterator[Edit]:
    # Most of a table is as it was, and need not be encoded.
    start = next((i for i, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), None)
    start = min(len(before), len(after)) if start is None else start
    old, new = Counter(map(canonical, before[start:])), Counter(map(canonical, after[start:]))
    if old == new and not any(isinstance(row, dict | list) for row in after):
        # Plain values that were only rearranged are a ranking, and the order is the change.
        yield Edit((*path, "set"), cells_of(after))
        return
    removed, added = _rows(old - new), _rows(new - old)
    columns = sorted({column for row in added for column in row if len(column) <= 1})
    keys = [column for column in columns if _is_key(before, column) and _is_key(after, column)]
    fresh = [
        row for row in added if not any(row.get(key) == gone.get(key) for key in keys for gone in removed)
    ]
    generated = [key for key in keys if _may_be_generated([row.get(key) for row in fresh], chosen)]
    identity = min(generated, key=lambda column: not names_an_id(column), default=None)
    yield from (Edit((*path, "removed"), row) for row in removed)
    yield from (Edit((*path, "updated"), row) for row in added if row not in fresh)
    yield from (Edit((*path, "added"), row, identity) for row in fresh)


def names_an_id(path: Path) -> bool:
    name = next((part for part in reversed(path) if not part.isdigit()), "")
    return name.lower().removesuffix("s").rpartition("_")[2] == "id" or name.endswith(("Id", "Ids", "ID"))


def _rows(encoded: Counter[bytes]) -> list[Cells]:
    return [cells_of(msgspec.json.decode(row)) for row in encoded.elements()]


def _is_key(table: list[Json], column: Path) -> bool:
    seen = set()
    for row in table:
        value = row.get(column[0]) if column and isinstance(row, dict) else cells_of(row).get(column)
        if not isinstance(value, str | int) or value in seen:
            return False
        seen.add(value)
    return True


def _may_be_generated(values: list[Json], chosen: Collection[str]) -> bool:
    """One of them may equal an argument by chance, as small numbers do."""
    texts = list(map(str, values))
    return not any(map(_WORDS.search, texts)) and not all(text in chosen for text in texts)
