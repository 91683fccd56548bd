"""How much of an agent's traffic Trodden may answer, and how much it may write."""

from collections import defaultdict, deque
from collections.abc import Callable
from time import monotonic

from trodden.evidence import is_drawn
from trodden_services.fleet.settings import ServingSettings

_HOUR = 3600


class Allowance:
    """It counts in this process only."""

    def __init__(self, clock: Callable[[], float] = monotonic) -> None:
        self._clock = clock
        self._writes: defaultdict[str, deque[float]] = defaultdict(deque)

    def refusal(self, agent: str, serving: ServingSettings, conversation: str, writer: bool) -> str:
        """Why a run that has written nothing yet may not go on; empty if it may."""
        # The prefix makes this draw independent of the holdout's.
        if not is_drawn(f"share {conversation}", serving.share):
            return "this conversation is outside the agent's share of traffic"
        if writer and len(self._last_hour(agent)) >= serving.writes_per_hour:
            return f"the agent's cap of {serving.writes_per_hour:,} writes an hour is reached"
        return ""

    def spend(self, agent: str, writes: int) -> None:
        self._last_hour(agent).extend([self._clock()] * writes)

    def _last_hour(self, agent: str) -> deque[float]:
        writes = self._writes[agent]
        while writes and writes[0] <= self._clock() - _HOUR:
            writes.popleft()
        return writes
