"""The verdict in a `gen_ai.evaluation.result` event."""

import re

from trodden.readers.otlp.spans import Span

NAMES = ("task_success", "success", "outcome", "task_completion", "correctness", "reward")
"""Evaluations that say whether the task was done. To pass a check for rudeness is no success."""

_LABELS = {
    **dict.fromkeys(("pass", "passed", "success", "correct", "true", "yes"), True),
    **dict.fromkeys(("fail", "failed", "failure", "incorrect", "false", "no"), False),
}


def name_of(record: Span) -> str:
    name = record.first(["gen_ai.evaluation.name"]) or ""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[ .-]", "_", name).lower()


def verdict_of(record: Span) -> bool | None:
    """None for another kind of evaluation, for one that could not be made, and for a score in between."""
    if name_of(record) not in NAMES or "error.type" in record.attributes:
        return None
    if label := record.first(["gen_ai.evaluation.score.label"]):
        return _LABELS.get(label.lower())
    score = record.attributes.get("gen_ai.evaluation.score.value")
    return bool(score) if score in (0, 1) else None
