"""Finds in the casebook what ties a record to the one who asks, so that a hard case can cut it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from trodden.evidence import Case, Tie
from trodden.procedures.interpreter import program_of
from trodden.procedures.model import Procedure
from trodden.replay.claims import named_fields
from trodden.replay.requests import effective_writes, first_exchange, start
from trodden.trace import Call
from trodden.values import Json

_LEAST_VALUES = 10
"""Fewer could agree by chance, or be a status."""


def ties_of(procedure: Procedure, cases: Sequence[Case], reads: Collection[str]) -> tuple[Tie, ...]:
    """The fields that matched the request, or another read, every time that the agent rightly wrote."""
    program, written = program_of(procedure), 0
    values: defaultdict[tuple[Tie, str], list[Json]] = defaultdict(list)
    for case in cases:
        calls = first_exchange(case.trace)
        writes = effective_writes(calls, reads)
        if case.trace.success and writes and (begun := start(program, case.trace)):
            written += 1
            inputs = {name: begun.values[name] for name in procedure.inputs if name in begun.values}
            opening = [call for call in calls[: calls.index(writes[0])] if call.name in reads]
            for key, value in dict(_matches(opening, inputs)).items():
                values[key].append(value)
    steady = {
        tie for (tie, _), seen in values.items() if len(seen) == written and len(set(seen)) >= _LEAST_VALUES
    }
    return tuple(sorted((tie for tie in steady if tie.tool in procedure.tools), key=repr))


def _matches(reads: list[Call], inputs: dict[str, Json]) -> Iterator[tuple[tuple[Tie, str], Json]]:
    """Only among reads made straight from the request, and of values that they were not asked for."""
    found = [
        (Tie(call.name, path), value)
        for call in reads
        if call.status == "ok" and all(value in inputs.values() for value in call.arguments.values())
        for path, value in named_fields(call.result).items()
        if path and type(value) in (str, int) and value not in call.arguments.values()
    ]
    for tie, value in found:
        yield from (((tie, name), value) for name, given in inputs.items() if given == value)
        yield from (
            ((tie, repr(other)), value) for other, v in found if other.tool != tie.tool and v == value
        )
