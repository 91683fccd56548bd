"""The HTTP client of a gateway.

It is built on `http.client`, which follows no redirect and reads no proxy setting, so a token goes only
to the address that was given. Each request has its own connection, so threads and forks share nothing.
"""

import gzip
import os
import ssl
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPMessage, HTTPSConnection
from typing import Literal, NamedTuple, TypeVar
from urllib.parse import quote, urlencode, urlsplit

import msgspec

from trodden.api import Breakage, Identity, Lease, NewTerms, Order, Ordered, Receipt, is_loopback
from trodden.errors import TroddenError
from trodden.events import Terms
from trodden.values import Json

T = TypeVar("T")

_TRANSIENT = frozenset({408, 429, 500, 502, 503, 504})
_LONGEST_ERROR = 500


class Reply(NamedTuple):
    status: int
    headers: HTTPMessage
    body: bytes


class UnavailableError(TroddenError):
    """The gateway could not be reached, or cannot serve now. The same request may be sent again."""

    def __init__(self, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RefusedError(TroddenError):
    """The gateway answered, and would answer the same again."""

    def __init__(self, message: str, reply: Reply) -> None:
        super().__init__(message)
        self.status, self.body = reply.status, reply.body


class Client:
    """Left out, `token` is $TRODDEN_TOKEN and `ca_file` is $TRODDEN_CA_FILE."""

    def __init__(
        self,
        url: str,
        token: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        timeout: float = 60.0,
    ) -> None:
        try:
            parts = urlsplit(url)
            self._port = parts.port or (443 if parts.scheme == "https" else 80)
        except ValueError as error:
            raise TroddenError(f"the gateway's address is not a URL: {error}") from None
        if parts.username or parts.password or parts.query:
            raise TroddenError("the gateway's address may hold no password or query; set TRODDEN_TOKEN")
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise TroddenError(f"{url!r} is not a gateway's address, such as http://127.0.0.1:8470")
        self.url = url.rstrip("/")
        self._host, self._prefix, self._timeout = parts.hostname, parts.path.rstrip("/"), timeout
        self._token = (token or os.environ.get("TRODDEN_TOKEN", "")).strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise TroddenError("the token holds characters that no token has; `trodden token` makes one")
        if self._token and parts.scheme == "http" and not is_loopback(self._host):
            raise TroddenError(f"a token is not sent to {self.url} unencrypted; use an https:// address")
        ca_file = ca_file or os.environ.get("TRODDEN_CA_FILE") or None
        self._tls = _trusting(ca_file) if parts.scheme == "https" else None

    @property
    def has_token(self) -> bool:
        return bool(self._token)

    def get(self, path: str, shape: type[T], **query: str | float | None) -> T:
        """The JSON at a path, such as one under /v1/history/. A parameter that is None is left out."""
        return self._decoded(self.request("GET", path, query), shape)

    def post(self, path: str, body: Json, shape: type[T]) -> T:
        return self._decoded(self.request("POST", path, body=msgspec.json.encode(body)), shape)

    def order(
        self, kind: Literal["approve", "quarantine"], version: str, reason: str, by: str | None = None
    ) -> Ordered:
        """`version` is a whole id. A gateway with tokens records the token's holder and ignores `by`."""
        return self.post("/v1/orders", Order(kind, version, reason, by), Ordered)

    def configure(self, agent: str, terms: Terms) -> None:
        """Replace an agent's terms, or with `ANY_AGENT` those of the agents that have none."""
        self.post("/v1/terms", NewTerms(agent, terms), Receipt)

    def identity(self) -> Identity:
        return self.get("/v1/identity", Identity)

    def send_episodes(self, lines: Iterable[bytes], agent: str | None = None) -> Receipt:
        """Each line is one record of a trace file. `agent` is that of the records that name none."""
        return self._send_lines("/v1/episodes", lines, agent)

    def send_outcomes(self, lines: Iterable[bytes], agent: str | None = None) -> Receipt:
        """Each line is an `Outcome` in JSON."""
        return self._send_lines("/v1/outcomes", lines, agent)

    def send_calls(self, lines: Iterable[bytes], agent: str | None = None) -> Receipt:
        """Each line is a `Calls` in JSON."""
        return self._send_lines("/v1/executions", lines, agent)

    def report_broken(self, agent: str, version: str) -> None:
        self.post(f"{_authority_path(agent)}/broken", Breakage(version), Ordered)

    def lease(self, agent: str, etag: str = "", wait: float = 0.0) -> tuple[Lease | None, str]:
        """The agent's authority and its ETag. None if it still has `etag` after `wait` seconds."""
        headers = {"If-None-Match": etag} if etag else {}
        reply = self.request("GET", _authority_path(agent), {"wait": wait}, headers=headers, wait=wait)
        if reply.status == HTTPStatus.NOT_MODIFIED:
            return None, etag
        return self._decoded(reply, Lease), reply.headers.get("ETag", "")

    def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, str | float | None] | None = None,
        *,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        wait: float = 0.0,
    ) -> Reply:
        """`wait` is how long the gateway was asked to hold the request.

        A 429 means that nothing was done, so it is waited out for up to the client's timeout.
        """
        given = urlencode({name: value for name, value in (query or {}).items() if value is not None})
        sent = {"Content-Type": "application/json"} if body is not None else {}
        if self._token:
            sent["Authorization"] = f"Bearer {self._token}"
        target = f"{self._prefix}{path}{'?' if given else ''}{given}"
        deadline = time.monotonic() + self._timeout
        while True:
            reply = self._exchange(method, target, body, {**sent, **(headers or {})}, wait)
            if reply.status < HTTPStatus.MULTIPLE_CHOICES or reply.status == HTTPStatus.NOT_MODIFIED:
                return reply
            after = _retry_after(reply)
            if reply.status != HTTPStatus.TOO_MANY_REQUESTS or not 0 < after < deadline - time.monotonic():
                raise self._error(reply)
            time.sleep(after)

    def _exchange(
        self, method: str, target: str, body: bytes | None, headers: Mapping[str, str], wait: float
    ) -> Reply:
        connection = self._connection(self._timeout + wait)
        try:
            connection.request(method, target, body, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        except ssl.SSLCertVerificationError as error:
            raise TroddenError(
                f"the certificate of {self.url} is not trusted ({error.verify_message}); "
                "name its authority's file in TRODDEN_CA_FILE"
            ) from None
        except (OSError, HTTPException) as error:
            raise UnavailableError(f"cannot reach the gateway at {self.url}: {_one_line(error)}") from None
        finally:
            connection.close()

    def _connection(self, timeout: float) -> HTTPConnection:
        if self._tls:
            return HTTPSConnection(self._host, self._port, timeout=timeout, context=self._tls)
        return HTTPConnection(self._host, self._port, timeout=timeout)

    def _send_lines(self, path: str, lines: Iterable[bytes], agent: str | None) -> Receipt:
        body = gzip.compress(b"\n".join(lines), compresslevel=1)
        headers = {"Content-Type": "application/x-ndjson", "Content-Encoding": "gzip"}
        try:
            reply = self.request("POST", path, {"agent": agent}, body=body, headers=headers)
        except RefusedError as refusal:
            # A batch in which every line was rejected is a refusal that carries its receipt.
            with suppress(msgspec.DecodeError):
                return msgspec.json.decode(refusal.body, type=Receipt)
            raise
        return self._decoded(reply, Receipt)

    def _decoded(self, reply: Reply, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(reply.body, type=shape)
        except msgspec.DecodeError as error:
            raise TroddenError(f"{self.url} does not answer as a Trodden gateway does: {error}") from None

    def _error(self, reply: Reply) -> TroddenError:
        if reply.status < HTTPStatus.BAD_REQUEST:
            cause = f"it redirects to {reply.headers.get('Location')}, which is not followed"
        else:
            try:
                cause = msgspec.json.decode(reply.body, type=_Failure).error
            except (msgspec.DecodeError, UnicodeDecodeError):
                cause = reply.body.decode(errors="replace")
        message = f"{self.url} answered {reply.status}: {_one_line(cause)}"
        if reply.status not in _TRANSIENT:
            return RefusedError(message, reply)
        return UnavailableError(message, _retry_after(reply))


class _Failure(msgspec.Struct):
    error: str


def _retry_after(reply: Reply) -> float:
    after = reply.headers.get("Retry-After", "")
    return float(after) if after.isdecimal() else 0.0


def _trusting(ca_file: str | os.PathLike[str] | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise TroddenError(f"{ca_file} cannot be read as PEM certificates: {error.strerror}") from None


def _authority_path(agent: str) -> str:
    return f"/v1/authority/{quote(agent, safe='')}"


def _one_line(cause: object) -> str:
    return " ".join(str(cause).split())[:_LONGEST_ERROR]
