"""The spans and outcomes that wait to be assembled, or that a late span may yet join."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import msgspec
from duckdb import DuckDBPyConnection

from trodden.readers.otlp.spans import Span

HOLD_SECONDS = 86_400
"""After a bundle's last span. From then on only ids are kept, for outcomes and duplicates."""
MOST_BYTES, MOST_ROWS = 2**30, 5_000_000
"""In all, compressed."""
BUNDLE_BYTES = 64 * 2**20
"""Of one bundle unpacked, and of all that are in memory at once."""

SPANS_TABLE = """
-- Expires: see `Held`.
CREATE TABLE IF NOT EXISTS spans (
    bundle VARCHAR NOT NULL,
    agent VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    item VARCHAR NOT NULL,
    trace VARCHAR NOT NULL,
    conversation VARCHAR NOT NULL,
    arrived DOUBLE NOT NULL,
    due DOUBLE NOT NULL,
    size BIGINT NOT NULL,
    body BLOB,
    success BOOLEAN,
    assembled BOOLEAN NOT NULL
);
"""
_LISTED = "(SELECT unnest(?::VARCHAR[]))"


class Body(NamedTuple):
    span: Span
    id_attributes: tuple[str, ...]

    def packed(self) -> tuple[int, bytes]:
        """With its size when unpacked."""
        plain = msgspec.json.encode(self)
        return len(plain), zlib.compress(plain, level=1)


class Held(NamedTuple):
    bundle: str
    """Names all the rows that OTel traces and conversations link. They are assembled together."""
    agent: str
    kind: Literal["span", "evaluation", "outcome", "episode"]
    """An `episode` records that the spans now held were made into the one named by `conversation`."""
    item: str
    trace: str
    conversation: str
    """Either may be empty."""
    arrived: float
    due: float
    size: int = 0
    body: bytes | None = None
    success: bool | None = None
    assembled: bool = False

    def unpacked(self) -> Body:
        return msgspec.json.decode(zlib.decompress(self.body or b""), type=Body)


