"""Dates, times of day and durations as people write them, read against the conversation's own clock."""

import re
from datetime import datetime, timedelta

from dateutil import parser
from dateutil.relativedelta import relativedelta

from trodden.procedures.words import WEEKDAYS

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_NEAR_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_STEPS = {"last": -1, "this": 0, "next": 1}
_MINUTES = {"min": 1, "minute": 1, "hr": 60, "hour": 60, "day": 1440, "week": 10080, "fortnight": 20160}
_COUNTING = "one two three four five six seven eight nine ten"
_AMOUNTS = {"a": 1, "an": 1, "half": 0.5, "half an": 0.5, "half a": 0.5} | {
    word: number for number, word in enumerate(_COUNTING.split(), 1)
}
_FURTHEST_WITHOUT_YEAR = timedelta(days=150)

_DAY_AND_MONTH = rf"(?:{_MONTH} {_DAY}|{_DAY} (?:of )?{_MONTH})(?:,? \d{{4}})?"
DATE = rf"(?i:\d{{4}}-\d\d-\d\d|{_DAY_AND_MONTH}|{'|'.join(_NEAR_DAYS)})"
WEEKDAY = f"(?i:{'|'.join(WEEKDAYS)})"
NEXT_WEEKS_DAY = f"(?i:next {WEEKDAY}|{WEEKDAY} (?:of )?next week)"
PERIOD = f"(?i:({'|'.join(_STEPS)}) (week|month|year))"
TIME = r"(?i:\d{1,2}(?::\d\d)?(?: ?[ap]m)?|noon)"
DURATION = (
    rf"(?i:(\d{{1,4}}(?:\.\d{{1,2}})?|{'|'.join(sorted(_AMOUNTS, key=len, reverse=True))})"
    rf"[ -]({'|'.join(sorted(_MINUTES, key=len, reverse=True))})s?)"
)


def _today(now: datetime | None) -> datetime:
    if now is None:
        raise ValueError("the time of the request is not known")
    return now.replace(hour=0, minute=0, second=0, microsecond=0)


def read_date(text: str, now: datetime | None) -> str:
    """A date with no year is the nearest one, unless that is so far off that either year could be meant."""
    if re.search(r"\d{4}", text):
        return parser.parse(text).date().isoformat()
    today = _today(now)
    if text.lower() in _NEAR_DAYS:
        return (today + timedelta(days=_NEAR_DAYS[text.lower()])).date().isoformat()
    day = parser.parse(f"{text} {today.year}")
    nearest = min((day + relativedelta(years=years) for years in (-1, 0, 1)), key=lambda d: abs(d - today))
    if abs(nearest - today) > _FURTHEST_WITHOUT_YEAR or nearest.day != day.day:
        raise ValueError("the year is unclear")
    return nearest.date().isoformat()


def read_weekday(text: str, now: datetime | None, direction: int) -> str:
    today = _today(now)
    days = (direction * (WEEKDAYS.index(text.lower()) - today.weekday())) % 7
    if days == 0:
        raise ValueError("it could mean today or a week away")
    return (today + timedelta(days=direction * days)).date().isoformat()


def read_next_weeks_day(text: str, now: datetime | None) -> str:
    weekday = next(number for number, name in enumerate(WEEKDAYS) if name in text.lower())
    return (_start_of("week", now) + timedelta(weeks=1, days=weekday)).date().isoformat()


def read_period(text: str, now: datetime | None) -> dict[str, str]:
    """The first and the last day of a week, a month or a year of the calendar."""
    which, unit = text.lower().split()
    length = {"week": relativedelta(weeks=1), "month": relativedelta(months=1)}.get(
        unit, relativedelta(years=1)
    )
    first = _start_of(unit, now).date() + length * _STEPS[which]
    return {"first": first.isoformat(), "last": (first + length - timedelta(days=1)).isoformat()}


def _start_of(unit: str, now: datetime | None) -> datetime:
    today = _today(now)
    if unit != "week":
        return today.replace(day=1, month=today.month if unit == "month" else 1)
    if WEEKDAYS[today.weekday()] == "sunday":
        raise ValueError("today ends the week for some and starts it for others")
    return today - timedelta(days=today.weekday())


def read_time(text: str) -> str:
    """A bare hour is taken to be in the working day; seven and eight could be either end of it."""
    text = text.lower().replace("noon", "12pm")
    time = parser.parse(text if ":" in text or text.endswith("m") else f"{text}:00").time()
    if not text.endswith("m") and not text.startswith("0"):
        if time.hour in (7, 8):
            raise ValueError("it could be morning or evening")
        if time.hour < 7:
            time = time.replace(hour=time.hour + 12)
    return time.isoformat()


def read_duration(text: str) -> float:
    """In minutes."""
    match = re.fullmatch(DURATION, text)
    if match is None:
        raise ValueError("not a duration")
    amount, unit = match[1].lower(), match[2].lower()
    return float(_AMOUNTS.get(amount) or amount) * _MINUTES[unit]
