"""The OTLP batches among some files, held until all are read, since any file may add to any episode."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from trodden.errors import TroddenError
from trodden.readers.opening import opened_bytes
from trodden.readers.otlp.conventions import SUBJECT
from trodden.readers.otlp.episodes import ID_ATTRIBUTES, Episode, assemble
from trodden.readers.otlp.evaluations import OTEL_TRACES
from trodden.readers.otlp.spans import LARGEST_BATCH, Span, decode_logs, decode_traces, is_relevant
from trodden.values import Json

_TRACES = frozenset({"resourceSpans", "resource_spans"})
_LOGS = frozenset({"resourceLogs", "resource_logs"})
_METRICS = frozenset({"resourceMetrics", "resource_metrics"})
_PROTOBUF = re.compile(
    rb"(\0...)?\n[\x80-\xff]{0,4}[\0-\x7f](\n[\x80-\xff]{0,4}[\0-\x7f])?[\n\x12]", re.DOTALL
)
_NOT_TEXT = re.compile(rb"[\0-\x08\x0e-\x1f]")


def is_batch(record: Json) -> bool:
    return isinstance(record, dict) and not (_TRACES | _LOGS | _METRICS).isdisjoint(record)


def is_protobuf(file: Path) -> bool:
    """A batch opens with the byte of a line feed, as a text may, but holds bytes that no text does."""
    # To look into a pipe would use it up.
    if file.is_file():
        with suppress(TroddenError), opened_bytes(file) as stream:
            opening = stream.read(1024)
            return bool(_PROTOBUF.match(opening) and _NOT_TEXT.search(opening))
    return False


class Batches:
    def __init__(self, id_attributes: Sequence[str] = ID_ATTRIBUTES) -> None:
        self._id_attributes = id_attributes
        self._spans: list[Span] = []
        self.unmatched: dict[str, bool] = {}
        """After `episodes`, the outcomes of episodes that were not among the files."""

    def take_json(self, record: dict[str, Json]) -> None:
        if not _TRACES.isdisjoint(record):
            self._keep(decode_traces(json.dumps(record).encode(), as_json=True))
        if not _LOGS.isdisjoint(record):
            self._keep(decode_logs(json.dumps(record).encode(), as_json=True))

    def take_protobuf(self, file: Path) -> None:
        with opened_bytes(file) as stream:
            content = stream.read(LARGEST_BATCH + 1)
        if len(content) > LARGEST_BATCH:
            raise TroddenError(f"the file is over {LARGEST_BATCH // 2**20} MiB; export to smaller files")
        for body in _framed(content) if content.startswith(b"\0") else [content]:
            self._keep(_spans_or_records(body))

    def episodes(self) -> list[Episode]:
        found, outcomes = assemble(self._spans, self._id_attributes)
        for episode in found:
            traces = [*dict.fromkeys(span.trace_id for span in episode.spans)]
            episode.trace = replace(episode.trace, extra={OTEL_TRACES: traces})
        here = {episode.trace.id for episode in found}
        self.unmatched |= {name: success for name, success in outcomes.items() if name not in here}
        return found

    def _keep(self, spans: list[Span]) -> None:
        """Other spans are kept only as links of the tree, which may name the conversation or the user."""
        labels = (*self._id_attributes, *SUBJECT)
        for span in spans:
            if is_relevant(span):
                self._spans.append(span)
            elif not span.logged:
                kept = {key: span.attributes[key] for key in labels if key in span.attributes}
                self._spans.append(replace(span, attributes=kept))


def _framed(content: bytes) -> Iterator[bytes]:
    """The collector's file exporter puts each batch's length before it."""
    place = 0
    while place < len(content):
        start = place + 4
        place = start + int.from_bytes(content[place:start])
        if place > len(content):
            raise TroddenError("not valid OTLP protobuf: the last batch is cut off")
        yield content[start:place]


def _spans_or_records(body: bytes) -> list[Span]:
    """Protobuf does not say which it holds, but a log record read as a span has no ids."""
    try:
        return decode_traces(body, as_json=False)
    except TroddenError as error:
        records = decode_logs(body, as_json=False)
        if not any(record.start or record.name for record in records):
            raise error from None
        return records
