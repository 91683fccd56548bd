"""What ran: the reports of issued calls, and what recorded traces add to them."""

from collections.abc import Collection

import msgspec
from duckdb import DuckDBPyConnection

from trodden.events import CallsReported
from trodden.executions import Execution, Executions, Selection, reports_on
from trodden.trace import Trace
from trodden.values import digest
from trodden_services.historian.readable import EXECUTIONS
from trodden_services.tombstones import given_id

_QUERY = f"""
SELECT seconds, agent, trace, version, call, tool, writes, fate, total FROM (
    SELECT *, count(*) OVER () AS total
    FROM (SELECT *, writes AND fate IN ('issued', 'unknown') AS unsettled FROM ({EXECUTIONS}))
    WHERE starts_with(version, $procedure) AND seconds >= $since AND (unsettled OR NOT $unsettled)
        AND trace = coalesce($trace, trace) AND agent = coalesce($agent, agent)
    ORDER BY unsettled DESC, seconds DESC, place DESC LIMIT $limit
) ORDER BY seconds, place
"""


def executions(connection: DuckDBPyConnection, selection: Selection) -> Executions:
    rows = connection.execute(_QUERY, msgspec.structs.asdict(selection)).fetchall()
    return Executions([Execution(*row[:-1]) for row in rows], rows[0][-1] if rows else 0)


def reported_in(trace: Trace, at: float, reads: Collection[str]) -> list[CallsReported]:
    """What the trace says of issued calls, in a form that outlasts it. Its revisions say it only once."""
    calls, name = reports_on(trace.transcript.calls, reads), given_id(trace)
    identity = digest("reported", trace.agent, name, calls)
    return [CallsReported(id=identity, agent=trace.agent, at=at, trace=name, calls=calls)] if calls else []
