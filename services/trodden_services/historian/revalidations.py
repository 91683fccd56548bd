"""Which versions are due to be revalidated, by the history of their states and of their terms."""

from math import inf

from trodden.events import LIVE, Cause, Configured, Event, RevalidationRequested, StateChanged, Topic
from trodden.values import digest
from trodden_services.basis import basis_of, has_moved
from trodden_services.decider import TermsByAgent

DOUBT_SECONDS = 60.0
"""How long a failed trace waits for a successful one of its task, which may excuse the same run."""
RETRY_SECONDS = 3600.0
"""A revalidation that failed, or that nobody answered, is asked for again after this long."""
_DAY = 86_400.0


class RevalidationSchedule:
    topics = (Topic.SETTINGS, Topic.LIFECYCLE, Topic.REVALIDATIONS)

    def __init__(self, doubt_seconds: float = DOUBT_SECONDS) -> None:
        self._doubt_seconds = doubt_seconds
        self._terms = TermsByAgent()
        self._latest: dict[str, StateChanged] = {}
        self._asked: dict[tuple[str, Cause], RevalidationRequested] = {}

    def evolve(self, event: Event) -> None:
        if isinstance(event, Configured):
            self._terms.evolve(event)
        elif isinstance(event, StateChanged):
            known = self._latest.get(event.version)
            if not known or event.sequence > known.sequence:
                self._latest[event.version] = event
        elif isinstance(event, RevalidationRequested):
            asked = self._asked.get((event.version, event.cause))
            if not asked or event.at >= asked.at:
                self._asked[event.version, event.cause] = event

    def requests(self, now: float) -> list[RevalidationRequested]:
        """Those that are due and have not been asked for lately. They count as asked for from now on."""
        requests = []
        for change, cause in self._due(now):
            occasion = digest(change.validated, basis_of(change.procedure, self._terms[change.agent]))
            asked = self._asked.get((change.version, cause))
            if not asked or asked.occasion != occasion or now >= asked.at + RETRY_SECONDS:
                request = RevalidationRequested(
                    id=digest("revalidate", change.version, cause, occasion, now),
                    agent=change.agent,
                    at=now,
                    version=change.version,
                    cause=cause,
                    occasion=occasion,
                )
                self.evolve(request)
                requests.append(request)
        return requests

    def overdue(self, now: float) -> int:
        """How many versions are due for a revalidation, or are still in one."""
        unfinished = {c.version for c in self._latest.values() if c.state == "suspended" and not c.basis}
        return len(unfinished | {change.version for change, _ in self._due(now)})

    def _due(self, now: float) -> list[tuple[StateChanged, Cause]]:
        timed = [(change, *self._next(change)) for _, change in sorted(self._latest.items())]
        return [(change, cause) for change, cause, at in timed if at <= now]

    def _next(self, change: StateChanged) -> tuple[Cause, float]:
        terms = self._terms[change.agent]
        policy = terms.policy
        if change.state == "quarantined" and not change.on_probation:
            hopeless = change.held or change.counter_examples or change.procedure.erased
            rested = max(change.since or 0.0, change.validated) + policy.quarantine_days * _DAY
            return "quarantine", inf if hopeless else rested
        if change.state == "candidate" or not (change.state in LIVE or change.on_probation):
            return "age", inf
        if has_moved(change.basis, basis_of(change.procedure, terms)):
            return "terms", -inf
        if change.doubted is not None and change.basis:
            return "doubt", change.doubted + self._doubt_seconds
        if change.unproven and terms.sandbox:
            return "retry", change.validated + RETRY_SECONDS
        days = {
            "read": policy.revalidate_read_days,
            "write": policy.revalidate_write_days,
            "destructive": policy.revalidate_destructive_days,
        }[change.procedure.effect]
        relapsed = change.since is not None
        return "age", change.validated + days * _DAY / (2 if relapsed else 1)
