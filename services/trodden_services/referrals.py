"""What becomes of a recorded replay: evidence at once, or a referral to the sandbox."""

from collections.abc import Collection, Iterable, Sequence

from trodden.events import Event, Observed, ReplayRequested, Terms
from trodden.evidence import Case, Observation, Tie
from trodden.procedures.model import Procedure
from trodden.replay.judge import met_outage
from trodden.values import digest

CHUNK_BYTES = 256_000


def sandbox_can_judge(procedure: Procedure, case: Case, terms: Terms) -> bool:
    if not terms.sandbox or not procedure.writes or case.trace.success is None:
        return False
    return case.trace.success or not met_outage(procedure, case.trace)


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


def refer(
    cause: Event,
    procedure: Procedure,
    cases: Sequence[Case],
    terms: Terms,
    hard: Collection[str] = (),
    ties: tuple[Tie, ...] = (),
) -> ReplayRequested:
    return ReplayRequested(
        id=digest("replay", cause.id, procedure.id, [(case.trace.id, case.revision) for case in cases]),
        agent=procedure.agent,
        at=cause.at,
        procedure=procedure,
        reads=tuple(sorted(terms.catalogue.reads)),
        cases=tuple(cases),
        hard=tuple(case.trace.id for case in cases if case.trace.id in hard),
        ties=ties,
        policy=terms.policy,
    )
