"""Puts named arguments into a trigger's own words, so that they are held to all that it allows.

A trigger that reads its own words back as anything but those arguments does not take them.
"""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime

from trodden.procedures.matching import ANYWHERE, START, FinderMatcher, PhrasingMatcher
from trodden.procedures.model import Mention, Phrasing, Slot
from trodden.procedures.slots import KINDS
from trodden.procedures.triggers import mentioned
from trodden.procedures.words import WEEKDAYS
from trodden.values import Json, canonical, plain

_PLAIN = 'with no word that joins or qualifies a request, such as "and" or "unless"'
_HINTS = {
    "word": "one word",
    "name": "a capitalised name",
    "names": "a full name, capitalised",
    "phrase": f"a few words, {_PLAIN}",
    "title": f"a capitalised title, {_PLAIN}",
    "quoted": "any text with no stray quotation mark",
    "number": "not negative, with at most two decimals",
    "date": "a date, such as 2030-05-06",
    "coming_day": "the coming day of that name",
    "past_day": "the latest day of that name",
    "next_weeks_day": 'a day of next week, such as "next friday"',
    "period": '"last", "this" or "next", and then "week", "month" or "year"',
    "time": 'a time of day, such as "2:30 pm"',
    "duration": 'a length of time with its unit, such as "30 minutes"',
}


class Misfit(ValueError):
    """The trigger does not take these arguments."""


def slots_of(trigger: Phrasing | Mention) -> list[Slot]:
    groups = [trigger] if isinstance(trigger, Phrasing) else trigger.finders
    return [part for group in groups for part in group.parts if isinstance(part, Slot)]


def fixed_by(trigger: Phrasing | Mention) -> dict[str, Json]:
    return trigger.fixed if isinstance(trigger, Phrasing) else {}


def schema_of(slot: Slot) -> dict[str, Json]:
    """Of what may stand in the slot. For a date or a choice that is the wording, not what it comes to."""
    schema: dict[str, Json] = {"type": "number" if slot.kind == "number" else "string"}
    if slot.choices or slot.kind in ("coming_day", "past_day"):
        schema["enum"] = list(slot.choices or WEEKDAYS)
    elif slot.shapes:
        # JSON Schema's dialect refuses the needless escapes that Python writes.
        shapes = re.sub(r"\\([-#&~ ])", r"\1", "|".join(slot.shapes))
        schema["pattern"] = f"^(?:{shapes})$"
    if slot.kind in _HINTS:
        schema["description"] = _HINTS[slot.kind]
    return {"type": "array", "items": schema, "minItems": 1} if KINDS[slot.kind].type == "array" else schema


def spelled_out(
    trigger: Phrasing | Mention, arguments: Mapping[str, Json], now: datetime
) -> tuple[list[str], dict[str, Json]]:
    """What a user would say to start it with these arguments, and the inputs that this binds."""
    slots, fixed = slots_of(trigger), fixed_by(trigger)
    wanted = {slot.input for slot in slots} | fixed.keys()
    if wanted != arguments.keys():
        raise Misfit(f"give exactly {', '.join(sorted(wanted)) or 'no arguments'}")
    inputs = {slot.input: _read(slot, arguments[slot.input], now) for slot in slots}
    for name, value in fixed.items():
        if name not in inputs and canonical(plain(arguments[name])) != canonical(plain(value)):
            raise Misfit(f"{name} must be {canonical(value).decode()}")
    inputs = fixed | inputs
    if isinstance(trigger, Phrasing):
        said = [_filled(trigger.parts, arguments)]
        heard = [PhrasingMatcher(trigger).bind(said[0], now)]
    else:
        cues = [
            next((f"{c} " for c in f.cues[:1] if c not in (START, ANYWHERE)), "") for f in trigger.finders
        ]
        said = [cue + _filled(f.parts, arguments) for cue, f in zip(cues, trigger.finders, strict=True)]
        heard = [*mentioned(list(map(FinderMatcher, trigger.finders)), said, len(said), now)]
    if heard != [inputs]:
        raise Misfit("together, the arguments could be read in another way")
    return said, inputs


def _filled(parts: Iterable[str | Slot], arguments: Mapping[str, Json]) -> str:
    return "".join(part if isinstance(part, str) else _text(arguments[part.input]) for part in parts)


def _text(value: Json) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(plain(value))


def _read(slot: Slot, value: Json, now: datetime) -> Json:
    kind, schema = KINDS[slot.kind], schema_of(slot)
    types = {"string": (str,), "number": (int, float), "array": (list,)}[schema["type"]]
    cause = f"it must fit {canonical(schema).decode()}"
    if type(value) in types and re.fullmatch(kind.pattern(slot), _text(value)):
        try:
            read = kind.read(_text(value), slot, now)
            if not isinstance(value, list) or len(read) == len(value):
                return read
        except (ValueError, OverflowError, KeyError) as error:
            cause = str(error)
    raise Misfit(f"{slot.input}: {cause}")
