"""Explains a date or a time by the request's words, its clock and the times in earlier results."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from trodden.procedures.expressions import NOW, Const, Expr, Ref, apply, get
from trodden.procedures.functions import moment
from trodden.values import Json
from trodden_services.proposer.requests.givens import Request

_DATE_ONLY = "%Y-%m-%d"
_STYLES = (
    _DATE_ONLY,
    *(f"{_DATE_ONLY}{mark}%H:%M{rest}" for mark in " T" for rest in (":%S", "", ":%SZ", ":%S+00:00")),
)
_DAY = 24 * 60
_ENDS_OF_DAY = ("00:00:00", "23:59:59", "23:59:00")
_LOOKS_LIKE = re.compile(r"\d{4}-\d\d-\d\d")


def as_moment(value: Json) -> datetime | None:
    try:
        return moment(value) if isinstance(value, str) and _LOOKS_LIKE.match(value) else None
    except (ValueError, OverflowError):
        return None


def explain_moment(
    value: str, request: Request, known: Iterable[tuple[Expr, datetime]], loosely: bool
) -> list[Expr]:
    """Ways to compute it, likeliest first. `loosely` also tries any fixed number of days from now."""
    wanted = as_moment(value)
    style = next((style for style in _STYLES if wanted and wanted.strftime(style) == value), None)
    if wanted is None or style is None:
        return []
    ways = (
        _days(wanted, request, known, loosely)
        if style == _DATE_ONLY
        else _instants(wanted, request, known, loosely)
    )
    return [apply("written", way, Const(style)) for way in ways]


def _starts(request: Request, known: Iterable[tuple[Expr, datetime]]) -> Iterator[tuple[Expr, datetime]]:
    """Every moment that the request names, or that one of its durations leads to."""
    days = [
        (ref, moment(day)) for ref, day in request.scanned("date", "next_weeks_day", "coming_day", "past_day")
    ]
    now = [(Ref(NOW), request.clock)] if request.clock else []
    yield from days
    for start, when in (*now, *known, *days):
        for ref, minutes in request.scanned("duration"):
            yield apply("later", start, ref), when + timedelta(minutes=minutes)
            yield apply("earlier", start, ref), when - timedelta(minutes=minutes)
    yield from now
    for ref, period in request.scanned("period"):
        yield from ((get(ref, (end,)), moment(day)) for end, day in period.items())


def _shifted(start: Expr, days: int) -> Expr:
    return apply("later" if days > 0 else "earlier", start, Const(abs(days) * _DAY)) if days else start


def _days(
    wanted: datetime, request: Request, known: Iterable[tuple[Expr, datetime]], loosely: bool
) -> list[Expr]:
    gaps = [(start, (wanted.date() - when.date()).days) for start, when in _starts(request, known)]
    near = [
        _shifted(start, gap) for start, gap in sorted(gaps, key=lambda pair: abs(pair[1])) if abs(gap) <= 1
    ]
    return near or [_shifted(start, gap) for start, gap in gaps if loosely and start == Ref(NOW)]


def _instants(
    wanted: datetime, request: Request, known: Iterable[tuple[Expr, datetime]], loosely: bool
) -> list[Expr]:
    known, clock = list(known), wanted.time().isoformat()
    named: list[Expr] = [ref for ref, time in request.scanned("time") if time == clock]
    times = named or ([Const(clock)] if loosely or clock in _ENDS_OF_DAY else [])
    composed: list[Expr] = [
        apply("at", day, time) for day in _days(wanted, request, [], loosely) for time in times
    ]
    direct = [start for start, when in _starts(request, known) if when == wanted]
    return composed + direct if named else direct + composed
