"""The fields that a trace file records around a conversation."""

from collections.abc import Callable
from datetime import UTC, datetime

import msgspec

from trodden.errors import TroddenError
from trodden.readers.decoding import excerpt, sound
from trodden.readers.flaws import flaws_in
from trodden.trace import Trace, Transcript
from trodden.values import Json, digest, plain

_NOT_KEPT = ("messages", "tools")
_LATEST_SECOND = 1e11
"""As seconds this is the year 5138, so a larger count is of smaller units."""


def name_of(value: Json) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise TypeError
    return str(plain(value))


def _outcome(value: Json) -> bool:
    return msgspec.convert(plain(value), bool, strict=False)


def _moment(value: Json) -> str:
    if isinstance(value, str):
        # Eight digits are an ISO date; more of them would be misread as one.
        if len(value) <= 8 or not value.replace(".", "", 1).isdigit():
            return datetime.fromisoformat(value.strip()).isoformat()
    elif isinstance(value, bool):
        raise TypeError
    seconds = float(value)
    for _unit in ("milliseconds", "microseconds", "nanoseconds"):
        if seconds >= _LATEST_SECOND:
            seconds /= 1000
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def _scopes(value: Json) -> list[str]:
    """OAuth writes them as one text with spaces between."""
    return value.split() if isinstance(value, str) else msgspec.convert(value, list[str])


_NAME = (name_of, "text or a number")
_FIELDS: dict[str, tuple[Callable[[Json], Json], str]] = {
    "id": _NAME,
    "agent": _NAME,
    "task": _NAME,
    "subject": _NAME,
    "model": _NAME,
    "success": (_outcome, "true, false or null"),
    "timestamp": (_moment, "ISO 8601 (2025-03-31T09:30:00) or seconds since 1970"),
    "scopes": (_scopes, "a list of names"),
    "flaws": (lambda value: msgspec.convert(value, tuple[str, ...]), "a list of texts"),
}


def wrap(transcript: Transcript, record: dict[str, Json]) -> Trace:
    """The trace of a conversation and the fields that were recorded around it."""
    extra = sound({key: value for key, value in record.items() if key not in _NOT_KEPT})
    known = {}
    for name, (read, wanted) in _FIELDS.items():
        value = extra.pop(name, None)
        if value is None or value == "":
            continue
        try:
            known[name] = read(value)
        except (TypeError, ValueError, OverflowError, OSError):
            raise TroddenError(f"`{name}` must be {wanted}, not {excerpt(value)}") from None
    if "id" not in known:
        # Without the outcome, so that the same episode labelled later is a correction and not a second trace.
        known["id"] = digest(transcript, extra, {**known, "success": None})
    known["flaws"] = known.get("flaws") or flaws_in(transcript)
    return Trace(transcript=transcript, extra=extra, **known)


def envelope_of(trace: Trace) -> dict[str, Json]:
    known = {name: value for name in _FIELDS if (value := getattr(trace, name)) not in (None, ())}
    return {**known, **sound(trace.extra)}
