"""A real pydantic-ai agent over a scripted model, with the stock OpenTelemetry SDK."""

import json
from http.client import HTTPConnection

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart, UserPromptPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.instrumented import InstrumentationSettings

from trodden_cli.demo.agent import calling, take_turn
from trodden_cli.demo.visitors import Visitors
from trodden_cli.demo.world import Library

PROTOBUF = "application/x-protobuf"


def _scripted(messages, info):
    """The demo's script, which answers the user's latest message."""
    chat = []
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, UserPromptPart):
            chat = [{"role": "user", "content": part.content}]
        elif isinstance(part, ToolCallPart):
            chat.append(calling([(part.tool_call_id, part.tool_name, part.args_as_dict())]))
        elif isinstance(part, ToolReturnPart):
            result = json.dumps(part.content)
            chat.append({"role": "tool", "tool_call_id": part.tool_call_id, "content": result})
    turn = take_turn(chat)
    calls = [each["function"] for each in turn.get("tool_calls", ())]
    parts = [ToolCallPart(call["name"], call["arguments"]) for call in calls]
    return ModelResponse(parts or [TextPart(turn["content"])])


def librarian(processor):
    provider, library = TracerProvider(shutdown_on_exit=False), Library()
    provider.add_span_processor(processor)
    agent = Agent(FunctionModel(_scripted), name="librarian")
    agent.instrument = InstrumentationSettings(tracer_provider=provider)

    @agent.tool_plain
    def find_member(email: str):
        return library.call("find_member", {"email": email})

    @agent.tool_plain
    def list_loans(member_id: str):
        return library.call("list_loans", {"member_id": member_id})

    @agent.tool_plain
    def get_loan(loan_id: str):
        return library.call("get_loan", {"loan_id": loan_id})

    return agent


def conversations(count):
    """The spans of `chat-0` and so on. Each has two runs of the agent, and so two OTel traces."""
    exporter, visitors = InMemorySpanExporter(), Visitors(Library())
    agent = librarian(SimpleSpanProcessor(exporter))
    for number in range(count):
        first = agent.run_sync("Hello.", conversation_id=f"chat-{number}")
        agent.run_sync(
            visitors.enquiry().text, conversation_id=f"chat-{number}", message_history=first.all_messages()
        )
    return list(exporter.get_finished_spans())


def encoded(spans):
    return encode_spans(spans).SerializeToString()


def evaluation(label, conversation=None, trace=None, at=1):
    attributes = {"gen_ai.evaluation.name": "task_success", "gen_ai.evaluation.score.label": label}
    attributes |= {"gen_ai.conversation.id": conversation} if conversation else {}
    record = {
        "eventName": "gen_ai.evaluation.result",
        "timeUnixNano": str(at),
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
        **({"traceId": trace} if trace else {}),
    }
    return json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}).encode()


def export(port, body, path="/v1/traces", kind=PROTOBUF, token=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()} | {"Content-Type": kind}
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request("POST", path, body, headers | ({"Authorization": f"Bearer {token}"} if token else {}))
    with connection.getresponse() as response:
        answer = response.status, response.read(), response.headers
    connection.close()
    return answer
