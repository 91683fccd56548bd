"""Whether two changes of state are the same, apart from what the world itself makes up."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import TypeAlias

from trodden.values import Json, Path, canonical, digest
from trodden_jobs.change import Change, Edit, names_an_id

Column: TypeAlias = tuple[Path, Path]
"""An edit's place, and one of its cells."""

_IDS_GIVEN = "ids given"


def unstable_columns(once: Change, again: Change) -> frozenset[Column]:
    """Where two runs of the same calls differ, as random ids and clock stamps do."""
    first, second = (_columns(_renamed(change, lambda _: "")) for change in (once, again))
    return frozenset(column for column in first.keys() | second.keys() if first[column] != second[column])


def is_same(one: Change, other: Change, unstable: frozenset[Column] = frozenset()) -> bool:
    if _literal(one, unstable) == _literal(other, unstable):
        return True
    return _fingerprint(one, unstable) == _fingerprint(other, unstable)


def is_part_of(part: Change, whole: Change, unstable: frozenset[Column]) -> bool:
    """Fewer new rows draw other ids, so here the ids themselves are left out."""
    inner, outer = (_renamed(change, lambda _: "")[: len(change)] for change in (part, whole))
    return _literal(inner, unstable) <= _literal(outer, unstable)


def _literal(change: Change, unstable: frozenset[Column]) -> Counter[bytes]:
    return Counter(_encoded(edit, unstable) for edit in change)


def _fingerprint(change: Change, unstable: frozenset[Column]) -> Counter[bytes]:
    """A generated id is named after its row, wherever it is referred to."""
    bearers = defaultdict(list)
    for edit, blanked in zip(change, _renamed(change, lambda _: ""), strict=False):
        if edit.generated is not None:
            bearers[str(edit.cells[edit.generated])].append(_encoded(blanked, unstable))
    return _literal(_renamed(change, lambda generated: digest(sorted(bearers[generated]))), unstable)


def _renamed(change: Change, name: Callable[[str], str]) -> Change:
    """The edits with generated ids renamed, then those ids by themselves: who got which is forgotten."""
    given = [(edit.place, edit.cells[edit.generated]) for edit in change if edit.generated is not None]
    generated = {str(value) for _, value in given}

    def rename(edit: Edit, cell: Path, value: Json) -> Json:
        if str(value) not in generated:
            return value
        # A bare number may as well be a quantity, unless its name says that it is an id.
        refers = not str(value).isdigit() or cell == edit.generated or names_an_id(edit.place[:-1] + cell)
        return name(str(value)) if refers else value

    edits = [
        Edit(edit.place, {cell: rename(edit, cell, value) for cell, value in edit.cells.items()})
        for edit in change
    ]
    return edits + [Edit((*place, _IDS_GIVEN), {(): value}) for place, value in given]


def _columns(change: Change) -> defaultdict[Column, Counter[bytes]]:
    columns: defaultdict[Column, Counter[bytes]] = defaultdict(Counter)
    for edit in change:
        for cell, value in edit.cells.items():
            columns[edit.place, cell][canonical(value)] += 1
    return columns


def _encoded(edit: Edit, unstable: frozenset[Column]) -> bytes:
    """An edit still counts when all of its values are unstable: it was made, whatever it holds."""
    cells = sorted(item for item in edit.cells.items() if (edit.place, item[0]) not in unstable)
    return canonical([edit.place, cells])
