"""Spans, in any order, assembled into episodes."""

from collections.abc import Iterable, Sequence

from trodden.readers.otlp.spans import EVALUATION, Span
from trodden.trace import Trace

ID_ATTRIBUTES = (
    "gen_ai.conversation.id",
    "session.id",
    "traceloop.association.properties.session_id",
    "traceloop.association.properties.thread_id",
)

_LABELS = dict.fromkeys(("pass", "passed", "success", "correct", "true"), True) | dict.fromkeys(
    ("fail", "failed", "failure", "incorrect", "false"), False
)


def conversation_of(span: Span, id_attributes: Sequence[str] = ID_ATTRIBUTES) -> str | None:
    """What this span says. Often only one span of an OTel trace says it, and that holds for them all."""
    return span.first(id_attributes)


def episodes(spans: Iterable[Span], id_attributes: Sequence[str] = ID_ATTRIBUTES) -> list[Trace]:
    """Each is named for its conversation, or else for its OTel trace."""
    raise NotImplementedError


def outcomes(
    records: Iterable[Span], id_attributes: Sequence[str] = ID_ATTRIBUTES, spans: Iterable[Span] = ()
) -> list[tuple[str, bool]]:
    """Episode ids and successes. A record that names only an OTel trace needs that trace's `spans`."""
    named = {span.trace_id: name for span in spans if (name := conversation_of(span, id_attributes))}
    return [
        (conversation_of(record, id_attributes) or named.get(record.trace_id, record.trace_id), success)
        for record in records
        if record.name == EVALUATION
        and (success := _LABELS.get(str(record.attributes.get("gen_ai.evaluation.score.label")))) is not None
    ]
