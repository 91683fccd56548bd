from io import BytesIO

import fastavro
import pytest
from fastavro.schema import fingerprint, to_parsing_canonical_form
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import inspect

from trodden import wire
from trodden.avro import form_of
from trodden.catalogue import Catalogue, Tool
from trodden.errors import TroddenError
from trodden.events import EVENTS, Observed, Proposed, TraceRecorded
from trodden.evidence import Case, Observation
from trodden.graph.model import Edge, Graph, Node
from trodden.policy import LAB, Policy
from trodden.procedures.expressions import Const, Get, Ref
from trodden.procedures.model import AfterResult, Invoke, Permit, Procedure
from trodden.trace import Call, Trace, Transcript
from trodden_schemas import released

PROCEDURE = Procedure(
    agent="desk",
    triggers=(AfterResult("find"),),
    inputs={"result": "object"},
    steps=(Invoke("s", "get", {"z": Get(Ref("result"), ("id",)), "a": Const({"y": 5.0, "x": [1, None]})}),),
    tools={"get": Permit("read", "signature")},
)
GRAPH = Graph({"get": Node(cues={"spoke": 0.5})}, (Edge("get", "get", condition=("failed",)),))
DOCUMENTS = {
    Procedure: PROCEDURE,
    Graph: GRAPH,
    Policy: LAB,
    Catalogue: Catalogue({"get": Tool("get", "read")}),
}
TRACE = Trace("t", Transcript(calls=[Call("a", "get", {"n": 2**70}, text="é")], turns=1), success=False)
RECORDED = TraceRecorded(id="e", agent="desk", at=1.5, case=Case(TRACE))

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=20)


def instances(kind):
    """Follows the types, so a field that is added to an event is tested at once."""
    match kind:
        case inspect.StructType(cls=cls) if cls in DOCUMENTS:
            return st.just(DOCUMENTS[cls])
        case inspect.StructType(cls=cls, fields=fields):
            values = st.fixed_dictionaries({field.name: instances(field.type) for field in fields})
            return values.map(lambda given: cls(**given))
        case inspect.ListType(item_type=item):
            return st.lists(instances(item), max_size=2)
        case inspect.VarTupleType(item_type=item):
            return st.lists(instances(item), max_size=2).map(tuple)
        case inspect.DictType(value_type=value):
            return st.dictionaries(st.text(max_size=3), instances(value), max_size=2)
        case inspect.UnionType(types=types):
            return st.one_of(*map(instances, types))
        case inspect.LiteralType(values=values):
            return st.sampled_from(values)
    return {
        inspect.AnyType: st.sampled_from([0, False, None, "", [1.5], {"a": {}}]),
        inspect.NoneType: st.none(),
        inspect.BoolType: st.booleans(),
        inspect.IntType: st.integers(-(2**63), 2**63 - 1),
        inspect.FloatType: st.floats(allow_nan=False),
        inspect.StrType: st.text(max_size=5),
    }[type(kind)]


def header_of(schema):
    return b"\xc3\x01" + bytes.fromhex(fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO"))


@pytest.mark.parametrize("kind", EVENTS)
@seeded
@given(data=st.data())
def test_every_event_comes_back_as_it_was_sent(kind, data):
    event = data.draw(instances(inspect.type_info(kind)))
    assert wire.decode(wire.encode(event)) == event


@pytest.mark.parametrize("kind", EVENTS)
def test_the_schema_files_agree_with_the_event_types(kind):
    assert form_of(kind).schema in list(released()), "run `make schemas`"


def test_a_procedure_keeps_its_id_and_family():
    event = Proposed(id="e", agent="desk", at=0.0, procedure=PROCEDURE, built_from=())
    decoded = wire.decode(wire.encode(event)).procedure
    assert (decoded.id, decoded.family) == (PROCEDURE.id, PROCEDURE.family)


def test_any_avro_reader_can_read_a_trace_with_the_schema_file_alone():
    data = wire.encode(RECORDED)
    schema = next(schema for schema in released() if data.startswith(header_of(schema)))
    record = fastavro.schemaless_reader(BytesIO(data[10:]), schema)
    assert record["case"]["trace"]["transcript"]["calls"][0]["name"] == "get"


def test_an_event_written_with_an_earlier_schema_is_read(monkeypatch):
    earlier = form_of(Observed).schema
    fields = {field["name"]: field for field in earlier["fields"]}
    observation = fields["observations"]["type"]["items"]
    observation["fields"] = [field for field in observation["fields"] if "default" not in field]
    earlier["fields"] = [field for field in earlier["fields"] if "default" not in field]
    earlier["fields"].append({"name": "since_removed", "type": "long"})
    common = {"id": "e", "agent": "desk", "at": 0.0, "family": "f", "version": "v"}
    seen = {"task": "a", "trace": "b", "verdict": "right"}
    body = BytesIO()
    fastavro.schemaless_writer(body, earlier, {**common, "observations": [seen], "since_removed": 1})
    data = header_of(earlier) + body.getvalue()

    with pytest.raises(TroddenError, match="unknown schema"):
        wire.decode(data)
    monkeypatch.setattr(wire, "released", lambda: [earlier])
    monkeypatch.setattr(wire, "_earlier", wire._earlier.__wrapped__)
    assert wire.decode(data) == Observed(**common, observations=(Observation(**seen),))


def test_bytes_that_are_cut_short_or_run_on_are_refused():
    data = wire.encode(RECORDED)
    for damaged in [b'{"id": "json"}', data + b"\x00", *(data[:length] for length in range(len(data)))]:
        with pytest.raises(TroddenError):
            wire.decode(damaged)
