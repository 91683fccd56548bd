"""Answers as OTLP/HTTP has them: in the request's own encoding, and a failure as a `google.rpc.Status`."""

from http import HTTPStatus

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from trodden_services.gateway.replies import RefusalError

TRACES, LOGS = "/v1/traces", "/v1/logs"
_JSON, _PROTOBUF = "application/json", "application/x-protobuf"


def is_json(request: web.Request) -> bool:
    if request.content_type not in (_JSON, _PROTOBUF):
        raise RefusalError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"the Content-Type is {_PROTOBUF} or {_JSON}")
    return request.content_type == _JSON


def exported(request: web.Request, rejected: int, cause: str) -> web.Response:
    logs, traces = ExportLogsServiceResponse(), ExportTraceServiceResponse()
    if rejected:
        logs.partial_success.rejected_log_records = traces.partial_success.rejected_spans = rejected
        logs.partial_success.error_message = traces.partial_success.error_message = cause
    return _carrying(web.Response(), logs if request.path == LOGS else traces, request)


@web.middleware
async def failures_as_status(request: web.Request, handler: Handler) -> web.StreamResponse:
    """It goes outside `failures_as_json`, which chooses the status and the advice."""
    response = await handler(request)
    failed = request.path in (TRACES, LOGS) and response.status != HTTPStatus.OK
    if failed and isinstance(response, web.Response) and isinstance(response.body, bytes):
        return _carrying(response, Status(message=msgspec.json.decode(response.body)["error"]), request)
    return response


def _carrying(response: web.Response, message: Message, request: web.Request) -> web.Response:
    if request.content_type == _PROTOBUF:
        response.body, response.content_type = message.SerializeToString(), _PROTOBUF
    else:
        response.body, response.content_type = MessageToJson(message, indent=None).encode(), _JSON
    return response
