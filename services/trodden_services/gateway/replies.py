"""Bodies in and out. Every failure is a JSON object with an `error`."""

import asyncio
import gzip
import logging
import zlib
from http import HTTPStatus
from io import BytesIO
from typing import TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from trodden.api import LARGEST_BODY
from trodden.errors import TroddenError
from trodden_services.gateway.backend import BackendUnavailableError

log = logging.getLogger(__name__)

T = TypeVar("T")

_ADVICE: dict[int, dict[str, str]] = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.TOO_MANY_REQUESTS: {"Retry-After": "1"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "1"},
}


class RefusalError(TroddenError):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


def reply(body: object, status: int = HTTPStatus.OK) -> web.Response:
    data = msgspec.json.encode(body)
    return web.Response(
        body=data, status=status, content_type="application/json", headers=_ADVICE.get(status)
    )


async def body_of(request: web.Request) -> bytes:
    """aiohttp's own decompression is off, because it passes gzip that is cut off as whole."""
    encoding = request.headers.get("Content-Encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise RefusalError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "the only Content-Encoding taken is gzip")
    try:
        body = await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise _too_large() from None
    except (web.RequestPayloadError, ConnectionError):
        raise TroddenError("the body is cut off") from None
    return await asyncio.to_thread(_gunzipped, body) if encoding == "gzip" else body


def _gunzipped(body: bytes) -> bytes:
    try:
        plain = gzip.GzipFile(fileobj=BytesIO(body)).read(LARGEST_BODY + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise TroddenError(f"the gzip data is cut off or damaged ({error})") from None
    if len(plain) > LARGEST_BODY:
        raise _too_large()
    return plain


def _too_large() -> RefusalError:
    limit = (
        f"a body may hold {LARGEST_BODY // 2**20} MiB, before and after decompression; send less at a time"
    )
    return RefusalError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, limit)


def decoded(data: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise TroddenError(str(error)) from None


@web.middleware
async def failures_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except RefusalError as error:
        return reply({"error": str(error)}, error.status)
    except TroddenError as error:
        return reply({"error": str(error)}, HTTPStatus.BAD_REQUEST)
    except BackendUnavailableError as error:
        log.warning("a request was put off: %s", error)
        return reply({"error": f"{error}; try again"}, HTTPStatus.SERVICE_UNAVAILABLE)
    except web.HTTPClientError as error:
        return reply({"error": f"{error.reason}: {request.method} {request.rel_url.raw_path}"}, error.status)
