"""The replays of a revalidation, which ask whether the sandbox still behaves as it did."""

from collections.abc import Sequence
from heapq import nlargest

from msgspec.structs import replace

from trodden.events import RERUN, Event, Observed, ReplayRequested, Terms
from trodden.evidence import Case
from trodden.procedures.model import Procedure
from trodden.values import digest
from trodden_services.referrals import refer

LOOK_UP_CASES = 10


def as_reruns(
    cause: Event,
    procedure: Procedure,
    replays: Sequence[Observed | ReplayRequested],
    cases: Sequence[Case],
    terms: Terms,
) -> list[Observed | ReplayRequested]:
    """A look-up has no sandbox replays of its own, so it gets the latest cases that it was useful on."""
    if not procedure.writes:
        reports = (event for event in replays if isinstance(event, Observed))
        used = {seen.trace for report in reports for seen in report.observations if seen.score or seen.served}
        fitting = (case for case in cases if digest(case.trace.id) in used)
        latest = nlargest(LOOK_UP_CASES, fitting, key=lambda case: case.arrived)
        replays = [*replays, *(refer(cause, procedure, [case], terms) for case in latest)]
    return [replace(e, id=RERUN + e.id) if isinstance(e, ReplayRequested) else e for e in replays]
