"""Exports the spans of issued calls, only where the standard OTEL_ variables name a collector."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator

from aiohttp import web

log = logging.getLogger(__name__)

_PROTOCOL = "http/protobuf"


def _setting(name: str) -> str | None:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}")


def _is_wanted() -> bool:
    exporters = os.environ.get("OTEL_TRACES_EXPORTER", "")
    if not ("otlp" in exporters.split(",") if exporters else _setting("ENDPOINT")):
        return False
    if (protocol := _setting("PROTOCOL") or _PROTOCOL) != _PROTOCOL:
        log.warning("no span is exported over %s; set OTEL_EXPORTER_OTLP_PROTOCOL=%s", protocol, _PROTOCOL)
    return protocol == _PROTOCOL


async def exporting_spans(_: web.Application) -> AsyncIterator[None]:
    if not _is_wanted():
        yield
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from opentelemetry.trace import set_tracer_provider

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    set_tracer_provider(provider)
    yield
    await asyncio.to_thread(provider.shutdown)
