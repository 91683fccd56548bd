"""Carries requests to the one provider that the operator named, and its answers back as they come."""

import logging
import re
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from http import HTTPStatus

from aiohttp import (
    ClientError,
    ClientResponse,
    ClientSession,
    ClientTimeout,
    DummyCookieJar,
    TCPConnector,
    web,
)
from yarl import URL

from trodden.api import LARGEST_BODY
from trodden_services.gateway.replies import RefusalError

log = logging.getLogger(__name__)

_TIMEOUT = ClientTimeout(total=None, sock_connect=10, sock_read=3600)
_PER_HOP = frozenset(
    ("connection", "expect", "host", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade")
)
_NOT_PASSED_ON = ("trodden-", "proxy-")
_ADDED_BY_AIOHTTP = ("Accept", "Accept-Encoding", "Content-Type", "User-Agent")


class Upstream:
    def __init__(self, url: str) -> None:
        base = str(URL(url)).rstrip("/")
        # Gemini's, for one, ends in /v1beta/openai.
        self._base = base if re.search(r"/v\d\w*(/|$)", URL(url).path) else f"{base}/v1"

    async def connected(self, _: web.Application) -> AsyncIterator[None]:
        async with ClientSession(
            connector=TCPConnector(limit=0),
            timeout=_TIMEOUT,
            cookie_jar=DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=_ADDED_BY_AIOHTTP,
        ) as self._session:
            yield

    async def send(
        self, request: web.Request, body: bytes | AsyncIterable[bytes] | None, *, readable: bool = False
    ) -> ClientResponse:
        """A `readable` answer is not compressed."""
        dropped = ("content-length",) if isinstance(body, bytes) else ()
        headers = _end_to_end(request.headers, *dropped, *(("accept-encoding",) if readable else ()))
        if readable:
            headers.append(("Accept-Encoding", "identity"))
        target = URL(self._base + request.rel_url.raw_path_qs.removeprefix("/v1"), encoded=True)
        try:
            return await self._session.request(
                request.method, target, data=body, headers=headers, allow_redirects=False
            )
        except (ClientError, TimeoutError) as error:
            # The error's own text may hold the query, and some providers take the key there.
            cause = f"the upstream does not answer ({type(error).__name__})"
            log.warning(cause)
            raise RefusalError(HTTPStatus.BAD_GATEWAY, f"{cause}; try again, or check --upstream") from None


async def relay(
    request: web.Request, answer: ClientResponse, added: Mapping[str, str] | None = None
) -> tuple[web.StreamResponse, bytes]:
    """Also gives a copy of the body, as far as it came. It is empty if the body is too large."""
    response = web.StreamResponse(status=answer.status, headers=_end_to_end(answer.headers))
    response.headers.update(added or {})
    copy, size = [], 0
    async with answer:
        try:
            if answer.content.is_eof():
                # All of it is here, so it can go out in one write.
                body = await answer.read()
                response = web.Response(body=body, status=answer.status, headers=response.headers)
                await response.prepare(request)
                await response.write_eof()
                return response, body
            await response.prepare(request)
            async for chunk in answer.content.iter_any():
                if (size := size + len(chunk)) <= LARGEST_BODY:
                    copy.append(chunk)
                await response.write(chunk)
            await response.write_eof()
        except (ClientError, ConnectionError, TimeoutError):
            # A proper ending would pass half an answer off as whole.
            if request.transport:
                request.transport.close()
    return response, b"".join(copy) if size <= LARGEST_BODY else b""


def _end_to_end(headers: Mapping[str, str], *dropped: str) -> list[tuple[str, str]]:
    named = (name.strip() for name in headers.get("Connection", "").lower().split(","))
    left_out = _PER_HOP.union(dropped, named)
    return [
        (name, value)
        for name, value in headers.items()
        if (lower := name.lower()) not in left_out and not lower.startswith(_NOT_PASSED_ON)
    ]
