"""Files of outcomes: JSON, JSON Lines or CSV, with an `id` and a `success` in each row."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec

from trodden.api import Outcome
from trodden.errors import TroddenError
from trodden.readers.decoding import excerpt, sound
from trodden.readers.documents import read_document
from trodden.readers.envelope import name_of
from trodden.readers.opening import opened_text
from trodden.readers.records import Problem, records_in
from trodden.values import Json, digest

_VERDICTS: dict[str, bool | None] = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "1.00", "pass", "passed", "success"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "0.00", "fail", "failed", "failure"), False),
    **dict.fromkeys(("", "null", "none", "na", "n/a", "nan", "unknown"), None),
}
_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 20
_ROUNDED_BY_A_SPREADSHEET = re.compile(r"\d([.,]\d+)?E\+\d+")


def read_outcomes(path: Path) -> list[Outcome]:
    """The last verdict for each trace. One bad row refuses the file, since it might be a failure."""
    verdicts: defaultdict[tuple[str, str | None], list[Outcome]] = defaultdict(list)
    for line, row in _rows(path):
        try:
            if outcome := _outcome_of(row):
                verdicts[outcome.id, outcome.agent].append(outcome)
        except TroddenError as error:
            raise TroddenError(f"{path}:{line}: {error}") from None
    saved = path.stat().st_mtime_ns
    # An old success, read again, must not undo a correction. A failure counts anew whenever it is saved.
    return [
        msgspec.structs.replace(rows[-1], key=digest([row.success or saved for row in rows]))
        for rows in verdicts.values()
    ]


def _rows(path: Path) -> Iterator[tuple[int, Json]]:
    if not path.is_file():
        raise TroddenError(f"{path}: no such file; outcomes are read from a file, not a folder or a pipe")
    try:
        with opened_text(path) as stream:
            is_json = stream.read(4096).lstrip().startswith(("{", "["))
    except TroddenError as error:
        raise TroddenError(f"{path}: {error}") from None
    if not is_json:
        yield from read_document(path, _table)
        return
    problems: list[Problem] = []
    for line, value in records_in(path, problems.append):
        yield from ((line, row) for row in (value if isinstance(value, list) else [value]))
    if problems:
        raise TroddenError(str(problems[0]))


def _table(text: str) -> list[tuple[int, Json]]:
    """The header is the first line that names both columns, and it shows the delimiter."""
    lines = io.StringIO(text)
    try:
        for above, line in zip(range(1, _MOST_TITLE_LINES + 1), lines, strict=False):
            for delimiter in _DELIMITERS:
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                header = [_column(cell) for cell in cells]
                if {"id", "success"} <= {*header}:
                    return _body(lines, delimiter, header, above)
    except csv.Error as error:
        raise TroddenError(f"not valid CSV: {error}; check its quotation marks") from None
    raise TroddenError("no header names the columns `id` and `success`; give those in CSV or JSON Lines")


def _body(lines: Iterator[str], delimiter: str, header: list[str], above: int) -> list[tuple[int, Json]]:
    if twice := [name for name in ("id", "success", "agent") if header.count(name) > 1]:
        raise TroddenError(f"two columns are named `{twice[0]}`; keep one")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = []
    for row in reader:
        cells, line = [cell.strip() for cell in row], above + reader.line_num
        if any(cells[len(header) :]):
            raise TroddenError(f"line {line} has more cells than the header; quote those with {delimiter!r}")
        if any(cells) and [_column(cell) for cell in cells] != header:
            rows.append((line, {"success": "", **dict(zip(header, cells, strict=False))}))
    return rows


def _column(heading: str) -> str:
    name = heading.strip().removeprefix("\ufeff").lower()
    return "id" if re.fullmatch(r"trace[ _-]?id", name) else name


def _outcome_of(given: Json) -> Outcome | None:
    row = {_column(key): value for key, value in sound(given).items()} if isinstance(given, dict) else {}
    if "success" not in row:
        raise TroddenError("an outcome must be an object with `id` and `success`")
    verdict = str(row["success"]).strip().lower()
    if verdict not in _VERDICTS:
        raise TroddenError(f"`success` must be true, false or empty, not {excerpt(row['success'])}")
    if (success := _VERDICTS[verdict]) is None:
        return None
    try:
        trace, agent = name_of(row.get("id")), row.get("agent") or None
        outcome = msgspec.convert({"id": trace, "success": success, "agent": agent}, Outcome)
    except (TypeError, msgspec.ValidationError):
        raise TroddenError("`id` must be a trace's id, and `agent`, if given, an agent's name") from None
    if _ROUNDED_BY_A_SPREADSHEET.fullmatch(trace):
        raise TroddenError(f"a spreadsheet has rounded the id {trace}; format that column as text")
    return outcome
