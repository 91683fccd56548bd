"""Events as bytes, in Avro's single-object encoding: a marker, the schema's fingerprint, the record."""

from functools import cache
from io import BytesIO
from typing import NamedTuple

from fastavro import parse_schema, schemaless_reader, schemaless_writer
from fastavro.schema import fingerprint, to_parsing_canonical_form

from trodden.avro import Form, form_of
from trodden.errors import TroddenError
from trodden.events import EVENTS, Event
from trodden.values import Json
from trodden_schemas import released

_MARKER = b"\xc3\x01"
_HEADER_LENGTH = 10


class _Codec(NamedTuple):
    header: bytes
    form: Form
    written: Json
    wanted: Json = None
    """Today's schema, where the event was written with an earlier one."""


def encode(event: Event) -> bytes:
    codec = _codec(type(event))
    buffer = BytesIO()
    buffer.write(codec.header)
    try:
        schemaless_writer(buffer, codec.written, codec.form.pack(event))
    except UnicodeEncodeError:
        raise TroddenError(f"a {type(event).__name__} event holds text that is not valid Unicode") from None
    return buffer.getvalue()


def decode(data: bytes) -> Event:
    buffer = BytesIO(data)
    header = buffer.read(_HEADER_LENGTH)
    if len(header) < _HEADER_LENGTH or not header.startswith(_MARKER):
        raise TroddenError("not an event: it does not start with an Avro single-object header")
    codec = _current().get(header) or _earlier().get(header)
    if codec is None:
        unknown = header.removeprefix(_MARKER).hex()
        raise TroddenError(f"an event has the unknown schema {unknown}; a newer Trodden may have written it")
    try:
        event: Event = codec.form.unpack(schemaless_reader(buffer, codec.written, codec.wanted))
    except Exception as error:  # On damaged bytes fastavro raises whatever its internals happen to.
        raise TroddenError(f"a {codec.written['name']} event is damaged: {error!r}") from error
    if buffer.read(1):
        raise TroddenError(f"a {codec.written['name']} event is damaged: more bytes follow its end")
    return event


def _header(schema: Json) -> bytes:
    return _MARKER + bytes.fromhex(fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO"))


@cache
def _codec(kind: type[Event]) -> _Codec:
    form = form_of(kind)
    return _Codec(_header(form.schema), form, parse_schema(form.schema))


@cache
def _current() -> dict[bytes, _Codec]:
    return {codec.header: codec for codec in map(_codec, EVENTS)}


@cache
def _earlier() -> dict[bytes, _Codec]:
    today = {codec.written["name"]: codec for codec in _current().values()}
    codecs = (
        _Codec(_header(schema), codec.form, parse_schema(schema), codec.written)
        for schema in released()
        if (codec := today.get(schema["name"]))
    )
    return {codec.header: codec for codec in codecs}
