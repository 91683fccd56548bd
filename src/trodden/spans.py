"""An OpenTelemetry span for each issued call, through whatever provider the application has set up."""

import sys

from trodden.issuing import issue_of
from trodden.recall import ToolCall


def emit_spans(calls: list[ToolCall], agent: str, reads: tuple[str, ...], conversation: str | None) -> None:
    # An application that has not imported the API has no provider, and should not pay for the import.
    if "opentelemetry.trace" not in sys.modules:
        return
    from opentelemetry.trace import get_tracer

    tracer = get_tracer("trodden")
    for call in calls:
        # With GenAI attributes, whatever reads these spans would count the agent's call twice.
        attributes: dict[str, str | bool] = {
            "trodden.agent": agent,
            "trodden.call.id": call.id,
            "trodden.call.tool": call.name,
            "trodden.call.writes": call.name not in reads,
        }
        if issue := issue_of(call.id):
            attributes["trodden.version"] = issue.version
        if conversation is not None:
            attributes["trodden.conversation"] = str(conversation)
        tracer.start_span(f"trodden.issue {call.name}", attributes=attributes).end()
