"""What a procedure knew just before it wrote, laid out field by field across tasks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from trodden.procedures.evaluation import Scope
from trodden.procedures.expressions import IT, Each, Expr, Ref, apply, get
from trodden.procedures.words import is_blank
from trodden.values import Json, Path, type_name
from trodden_services.proposer.places import Listing, Place, items_of, places

Rows = Sequence[tuple[str, Scope]]


class Guard(NamedTuple):
    condition: Expr
    witnesses: frozenset[str] = frozenset()
    """The tasks that set its bounds."""
    standing: bool = True
    """False for one that is used only if it turns a counter-example away."""
    telling: bool = False
    """It rules out something that the world is known to hold, so it is worth a read of its own."""
    is_status: bool = False
    has_margin: bool = False


class Field(NamedTuple):
    subject: str
    place: Place

    @property
    def value(self) -> Expr:
        return get(Ref(IT if self.place.listing else self.subject), self.place.path)

    def must(self, condition: Expr) -> Expr:
        """A condition on `value`; for a field of a list's items, on every one of them."""
        listing = self.place.listing
        return apply("all", Each(listing.of(Ref(self.subject)), condition)) if listing else condition


class Facts:
    """A row is one task's scope. A column holds, for each row, the values of one field."""

    def __init__(self, rows: Rows, subjects: Iterable[str]) -> None:
        self.rows = rows
        self.tasks = len({task for task, _ in rows})
        found: dict[Field, dict[int, list[Json]]] = defaultdict(dict)
        sizes: dict[tuple[str, Listing], dict[int, int]] = defaultdict(dict)
        for subject in subjects:
            for row, (_, scope) in enumerate(rows):
                for place, _, value in places(scope[subject]) if subject in scope else ():
                    found[Field(subject, place)].setdefault(row, []).append(value)
                    if place.listing is None and (items := items_of(value)) is not None:
                        sizes[subject, Listing(place.path, isinstance(value, dict))][row] = len(items)
        self.seen = set(found)
        self.sizes = {key: list(by_row.values()) for key, by_row in sizes.items() if len(by_row) == len(rows)}
        self.columns: dict[Field, list[list[Json]]] = {}
        """Only the fields that were always there."""
        for field, by_row in found.items():
            listing = field.place.listing
            expected = self.sizes.get((field.subject, listing)) if listing else [1] * len(rows)
            column = [by_row.get(row, []) for row in range(len(rows))]
            if list(map(len, column)) == expected:
                self.columns[field] = column

    def single(self) -> dict[Field, list[Json]]:
        """The columns of the fields that are not in a list."""
        return {
            field: [cell[0] for cell in column]
            for field, column in self.columns.items()
            if not field.place.listing
        }

    def values(self, field: Field) -> list[tuple[str, Json]]:
        return [
            (task, value)
            for (task, _), cell in zip(self.rows, self.columns[field], strict=True)
            for value in cell
        ]

    def shape(self, subject: str, path: Path = ()) -> dict[str, Json]:
        """The fields that a record always had, with their types, as the function `shaped` takes them."""
        shape: dict[str, Json] = {}
        for field, column in self.single().items():
            if (
                field.subject == subject
                and field.place.path[:-1] == path
                and field.place.path != path
                and not is_blank(field.place.path)
            ):
                types = "|".join(sorted(set(map(type_name, column))))
                shape[field.place.path[-1]] = (
                    types == "object" and self.shape(subject, field.place.path)
                ) or types
        return shape
