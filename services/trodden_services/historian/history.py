"""The append-only history, in DuckDB."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import duckdb
from msgspec.structs import astuple, replace

from trodden import wire
from trodden.errors import TroddenError
from trodden.events import (
    CONTENT_TOPICS,
    CaseFiled,
    Event,
    FamilyEvent,
    Proposed,
    ReplayRequested,
    StateChanged,
    Topic,
    TraceRecorded,
)
from trodden.evidence import Case, Sighting
from trodden.private_files import DRAFT_PREFIX, FILE_MODE
from trodden.trace import Trace, Transcript
from trodden.values import digest
from trodden_services.historian.joiner import episode_of, recorded
from trodden_services.historian.readable import readable_rows
from trodden_services.historian.tables import TABLES
from trodden_services.sampling import RETENTION_SECONDS

_PAGE = 1024
# Beyond its memory limit DuckDB spills to a folder beside the file, so a long run stays flat.
_SETTINGS: dict[str, Any] = {"autoinstall_known_extensions": False, "threads": 1, "memory_limit": "256MB"}
_NO_CASE = Case(Trace("", Transcript()))
_LISTED = "(SELECT unnest(?::VARCHAR[]))"

Row = tuple[Any, ...]


@contextmanager
def open_history(file: Path | None) -> Iterator["History"]:
    """One transaction: all of it is kept, or none. Without a file, nothing outlives the block."""
    with connected(file) as connection:
        connection.begin()
        yield History(connection)
        connection.commit()


@contextmanager
def connected(file: Path | None) -> Iterator[duckdb.DuckDBPyConnection]:
    """What has not been committed when the block ends is dropped."""
    try:
        if file and not file.exists():
            _create(file)
        with duckdb.connect(str(file or ":memory:"), config=_SETTINGS) as connection:
            connection.begin()
            connection.execute(TABLES)
            connection.commit()
            yield connection
    except (duckdb.IOException, duckdb.SerializationException, duckdb.OutOfMemoryException) as error:
        raise TroddenError(f"{file} cannot be used: {str(error).splitlines()[0]}") from error


def _create(file: Path) -> None:
    """Under another name, because DuckDB cannot open a file whose creation was cut short."""
    draft = file.with_name(DRAFT_PREFIX + file.name)
    draft.unlink(missing_ok=True)
    duckdb.connect(str(draft), config=_SETTINGS).close()
    draft.chmod(FILE_MODE)
    draft.replace(file)


class History:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        positions = " UNION ALL ".join(
            f"SELECT position FROM {t}" for t in ("events", "content", "sightings")
        )
        self.position: int = self._rows(f"SELECT coalesce(max(position), 0) FROM ({positions})")[0][0]
        """Of the latest thing recorded."""

    def append(self, events: Sequence[Event]) -> list[Event]:
        """Record the events whose ids have not been seen, and return those."""
        fresh: dict[str, Event] = {}
        for event in events:
            fresh.setdefault(event.id, event)
        for table, expires in (("events", False), ("content", True)):
            ids = [event.id for event in fresh.values() if (event.topic in CONTENT_TOPICS) == expires]
            for known in self._present(table, "id", ids):
                del fresh[known]
        rows: defaultdict[str, list[Row]] = defaultdict(list)
        cases: dict[str, Case] = {}
        for event in fresh.values():
            self.position += 1
            if event.topic in CONTENT_TOPICS:
                rows["content"].append((self.position, *_content_row(event, cases)))
            else:
                rows["events"].append((self.position, *_permanent_row(event)))
                for table, row in readable_rows(event):
                    rows[table].append((self.position, event.at, event.agent, *row))
        for body in self._present("cases", "body", cases):
            del cases[body]
        rows["cases"] = [_case_row(body, case) for body, case in cases.items()]
        for table, added in rows.items():
            self._insert(table, added)
        return list(fresh.values())

    def read(self, topics: Collection[Topic], after: int = 0) -> Iterator[Event]:
        """In the order recorded, up to the present. It holds one page at a time, so others may append."""
        names, end = [topic.value for topic in topics], self.position
        wanted = f"WHERE position > ? AND position <= ? AND topic IN {_LISTED} AND avro IS NOT NULL"
        first = f"SELECT min(position) FROM (SELECT position, topic, avro FROM {{}}) {wanted}"
        tables = {"content" if topic in CONTENT_TOPICS else "events" for topic in topics}
        while starts := [s for t in tables if (s := self._rows(first.format(t), after, end, names)[0][0])]:
            page = (min(starts) - 1, after := min(min(starts) - 1 + _PAGE, end), names)
            rows = self._rows(
                f"SELECT position, NULL, avro FROM events {wanted} "
                f"UNION ALL SELECT position, body, avro FROM content {wanted} ORDER BY position",
                *page,
                *page,
            )
            bodies = [body for _, body, _ in rows if body]
            stored = self._rows(f"SELECT body, avro FROM cases WHERE body IN {_LISTED}", bodies)
            cases = {row[0]: row[1] for row in stored}
            for _, body, avro in rows:
                event = wire.decode(avro)
                yield replace(event, case=_inflated(cases[body])) if body else event

    def count(self, topic: Topic, after: int = 0) -> int:
        table = "content" if topic in CONTENT_TOPICS else "events"
        query = f"SELECT count(*) FROM {table} WHERE topic = ? AND position > ?"
        return int(self._rows(query, topic.value, after)[0][0])

    def expire(self, now: float) -> None:
        for table in ("content", "cases"):
            self._rows(f"DELETE FROM {table} WHERE arrived <= ?", now - RETENTION_SECONDS)

    def sightings(self, names: Collection[str]) -> list[Sighting]:
        query = f"SELECT * EXCLUDE position FROM sightings WHERE name IN {_LISTED} ORDER BY position"
        return [Sighting(*row) for row in self._rows(query, list(names))]

    def sightings_after(self, position: int) -> list[Sighting]:
        query = "SELECT * EXCLUDE position FROM sightings WHERE position > ? ORDER BY position"
        return [Sighting(*row) for row in self._rows(query, position)]

    def agents(self) -> list[str]:
        """Those that have traces or procedures."""
        query = "SELECT agent FROM content UNION SELECT agent FROM proposals ORDER BY agent"
        return [agent for (agent,) in self._rows(query)]

    def note(self, sightings: Sequence[Sighting]) -> None:
        numbered = enumerate(sightings, self.position + 1)
        self._insert("sightings", [(position, *astuple(sighting)) for position, sighting in numbered])
        self.position += len(sightings)

    def latest_case(self, episode: str) -> Case | None:
        rows = self._rows("SELECT avro FROM cases WHERE episode = ? ORDER BY revision DESC LIMIT 1", episode)
        return _inflated(rows[0][0]) if rows else None

    def _rows(self, query: str, *parameters: object) -> list[Row]:
        return self._connection.execute(query, parameters).fetchall()

    def _present(self, table: str, column: str, values: Iterable[str]) -> list[str]:
        listed = list(values)
        query = f"SELECT {column} FROM {table} WHERE {column} IN {_LISTED}"
        return [value for (value,) in self._rows(query, listed)] if listed else []

    def _insert(self, table: str, rows: Sequence[Row]) -> None:
        if rows:
            appender = self._connection.appender(table)
            appender.append_rows(rows)
            appender.flush()


def _permanent_row(event: Event) -> Row:
    family = version = None
    if isinstance(event, FamilyEvent):
        family, version = event.family, event.version
    elif isinstance(event, Proposed):
        family, version = event.procedure.family, event.procedure.id
    state = event.state if isinstance(event, StateChanged) else None
    kind = type(event).__name__
    return (
        event.id,
        event.topic.value,
        kind,
        event.agent,
        event.at,
        family,
        version,
        state,
        wire.encode(event),
    )


def _content_row(event: Event, cases: dict[str, Case]) -> Row:
    """Moves the event's case, if it has one, to `cases`."""
    head = (event.id, event.topic.value, event.agent)
    if isinstance(event, TraceRecorded | CaseFiled):
        body = digest(event.case)
        cases[body] = event.case
        return *head, event.case.arrived, body, wire.encode(replace(event, case=_NO_CASE))
    return *head, event.at, None, None if isinstance(event, ReplayRequested) else wire.encode(event)


def _case_row(body: str, case: Case) -> Row:
    deflated = zlib.compress(wire.encode(recorded(case, case.arrived)), level=1)
    return body, episode_of(case.trace), case.revision, case.arrived, deflated


def _inflated(avro: bytes) -> Case:
    return cast(TraceRecorded, wire.decode(zlib.decompress(avro))).case
