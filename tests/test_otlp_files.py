import gzip
import json
from base64 import b64decode
from random import Random

import pytest
from msgspec.structs import replace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

from telemetry import CONVENTIONS, Telemetry, as_json
from trodden.errors import TroddenError
from trodden.readers.files import read_traces
from trodden.readers.otlp.episodes import episodes
from trodden.readers.otlp.spans import decode_traces
from trodden.store import Store
from trodden_cli.main import main
from trodden_services.historian.history import open_history


def visit(convention="genai"):
    told, history = Telemetry(convention), []
    for title in ("Emma", "Kim"):
        with told.span(None, {"session.id": "visit", "ticket": "T-1"}) as root:
            told.look_up(root, history, title, {"shelf": 4})
    told.judge(root, "pass")
    return told


def with_hex_ids(request):
    def mended(fields):
        return {key: b64decode(value).hex() if key.endswith("Id") else value for key, value in fields.items()}

    return json.dumps(json.loads(as_json(request), object_hook=mended))


def framed(request):
    return request.ByteSize().to_bytes(4) + request.SerializeToString()


WRITERS = {
    "pb": lambda requests: b"".join(request.SerializeToString() for request in requests),
    "binpb.gz": lambda requests: gzip.compress(b"".join(map(framed, requests))),
    "jsonl": lambda requests: "\n".join(map(with_hex_ids, requests)).encode(),
    "json": lambda requests: "\n".join(
        json.dumps(json.loads(as_json(r)), indent=1) for r in requests
    ).encode(),
}


@pytest.mark.parametrize("seed", range(24))
def test_spans_and_logs_may_be_spread_over_files_of_any_encoding(tmp_path, seed):
    random = Random(seed)
    told = visit(random.choice(CONVENTIONS))
    spans = told.finished() + random.sample(told.finished(), 3)
    random.shuffle(spans)
    files = [[encode_spans(spans[n::6]), encode_spans(spans[n + 3 :: 6])] for n in range(3)] + [[told.logs()]]
    random.shuffle(files)
    for number, requests in enumerate(files):
        suffix = random.choice([*WRITERS])
        (tmp_path / f"{number}.{suffix}").write_bytes(WRITERS[suffix](requests))
    [trace] = read_traces([tmp_path], lambda problem: pytest.fail(str(problem)))
    assert [replace(trace, extra={})] == episodes(told.decoded())
    assert (trace.success, len(trace.transcript.calls)) == (True, 2)


def test_inspect_joins_by_the_attribute_that_it_is_given(tmp_path, capsys):
    (file := tmp_path / "spans").write_bytes(encode_spans(visit().finished()).SerializeToString())
    assert main(["inspect", str(file), "--json", "--conversation-id", "ticket"]) == 0
    shown = json.loads(capsys.readouterr().out)
    assert (shown["id"], shown["format"], len(shown["calls"])) == ("T-1", "otlp", 2)


def test_logs_that_come_alone_find_their_episode_in_the_store(tmp_path):
    told, store = visit(), tmp_path / "store"
    for request in (encode_spans(told.finished()), told.logs()):
        (tmp_path / "batch.pb").write_bytes(request.SerializeToString())
        assert not main(["learn", str(tmp_path / "batch.pb"), "--store", str(store)])
    with open_history(Store(store).history_file) as history:
        kept = {(trace.agent, trace.id, trace.success) for trace in history.traces()}
    assert kept == {("library", "visit", None), ("library", "visit", True)}


def test_a_file_that_is_cut_off_is_reported(tmp_path):
    (tmp_path / "spans.pb").write_bytes(encode_spans(visit().finished()).SerializeToString()[:-9])
    problems = []
    assert list(read_traces([tmp_path], problems.append)) == []
    assert "spans.pb:1: not valid OTLP protobuf: it is cut off" in str(problems[0])


def batch(**span):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).encode()


def nested(levels):
    return {"arrayValue": {"values": [nested(levels - 1)]}} if levels else {"boolValue": True}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"[]", "resourceSpans"),
        (b"\xff", "not valid OTLP JSON"),
        (b"[" * 100_000, "nested"),
        (batch(), "`traceId` must be 16 bytes"),
        (batch(startTimeUnixNano="private words"), "`startTimeUnixNano` is malformed$"),
        (batch(attributes=[{"key": "deep", "value": nested(40)}]), "nested"),
    ],
    ids=lambda given: str(given)[:20],
)
def test_a_bad_batch_is_refused_with_its_cause(body, cause):
    with pytest.raises(TroddenError, match=cause):
        decode_traces(body, as_json=True)


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_damage_is_refused_or_read_and_never_crashes(convention):
    random, request, read = Random(0), encode_spans(visit(convention).finished()), 0
    for is_json in (False, True) * 100:
        body = bytearray(as_json(request).encode() if is_json else request.SerializeToString())
        for _ in range(3):
            body[random.randrange(len(body))] = random.choice(b'0a"[]{}:,.')
        try:
            spans = decode_traces(bytes(body), is_json)
        except TroddenError:
            continue
        read += bool(episodes(spans))
    assert 0 < read < 200
