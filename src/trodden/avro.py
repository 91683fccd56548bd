"""The Avro form of each event, derived from its type."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import msgspec
from msgspec import inspect

from trodden.catalogue import Catalogue
from trodden.events import Event
from trodden.graph.model import Graph
from trodden.policy import Policy
from trodden.procedures.model import Procedure
from trodden.values import Json, canonical

NAMESPACE = "trodden"

_DOCUMENTS = (Procedure, Catalogue, Policy, Graph)
"""These travel as canonical JSON, which is what their digests are taken of."""
_PRIMITIVES: dict[type[inspect.Type], str] = {
    inspect.NoneType: "null",
    inspect.BoolType: "boolean",
    inspect.IntType: "long",
    inspect.FloatType: "double",
    inspect.StrType: "string",
    inspect.BytesType: "bytes",
}

Conversion: TypeAlias = Callable[[Any], Any]


def _same(value: Any) -> Any:
    return value


class Form(NamedTuple):
    """A type's Avro schema, and how its values become Avro data and come back."""

    schema: Json
    pack: Conversion = _same
    unpack: Conversion = _same


def form_of(event: type[Event]) -> Form:
    return _form(inspect.type_info(event), f"{NAMESPACE}.{event.__name__}", set())


def _form(kind: inspect.Type, place: str, defined: set[str]) -> Form:
    """`place` names an enum, which has no name of its own. Avro defines a name once and then refers to it."""
    match kind:
        case inspect.AnyType() | inspect.DictType(value_type=inspect.AnyType()):
            return _json(Any)
        case inspect.StructType(cls=cls) if cls in _DOCUMENTS:
            return _json(cls)
        case inspect.StructType():
            return _record(kind, defined)
        case inspect.LiteralType(values=symbols):
            return Form({"type": "enum", "name": place, "symbols": list(symbols)})
        case inspect.ListType(item_type=item):
            return _array(list, _form(item, place, defined))
        case inspect.VarTupleType(item_type=item):
            return _array(tuple, _form(item, place, defined))
        case inspect.DictType(key_type=inspect.StrType(), value_type=value):
            return _map(_form(value, place, defined))
        case inspect.UnionType(types=(inner, inspect.NoneType())):
            return _optional(_form(inner, place, defined))
    if type(kind) not in _PRIMITIVES:
        raise TypeError(f"{place}: {kind} has no Avro form")
    return Form(_PRIMITIVES[type(kind)])


def _json(kind: Any) -> Form:
    # Users' data keeps its order, which a sandbox may list its records in.
    encode = msgspec.json.encode if kind is Any else canonical
    return Form("string", lambda value: encode(value).decode(), msgspec.json.Decoder(kind).decode)


def _array(container: Conversion, item: Form) -> Form:
    return Form(
        {"type": "array", "items": item.schema},
        lambda values: list(map(item.pack, values)),
        lambda values: container(map(item.unpack, values)),
    )


def _map(value: Form) -> Form:
    def each(convert: Conversion) -> Conversion:
        return lambda values: {key: convert(values[key]) for key in sorted(values)}

    return Form({"type": "map", "values": value.schema}, each(value.pack), each(value.unpack))


def _optional(inner: Form) -> Form:
    def unless_null(convert: Conversion) -> Conversion:
        return _same if convert is _same else lambda value: None if value is None else convert(value)

    return Form(["null", inner.schema], unless_null(inner.pack), unless_null(inner.unpack))


def _record(kind: inspect.StructType, defined: set[str]) -> Form:
    cls = kind.cls
    name = f"{NAMESPACE}.{cls.__name__}"
    forms = {field.name: _form(field.type, f"{name}_{field.name}", defined) for field in kind.fields}
    packers = [(field, form.pack) for field, form in forms.items() if form.pack is not _same]
    unpackers = [(field, form.unpack) for field, form in forms.items() if form.unpack is not _same]

    def pack(value: Any) -> Json:
        record = msgspec.structs.asdict(value)
        for field, convert in packers:
            record[field] = convert(record[field])
        return record

    def unpack(record: Json) -> Any:
        for field, convert in unpackers:
            record[field] = convert(record[field])
        return cls(**record)

    if name in defined:
        return Form(name, pack, unpack)
    defined.add(name)
    fields = [_field(field, forms[field.name]) for field in kind.fields]
    return Form({"type": "record", "name": name, "fields": fields}, pack, unpack)


def _field(field: inspect.Field, form: Form) -> Json:
    """The default is what lets new code read an event that was written before the field existed."""
    schema = {"name": field.name, "type": form.schema}
    if field.required:
        return schema
    default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
    return {**schema, "default": form.pack(default)}
