"""One version's story. It is the same in whatever order the topics were read."""

from duckdb import DuckDBPyConnection

from trodden.status import Moment

# An event has the time of its cause, which may be a trace older than the version. So nothing is put before
# the proposal, and no change of state before the one that it followed.
_MOMENTS = """
WITH moments(seconds, stage, sequence, what, detail) AS (
    SELECT seconds, 0, 0, 'proposed', format('{} (tasks that it was built from: {})', title, built_from)
    FROM proposals WHERE version = $version
    UNION ALL
    SELECT seconds, 1, 0, 'checked',
        format('policy {}, {} a sandbox: {}', policy, if(sandbox, 'with', 'without'),
            coalesce(nullif(problems, ''), 'well formed'))
    FROM checks WHERE version = $version
    UNION ALL
    SELECT min(seconds), 2, 0, 'observed',
        format('{}{} on {} task{}{}{}', verdict, if(sandboxed, ' in a sandbox', ''), count(DISTINCT task),
            if(count(DISTINCT task) = 1, '', 's'), coalesce(' under policy ' || nullif(policy, ''), ''),
            coalesce(': ' || min(nullif(reason, '')), ''))
    FROM observations WHERE version = $version AND verdict != 'nothing'
    GROUP BY floor(seconds / 86400), verdict, sandboxed, policy
    UNION ALL
    SELECT seconds, 3, 0, 'ordered', format('{}, by {}: {}', kind, operator, reason)
    FROM orders WHERE version = $version
        OR (kind = 'quarantine' AND family IN (SELECT family FROM checks WHERE version = $version))
    UNION ALL
    SELECT seconds, 3, 0, 'revalidation', concat(cause, ', by ' || nullif(operator, ''))
    FROM revalidations WHERE version = $version
    UNION ALL
    SELECT seconds, 3, 0, 'withdrawn', 'its text was erased; see `trodden forget --receipts`'
    FROM events WHERE version = $version AND type = 'Withdrawn'
    UNION ALL
    SELECT max(seconds) OVER (ORDER BY sequence), 4, sequence, state, reason
    FROM states WHERE version = $version
    QUALIFY state IS DISTINCT FROM lag(state) OVER (ORDER BY sequence)
)
SELECT greatest(seconds, (SELECT min(seconds) FROM moments WHERE stage = 0)) AS happened, what, detail
FROM moments ORDER BY happened, stage, sequence, detail
"""


def timeline(connection: DuckDBPyConnection, version: str) -> list[Moment]:
    """Observations are summed up by day and verdict."""
    return [Moment(*row) for row in connection.execute(_MOMENTS, {"version": version}).fetchall()]
