"""Read-only SQL. A query never meets the history: it runs in a process of its own, on an extract.

So no query can reach trace content, hold the writer's memory, or outlast its time.
"""

import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from types import TracebackType

import msgspec
from duckdb import DuckDBPyConnection

from trodden.errors import TroddenError
from trodden.status import Answer
from trodden_services.historian import sql_process
from trodden_services.historian.readable import VIEWS

MOST_SECONDS = 10.0


class Query:
    """`extract` while the history is open; `answer` needs it no longer."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._folder = TemporaryDirectory(prefix="trodden-sql-")
        self._file = Path(self._folder.name) / "extract.duckdb"

    def __enter__(self) -> "Query":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._folder.cleanup()

    def extract(self, connection: DuckDBPyConnection) -> None:
        """Copy the tables that the query names, or all if it names none, as of one moment."""
        named = VIEWS.keys() & re.findall(r"\w+", self._text.lower())
        path = str(self._file).replace("'", "''")
        with connection.cursor() as cursor:
            cursor.execute(f"ATTACH '{path}' AS extract")
            try:
                cursor.begin()
                for name in named or VIEWS:
                    cursor.execute(f"CREATE TABLE extract.{name} AS {VIEWS[name]}")
                cursor.commit()
            finally:
                # Through the other connection, since a failure leaves this one's transaction aborted.
                cursor.close()
                connection.execute("DETACH extract")

    def answer(self, seconds: float = MOST_SECONDS) -> Answer:
        try:
            done = subprocess.run(
                [sys.executable, "-P", sql_process.__file__, self._file],
                input=self._text.encode(errors="replace"),
                capture_output=True,
                timeout=seconds,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise TroddenError(f"the query was stopped after {seconds:g} s; ask for less") from None
        if done.returncode == sql_process.REFUSED:
            raise TroddenError(f"{done.stdout.decode()} (the tables are {', '.join(sorted(VIEWS))})")
        if done.returncode:
            raise TroddenError(f"the query's process ended with status {done.returncode}; ask for less")
        return msgspec.json.decode(done.stdout, type=Answer)
