"""The gateway's /v1/traces and /v1/logs."""

import gzip
import json
import tracemalloc

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from exporting import PROTOBUF, conversations, encoded, evaluation, export
from gateways import LARGEST_EVENT, gateway
from trodden import wire
from trodden.api import LARGEST_BODY
from trodden_services.fleet.settings import Secret
from trodden_services.gateway import otlp_limits

JSON = "application/json"


def batch(*attributes):
    spans = [
        {
            "traceId": "ab" * 16,
            "spanId": f"{number:016x}",
            "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in each.items()],
        }
        for number, each in enumerate(attributes, 1)
    ]
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()


def stored(running):
    return [span for event in running.backend.events for span in event.spans]


def test_an_export_is_stored_and_answered_in_its_own_encoding():
    spans = conversations(1)
    with gateway() as running:
        status, body, headers = export(running.port, gzip.compress(encoded(spans)), Content_Encoding="gzip")
        assert (status, body, headers["Content-Type"]) == (200, b"", PROTOBUF)
        assert len(stored(running)) == len(spans)
        assert export(running.port, batch({"gen_ai.system": "x"}), kind=JSON)[:2] == (200, b"{}")
        assert not ExportTraceServiceResponse.FromString(export(running.port, b"")[1]).ListFields()


def test_a_span_that_is_too_large_is_a_partial_success():
    with gateway() as running:
        body = batch({"gen_ai.a": "small"}, {"gen_ai.a": "x " * LARGEST_EVENT}, {"gen_ai.a": "small"})
        status, answer, _ = export(running.port, body, kind=JSON)
        assert (status, json.loads(answer)["partialSuccess"]["rejectedSpans"]) == (200, "1")
        assert len(stored(running)) == 2


@pytest.mark.parametrize(
    ("body", "more", "status"),
    [
        (b"\x0a\xff\xff", {}, 400),
        (gzip.compress(b"\x00" * 99)[:-5], {"Content_Encoding": "gzip"}, 400),
        (b"", {"Content_Encoding": "br"}, 415),
        (b"\x00" * (LARGEST_BODY + 1), {}, 413),
    ],
    ids=["damaged", "cut gzip", "brotli", "large"],
)
def test_a_refusal_is_a_status_message_that_asks_for_no_retry(body, more, status):
    with gateway() as running:
        found, answer, headers = export(running.port, body, **more)
        assert (found, headers["Retry-After"], running.backend.events) == (status, None, [])
        assert Status.FromString(answer).message


def test_other_content_types_and_deep_nesting_are_refused():
    with gateway() as running:
        assert export(running.port, b"", kind="text/plain")[0] == 415
        status, answer, _ = export(running.port, b"[" * 100_000, kind=JSON)
        assert status == 400 and "nested" in json.loads(answer)["message"]


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (gzip.compress(b"\x00" * 2**24) * 64, PROTOBUF),
        (gzip.compress(b"\x0a\x00" * (LARGEST_BODY // 2)), PROTOBUF),
        (gzip.compress(b'{"resourceSpans":[' + b"{}," * 5_000_000 + b"{}]}"), JSON),
    ],
    ids=["a gibibyte", "millions of empty messages", "millions of empty objects"],
)
def test_a_gzip_bomb_is_refused_without_being_unpacked(body, kind, monkeypatch):
    # Counting to the real limit is slow while allocations are traced.
    monkeypatch.setattr(otlp_limits, "MOST_PARTS", 10_000)
    with gateway() as running:
        tracemalloc.start()
        status, _, _ = export(running.port, body, kind=kind, Content_Encoding="gzip")
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert status == 413
    assert peak < 4 * LARGEST_BODY


def test_an_export_of_too_many_spans_is_refused(monkeypatch):
    monkeypatch.setattr(otlp_limits, "MOST_SPANS", 2)
    with gateway() as running:
        assert [export(running.port, batch(*[{}] * count), kind=JSON)[0] for count in (2, 3)] == [200, 413]


def test_a_large_resource_is_not_copied_to_thousands_of_spans():
    document = json.loads(batch(*[{"gen_ai.a": "b"}] * 2000))
    attributes = [{"key": "padding", "value": {"stringValue": "x" * 2**20}}]
    document["resourceSpans"][0]["resource"] = {"attributes": attributes}
    with gateway() as running:
        status, answer, _ = export(running.port, json.dumps(document), kind=JSON)
    assert status == 400 and "resource is too large" in json.loads(answer)["message"]


def test_a_sender_is_told_to_retry_what_was_not_stored():
    with gateway(requests_per_second=1) as running:
        running.backend.trouble = "Kafka is away"
        answers = [export(running.port, batch({"gen_ai.a": "b"}), kind=JSON) for _ in range(10)]
    assert {(status, headers["Retry-After"]) for status, _, headers in answers} == {(503, "1"), (429, "1")}


def test_only_a_token_with_the_right_sends_outcomes_and_only_for_its_agent(tmp_path):
    with gateway(tokens_file=tmp_path / "tokens") as running:
        agent, grader = running.token("traces"), running.token("outcomes", holder="grader")
        passed, spans = evaluation("pass", "chat-1"), batch({"gen_ai.a": "b"})
        assert export(running.port, spans, kind=JSON)[0] == 401
        assert export(running.port, spans, kind=JSON, token=grader)[0] == 403
        assert export(running.port, spans, "/v1/traces?agent=other", JSON, agent)[0] == 403
        _, answer, _ = export(running.port, passed, "/v1/logs", JSON, agent)
        assert "`outcomes` right" in json.loads(answer)["partialSuccess"]["errorMessage"]
        assert running.backend.events == []

        disguised = json.loads(batch({"gen_ai.evaluation.name": "task_success"}))
        disguised["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["name"] = "gen_ai.evaluation.result"
        export(running.port, json.dumps(disguised), kind=JSON, token=agent)
        export(running.port, passed, "/v1/logs", JSON, grader)
        assert [span.name for span in stored(running)] == ["", "gen_ai.evaluation.result"]
        assert {event.agent for event in running.backend.events} == {"desk"}


def test_replicas_redact_alike_and_keep_nothing_of_other_spans():
    body = batch(
        {"gen_ai.tool.call.arguments": json.dumps({"password": "plum-Tree-4471"})},
        {"db.statement": "select 12 Elm Street"},
    )
    seen = []
    for _ in range(2):
        with gateway(redaction_key=Secret("shared")) as running:
            export(running.port, body, kind=JSON)
            seen.append(stored(running))
            written = b"".join(map(wire.encode, running.backend.events))
            assert b"password" in written and b"plum-Tree" not in written and b"Elm" not in written
    assert seen[0] == seen[1]
