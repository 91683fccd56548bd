"""Answers the query on standard input from the extract that its argument names, within fixed limits."""

import sys
from typing import Any

import duckdb
import msgspec

REFUSED = 3
MOST_ROWS = 10_000
MOST_BYTES = 8 * 2**20
_MOST_MEMORY = 2**30

_SETTINGS: dict[str, Any] = {
    "threads": 1,
    "memory_limit": "256MB",
    "temp_directory": "",
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}


def _answer(extract: str, query: str) -> bytes:
    with duckdb.connect(extract, read_only=True, config=_SETTINGS) as connection:
        # Not in `_SETTINGS`, which DuckDB applies in no fixed order: these two forbid setting the others.
        connection.execute("SET enable_external_access = false; SET lock_configuration = true")
        kinds = [statement.type for statement in connection.extract_statements(query)]
        if kinds != [duckdb.StatementType.SELECT]:
            raise ValueError("the history is read-only; give one SELECT statement")
        rows = connection.execute(query).fetchmany(MOST_ROWS + 1)
        columns = [column[0] for column in connection.description]
    answer = {"columns": columns, "rows": rows[:MOST_ROWS], "truncated": len(rows) > MOST_ROWS}
    encoded = msgspec.json.encode(answer, enc_hook=str)
    if len(encoded) > MOST_BYTES:
        raise ValueError(f"the answer is larger than {MOST_BYTES // 2**20} MiB; ask for less")
    return encoded


def main() -> int:
    if sys.platform == "linux":
        import resource

        # DuckDB's own limit covers its buffers, but not a single huge value.
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))
    try:
        sys.stdout.buffer.write(_answer(sys.argv[1], sys.stdin.buffer.read().decode()))
    except (duckdb.Error, ValueError, TypeError, MemoryError) as error:
        cause = str(error).partition("\n")[0][:500] or "the query ran out of memory; ask for less"
        sys.stdout.buffer.write(cause.encode())
        return REFUSED
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
