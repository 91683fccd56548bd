"""Outcomes, from `gen_ai.evaluation.result` events."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from trodden.readers.otlp.spans import Span
from trodden.readers.otlp.tree import Tree, place_of
from trodden.trace import Trace, Transcript

OTEL_TRACES = "otel_traces"
"""The field of a trace's `extra` that lists them, so that an evaluation can find it later."""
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
        verdict = verdict_of(record)
        traces = [span.trace_id for span in steps.get(meant[0], ())] if meant else []
        if verdict is not None and _holds(verdict, len(meant), record.trace_id, traces):
            for episode in meant:
                latest[episode][_name_of(record)] = verdict
    return {episode: all(verdicts.values()) for episode, verdicts in latest.items()}


def addressed(outcomes: Mapping[str, bool], traces: Iterable[Trace]) -> Iterator[tuple[Trace, bool]]:
    """The traces that outcomes are of, when those came alone and name a conversation or OTel trace."""
    meant: defaultdict[str, dict[tuple[str, str], Trace]] = defaultdict(dict)
    longest_last = sorted(
        (replace(trace, transcript=Transcript()) for trace in traces if _otel_traces(trace)),
        key=lambda trace: len(_otel_traces(trace)),
    )
    for trace in longest_last:
        for name in outcomes.keys() & {trace.id, *_otel_traces(trace)}:
            meant[name][trace.agent, trace.id] = trace
    for name, found in meant.items():
        for trace in found.values():
            if _holds(outcomes[name], len(found), "" if name == trace.id else name, _otel_traces(trace)):
                yield trace, outcomes[name]


def _otel_traces(trace: Trace) -> list[str]:
    listed = trace.extra.get(OTEL_TRACES)
    return [*map(str, listed)] if isinstance(listed, list) else []


def _holds(success: bool, candidates: int, judged: str, traces: Sequence[str]) -> bool:
    """A failure may be of any candidate. A success must be of just one, and not of an early part of it."""
    return not success or (candidates == 1 and (judged not in traces or judged == traces[-1]))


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
