"""What the proxy saved each agent, and in observe mode what it would have saved."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence

from trodden.recall import ToolCall
from trodden.trace import Transcript, call_key
from trodden_services.gateway.metrics import TURNS

log = logging.getLogger(__name__)


def observed(proposed: Sequence[ToolCall], whole: Transcript, writer: bool) -> str:
    """The fate of a turn for which Trodden had calls. It is saved if the model made no call beyond them."""
    made = {call.key for call in whole.calls if call.turn == whole.turns - 1}
    if made and made <= {call_key(call.name, call.arguments) for call in proposed}:
        return "would_save_in_all" if writer else "would_save_in_reads"
    return "would_differ"


class Savings:
    def __init__(self) -> None:
        self._turns: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def count(self, agent: str, fate: str) -> None:
        self._turns[agent][fate] += 1
        TURNS.labels(fate).inc()

    def report(self) -> None:
        """To the log, since the metrics are open to anyone and so name no agent."""
        for agent, turns in self._turns.items():
            log.info("model turns since the last report", extra={"agent": agent, **turns})
        self._turns.clear()
