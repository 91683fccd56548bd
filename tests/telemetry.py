"""A scripted agent that records itself with the OpenTelemetry SDK, in any of the conventions."""

import json
from contextlib import contextmanager
from itertools import count

from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode, set_span_in_context

from trodden.readers.otlp.spans import decode_logs, decode_traces

CONVENTIONS = ("genai", "openinference", "openllmetry")
TOOL = {"name": "find_book", "parameters": {"type": "object", "properties": {"title": {"type": "string"}}}}
ORDERS = "You work at a library."


class Telemetry:
    def __init__(self, convention="genai", **limits):
        self.convention = convention
        self._clock = count(1_700_000_000 * 10**9, 10**6)
        self._spans, self._records = InMemorySpanExporter(), InMemoryLogRecordExporter()
        resource = Resource({"service.name": "library"})
        traces = TracerProvider(resource=resource, span_limits=SpanLimits(**limits), shutdown_on_exit=False)
        traces.add_span_processor(SimpleSpanProcessor(self._spans))
        logs = LoggerProvider(resource=resource, shutdown_on_exit=False)
        logs.add_log_record_processor(SimpleLogRecordProcessor(self._records))
        self._tracer, self._logger = traces.get_tracer("library"), logs.get_logger("judge")

    @contextmanager
    def span(self, parent, attributes, failed=False):
        context = set_span_in_context(parent) if parent else None
        span = self._tracer.start_span("work", context, attributes=attributes, start_time=next(self._clock))
        if failed:
            span.set_status(StatusCode.ERROR)
        yield span
        span.end(next(self._clock))

    def emit(self, parent, attributes, failed=False):
        with self.span(parent, attributes, failed) as span:
            return span

    def model(self, parent, history, text="", calls=(), tools=(TOOL,), orders=ORDERS):
        """Records a request, and adds the answer to the history. A call is its id, name and arguments."""
        answer = {"role": "assistant", "text": text, "calls": calls}
        given = [{"role": "system", "text": orders}, *history]
        history.append(answer)
        return self.emit(parent, _WRITERS[self.convention](given, answer, tools))

    @contextmanager
    def running(self, parent, history, call, result, failed=False):
        call_id, name, arguments = call
        keys = _TOOL_KEYS[self.convention]
        text = result if isinstance(result, str) else json.dumps(result)
        values = (keys["kind"][1], name, json.dumps(arguments), text)
        attributes = dict(zip((keys["kind"][0], *keys["fields"]), values, strict=True))
        with self.span(parent, attributes, failed) as span:
            yield span
        history.append({"role": "tool", "id": call_id, "text": text})

    def tool(self, *given, **options):
        with self.running(*given, **options) as span:
            return span

    def look_up(self, parent, history, title, result, call_id="c"):
        history.append({"role": "user", "text": f"Find {title}"})
        call = (call_id, "find_book", {"title": title})
        self.model(parent, history, calls=[call])
        self.tool(parent, history, call, result)
        self.model(parent, history, f"Found {title}")

    def log(self, about, event, attributes):
        context = set_span_in_context(about) if about else None
        self._logger.emit(
            timestamp=next(self._clock), context=context, event_name=event, attributes=attributes
        )

    def judge(self, about, label=None, name="task_success", **more):
        score = {"gen_ai.evaluation.score.label": label} if label else {}
        self.log(about, "gen_ai.evaluation.result", {"gen_ai.evaluation.name": name, **score, **more})

    def finished(self):
        return list(self._spans.get_finished_spans())

    def logs(self):
        return encode_logs(self._records.get_finished_logs())

    def decoded(self):
        spans = decode_traces(encode_spans(self.finished()).SerializeToString(), as_json=False)
        return spans + decode_logs(self.logs().SerializeToString(), as_json=False)


def as_json(request):
    """With base64 ids, as protobuf writes them."""
    return json.dumps(MessageToDict(request, use_integers_for_enums=True))


def _genai(given, answer, tools):
    def written(message):
        if message["role"] == "tool":
            parts = [{"type": "tool_call_response", "id": message["id"], "response": message["text"]}]
        else:
            parts = [{"type": "text", "content": message["text"]}] if message["text"] else []
        for call_id, name, arguments in message.get("calls", ()):
            parts.append({"type": "tool_call", "id": call_id, "name": name, "arguments": arguments})
        return {"role": message["role"], "parts": parts}

    return {
        "gen_ai.input.messages": json.dumps([*map(written, given)]),
        "gen_ai.output.messages": json.dumps([written(answer)]),
        "gen_ai.tool.definitions": json.dumps(tools),
        "gen_ai.request.model": "scripted",
        "gen_ai.operation.name": "chat",
    }


def _flat(messages, prefix, call_keys):
    flat = {}
    for number, message in enumerate(messages):
        fields = {"role": message["role"], "content": message["text"], "tool_call_id": message.get("id")}
        for place, (call_id, name, arguments) in enumerate(message.get("calls", ())):
            values = (call_id, name, json.dumps(arguments))
            fields |= {f"tool_calls.{place}.{k}": value for k, value in zip(call_keys, values, strict=True)}
        flat |= {prefix.format(number) + key: value for key, value in fields.items() if value}
    return flat


def _openinference(given, answer, tools):
    keys = ("tool_call.id", "tool_call.function.name", "tool_call.function.arguments")
    return {
        "input.value": json.dumps(given),
        **_flat(given, "llm.input_messages.{}.message.", keys),
        **_flat([answer], "llm.output_messages.{}.message.", keys),
        **{f"llm.tools.{number}.tool.json_schema": json.dumps(tool) for number, tool in enumerate(tools)},
        "llm.model_name": "scripted",
        "openinference.span.kind": "LLM",
    }


def _openllmetry(given, answer, tools):
    keys = ("id", "name", "arguments")
    return {
        **_flat(given, "gen_ai.prompt.{}.", keys),
        **_flat([answer], "gen_ai.completion.{}.", keys),
        **{f"llm.request.functions.{n}.name": tool["name"] for n, tool in enumerate(tools)},
        **{f"llm.request.functions.{n}.parameters": json.dumps(t["parameters"]) for n, t in enumerate(tools)},
        "gen_ai.request.model": "scripted",
        "llm.request.type": "chat",
    }


_WRITERS = {"genai": _genai, "openinference": _openinference, "openllmetry": _openllmetry}
_TOOL_KEYS = {
    "genai": {
        "kind": ("gen_ai.operation.name", "execute_tool"),
        "fields": ("gen_ai.tool.name", "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"),
    },
    "openinference": {
        "kind": ("openinference.span.kind", "TOOL"),
        "fields": ("tool.name", "input.value", "output.value"),
    },
    "openllmetry": {
        "kind": ("traceloop.span.kind", "tool"),
        "fields": ("traceloop.entity.name", "traceloop.entity.input", "traceloop.entity.output"),
    },
}