class HeldSpans:
    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection = connection

    def add(self, arrivals: Sequence[Held]) -> None:
        """Each comes as a bundle of its own. Duplicates are dropped."""
        fresh = {held.item: held for held in reversed(arrivals)}
        if fresh:
            for (known,) in self._rows(f"SELECT item FROM spans WHERE item IN {_LISTED}", list(fresh)):
                del fresh[known]
        if not fresh:
            return
        names = list({name for held in fresh.values() for name in (held.trace, held.conversation)} - {""})
        linked = self._rows(
            "SELECT DISTINCT bundle, agent, trace, conversation FROM spans "
            f"WHERE trace IN {_LISTED} OR conversation IN {_LISTED}",
            names,
            names,
        )
        root = _roots([*linked, *((h.bundle, h.agent, h.trace, h.conversation) for h in fresh.values())])
        for bundle in {row[0] for row in linked if root[row[0]] != row[0]}:
            self._rows("UPDATE spans SET bundle = ? WHERE bundle = ?", root[bundle], bundle)
        appender = self._connection.appender("spans")
        appender.append_rows([(root[held.bundle], *held[1:]) for held in fresh.values()])
        appender.flush()

    def quiet_periods(self, names: Collection[str]) -> dict[tuple[str, str], float]:
        """By agent and name, for those episodes that came as spans."""
        query = "SELECT agent, {0}, max(due - arrived) FROM spans WHERE {0} IN {1} GROUP BY ALL"
        return {
            (agent, name): quiet
            for column in ("trace", "conversation")
            for agent, name, quiet in self._rows(query.format(column, _LISTED), list(names))
        }

    def due(self, now: float) -> list[str]:
        return self._bundles(
            "NOT assembled GROUP BY ALL HAVING max(due) <= ? ORDER BY min(arrived), bundle", now
        )

    def with_content(self) -> list[str]:
        return self._bundles("kind = 'span' AND body IS NOT NULL GROUP BY ALL")

    def surplus(self, now: float) -> list[str]:
        """Those that have been quiet for long enough, and the quietest others while there is too much."""
        return self._bundles(
            "kind = 'span' AND body IS NOT NULL GROUP BY bundle "
            "WINDOW newer AS (ORDER BY max(arrived) DESC, bundle) QUALIFY max(arrived) <= ? "
            "OR sum(sum(octet_length(body))) OVER newer > ? OR sum(count(*)) OVER newer > ?",
            now - HOLD_SECONDS,
            MOST_BYTES,
            MOST_ROWS,
        )

    def read(self, bundles: Sequence[str]) -> Iterator[tuple[str, list[Held] | None]]:
        """None for a bundle that is too large."""
        query = f"SELECT bundle, sum(size) FROM spans WHERE bundle IN {_LISTED} GROUP BY ALL"
        sizes = {row[0]: row[1] for row in self._rows(query, list(bundles))}
        page: list[str] = []
        room = BUNDLE_BYTES
        for bundle in bundles:
            if sizes[bundle] > BUNDLE_BYTES:
                yield bundle, None
                continue
            if sizes[bundle] > room:
                yield from self._page(page)
                page, room = [], BUNDLE_BYTES
            page.append(bundle)
            room -= sizes[bundle]
        yield from self._page(page)

    def mark_assembled(self, bundles: Sequence[str]) -> None:
        self._change("UPDATE spans SET assembled = true WHERE NOT assembled", bundles)

    def release(self, bundles: Sequence[str], now: float) -> None:
        if bundles:
            self._rows("INSERT INTO residue VALUES (?, false)", now)
        self._change("UPDATE spans SET body = NULL, size = 0 WHERE kind = 'span'", bundles)
        self._change("DELETE FROM spans WHERE kind = 'episode'", bundles)

    def drop(self, bundles: Sequence[str]) -> None:
        self._change("INSERT INTO residue SELECT DISTINCT arrived, false FROM spans WHERE true", bundles)
        if bundles:
            self._rows("INSERT INTO residue VALUES (0, true)")
        self._change("DELETE FROM spans WHERE true", bundles)

    def expire(self, now: float, period_of: Callable[[str], float]) -> None:
        """A bundle's spans go together, as the rest must not replace the episode that they made."""
        for agent, oldest in self._rows("SELECT agent, min(arrived) FROM spans GROUP BY agent"):
            if oldest <= (before := now - period_of(agent)):
                old = "agent = ? AND arrived <= ?"
                self.release(self._bundles(f"{old} AND kind = 'span' AND size > 0", agent, before), now)
                self._rows(f"DELETE FROM spans WHERE {old}", agent, before)

    def trim(self) -> None:
        """Of the rows that hold no content."""
        light = "assembled AND kind != 'episode' AND (body IS NULL OR kind != 'span')"
        oldest = f"SELECT arrived FROM spans WHERE {light} ORDER BY arrived DESC LIMIT 1 OFFSET ?"
        self._rows(f"DELETE FROM spans WHERE {light} AND arrived <= ({oldest})", MOST_ROWS)

    def _page(self, bundles: list[str]) -> Iterator[tuple[str, list[Held]]]:
        found: dict[str, list[Held]] = {bundle: [] for bundle in bundles}
        for row in self._rows(f"FROM spans WHERE bundle IN {_LISTED} ORDER BY arrived, item", bundles):
            found[row[0]].append(Held(*row))
        yield from found.items()

    def _bundles(self, condition: str, *parameters: object) -> list[str]:
        return [name for (name,) in self._rows(f"SELECT bundle FROM spans WHERE {condition}", *parameters)]

    def _change(self, statement: str, bundles: Sequence[str]) -> None:
        if bundles:
            self._rows(f"{statement} AND bundle IN {_LISTED}", list(bundles))

    def _rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self._connection.execute(query, parameters).fetchall()


def _roots(rows: Sequence[tuple[str, ...]]) -> dict[str, str]:
    """For each bundle, the first of those that it is linked with. An OTel trace's id may name an episode."""
    neighbours: defaultdict[object, list[object]] = defaultdict(list)
    for bundle, agent, *names in rows:
        for name in filter(None, names):
            neighbours[bundle].append((agent, name))
            neighbours[agent, name].append(bundle)
    reached: dict[object, str] = {}
    for first, *_ in rows:
        frontier: list[object] = [first]
        while frontier:
            if (node := frontier.pop()) not in reached:
                reached[node] = first
                frontier += neighbours[node]
    return {bundle: reached[bundle] for bundle, *_ in rows}
