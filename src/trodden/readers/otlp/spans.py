"""OTLP export requests, as protobuf or JSON, decoded into flat spans."""

import re
from base64 import b64encode
from collections.abc import Iterable
from math import inf
from typing import Any

from msgspec import Struct

from trodden.errors import TroddenError
from trodden.readers.decoding import parse_bounded, sound
from trodden.values import Json

LARGEST_BATCH = 256 * 2**20
"""Bytes, after decompression."""
DEEPEST_ATTRIBUTE = 30
"""Levels of nesting. Protobuf refuses a little more than this, at three messages a level."""
EVALUATION = "gen_ai.evaluation.result"

_PREFIXES = ("gen_ai.", "openinference.", "traceloop.", "llm.")
_ID_KEYS = frozenset({"traceId", "spanId", "parentSpanId", "trace_id", "span_id", "parent_span_id"})
_HEX_ID = re.compile(r"(?:[0-9a-fA-F]{16}){1,2}")


class Span(Struct, frozen=True):
    """A span, or a log record: that has its event's name, and the ids of the span that it is about."""

    trace_id: str
    span_id: str
    parent_id: str = ""
    name: str = ""
    start: int = 0
    """Nanoseconds since 1970."""
    end: int = 0
    failed: bool = False
    attributes: dict[str, Json] = {}
    """Its own, over those of its resource."""
    dropped: int = 0
    """How many attributes the sender left out, for having too many."""
    logged: bool = False
    """It is a log record."""

    def first(self, keys: Iterable[str]) -> str | None:
        """The first of these attributes that holds a name."""
        values = (self.attributes.get(key) for key in keys)
        return next((str(value) for value in values if isinstance(value, str | int) and value != ""), None)


def decode_traces(body: bytes, as_json: bool, most_repeated: float = inf) -> list[Span]:
    from opentelemetry.proto.trace.v1.trace_pb2 import Status, TracesData

    spans = []
    for group in _message(TracesData(), body, as_json).resource_spans:
        most_repeated = _left(most_repeated, group, sum(len(scope.spans) for scope in group.scope_spans))
        resource = _attributes(group.resource.attributes)
        spans += [
            Span(
                _hex(span.trace_id, 16, "traceId"),
                _hex(span.span_id, 8, "spanId"),
                span.parent_span_id.hex(),
                span.name,
                span.start_time_unix_nano,
                span.end_time_unix_nano,
                span.status.code == Status.STATUS_CODE_ERROR,
                resource | _attributes(span.attributes),
                span.dropped_attributes_count,
            )
            for scope in group.scope_spans
            for span in scope.spans
        ]
    return spans


def decode_logs(body: bytes, as_json: bool, most_repeated: float = inf) -> list[Span]:
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData

    records = []
    for group in _message(LogsData(), body, as_json).resource_logs:
        most_repeated = _left(most_repeated, group, sum(len(scope.log_records) for scope in group.scope_logs))
        resource = _attributes(group.resource.attributes)
        for record in (record for scope in group.scope_logs for record in scope.log_records):
            attributes = resource | _attributes(record.attributes)
            name = record.event_name or str(attributes.get("event.name", ""))
            at = record.time_unix_nano or record.observed_time_unix_nano
            ids = record.trace_id.hex(), record.span_id.hex()
            records.append(Span(*ids, name=name, start=at, end=at, attributes=attributes, logged=True))
    return records


def is_relevant(span: Span) -> bool:
    """Whether it follows one of the conventions for models and agents."""
    return span.name == EVALUATION or any(key.startswith(_PREFIXES) for key in span.attributes)


def _left(allowance: float, group: Any, count: int) -> float:
    """Each span gets a copy of its resource's attributes, so a small batch can stand for very many bytes."""
    if (allowance := allowance - int(group.resource.ByteSize()) * count) < 0:
        raise TroddenError("the resource is too large to repeat for so many spans; export smaller batches")
    return allowance


def _message(message: Any, body: bytes, as_json: bool) -> Any:
    """Files hold `TracesData` or `LogsData`, which are encoded exactly as the export requests are."""
    from google.protobuf import json_format
    from google.protobuf.message import DecodeError

    if len(body) > LARGEST_BATCH:
        raise TroddenError(f"the batch is over {LARGEST_BATCH // 2**20} MiB; export smaller batches")
    try:
        if not as_json:
            message.ParseFromString(body)
            return message
        document = parse_bounded(body.decode("utf-8-sig"))
        if not isinstance(document, dict):
            raise TroddenError("not valid OTLP: a batch is an object with `resourceSpans` or `resourceLogs`")
        return json_format.ParseDict(_with_base64_ids(sound(document)), message, ignore_unknown_fields=True)
    except (DecodeError, json_format.ParseError, UnicodeError) as error:
        # The parser's own words may quote the trace, and errors are logged.
        place = "".join(re.findall(r"Failed to parse (\w+) field", str(error))[-1:])
        cause = f"`{place}` is malformed" if place else "it is cut off, damaged or nested too deeply"
        raise TroddenError(f"not valid OTLP {'JSON' if as_json else 'protobuf'}: {cause}") from None


def _with_base64_ids(value: Json) -> Json:
    """OTLP writes ids in hex where protobuf's own JSON has base64. Their lengths tell them apart."""
    if isinstance(value, list):
        for inner in value:
            _with_base64_ids(inner)
    elif isinstance(value, dict):
        for key, inner in value.items():
            if key in _ID_KEYS and isinstance(inner, str) and _HEX_ID.fullmatch(inner):
                value[key] = b64encode(bytes.fromhex(inner)).decode()
            elif key != "attributes":
                _with_base64_ids(inner)
    return value


def _hex(given: bytes, length: int, field: str) -> str:
    if len(given) != length:
        raise TroddenError(f"not valid OTLP: a span's `{field}` must be {length} bytes, not {len(given)}")
    return given.hex()


def _attributes(pairs: Iterable[Any], depth: int = 0) -> dict[str, Json]:
    return {pair.key: _value(pair.value, depth) for pair in pairs}


def _value(value: Any, depth: int) -> Json:
    if depth > DEEPEST_ATTRIBUTE:
        raise TroddenError(f"an attribute is nested more than {DEEPEST_ATTRIBUTE} levels deep")
    match kind := value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [_value(inner, depth + 1) for inner in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values, depth + 1)
        case "bytes_value":
            return b64encode(value.bytes_value).decode()
    return sound(getattr(value, kind))
