"""What becomes of a recorded replay: evidence at once, or a referral to the sandbox."""

from collections.abc import Iterable, Sequence

from trodden.events import Event, Observed, ReplayRequested, Terms
from trodden.evidence import Case, Observation
from trodden.procedures.model import Procedure
from trodden.values import digest


def sandbox_can_judge(procedure: Procedure, case: Case, terms: Terms) -> bool:
    return terms.sandbox and procedure.writes and case.trace.success is not None


def is_conclusive(observation: Observation) -> bool:
    """Other writes than the trace's may still make the same change of state, which only a sandbox sees."""
    return observation.verdict in ("right", "failed")


def report(
    cause: Event,
    procedure: Procedure,
    observations: Iterable[Observation],
    terms: Terms,
    awaited: bool = False,
) -> Observed:
    """One that is `awaited` answers its own id, so that a `Checked` can wait for it like any other replay."""
    seen = tuple(observations)
    name = digest("observed", cause.id, procedure.id, seen)
    return Observed(
        id=name,
        agent=procedure.agent,
        at=cause.at,
        family=procedure.family,
        version=procedure.id,
        observations=seen,
        answers=name if awaited else "",
        policy=terms.policy.stamp,
    )


def refer(cause: Event, procedure: Procedure, cases: Sequence[Case], terms: Terms) -> ReplayRequested:
    return ReplayRequested(
        id=digest("replay", cause.id, procedure.id, [(case.trace.id, case.revision) for case in cases]),
        agent=procedure.agent,
        at=cause.at,
        procedure=procedure,
        reads=tuple(sorted(terms.catalogue.reads)),
        cases=tuple(cases),
        policy=terms.policy,
    )
