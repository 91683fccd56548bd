"""Outcomes, from `gen_ai.evaluation.result` events."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from trodden.readers.otlp.spans import Span
from trodden.readers.otlp.tree import Tree, place_of

NAMES = ("task_success", "success", "outcome", "task_completion", "correctness", "reward")
"""Evaluations that say whether the task was done. To pass a check for rudeness is no success."""

_RESPONSE = ["gen_ai.response.id"]
_LABELS = {
    **dict.fromkeys(("pass", "passed", "success", "correct", "true", "yes"), True),
    **dict.fromkeys(("fail", "failed", "failure", "incorrect", "false", "no"), False),
}


def outcomes_of(records: Sequence[Span], steps: Mapping[str, Sequence[Span]], tree: Tree) -> dict[str, bool]:
    """By episode id. The latest result of each evaluation stands, and an episode must pass them all."""
    if not records:
        return {}
    about: defaultdict[object, dict[str, bool]] = defaultdict(dict)
    for episode, spans in steps.items():
        for span in spans:
            names = [span.trace_id, ("conversation", tree.conversation(span)), span.first(_RESPONSE)]
            for name in filter(None, [*names, *map(place_of, tree.line(span))]):
                about[name][episode] = tree.caller(span) is None
    latest: defaultdict[str, dict[str, bool]] = defaultdict(dict)
    for record in sorted(records, key=lambda record: (record.start, not verdict_of(record))):
        meant = _meant(record, about, tree)
        # A failure may be of any of several episodes, but a success must be known to be of this one.
        if (verdict := verdict_of(record)) is False or (verdict and len(meant) == 1):
            for episode in meant:
                latest[episode][_name_of(record)] = verdict
    return {episode: all(verdicts.values()) for episode, verdicts in latest.items()}


def _meant(record: Span, about: Mapping[object, dict[str, bool]], tree: Tree) -> list[str]:
    """`about` gives the episodes under a span, response or trace, and whether each is no sub-agent's."""
    conversation = record.first(tree.id_attributes)
    known = tree.at(place_of(record)) is not None
    names = [place_of(record), record.first(_RESPONSE), ("conversation", conversation)]
    if not known and not conversation:
        names.append(record.trace_id)
    if found := next(filter(None, map(about.get, names)), None):
        return [episode for episode, leads in found.items() if leads] or [*found]
    name = conversation or ("" if known else record.trace_id)
    return [name] if name else []


def _name_of(record: Span) -> str:
    name = record.first(["gen_ai.evaluation.name"]) or ""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[ .-]", "_", name).lower()


def verdict_of(record: Span) -> bool | None:
    """None for another kind of evaluation, for one that could not be made, and for a score in between."""
    if _name_of(record) not in NAMES or "error.type" in record.attributes:
        return None
    if label := record.first(["gen_ai.evaluation.score.label"]):
        return _LABELS.get(label.lower())
    score = record.attributes.get("gen_ai.evaluation.score.value")
    return bool(score) if score in (0, 1) else None
