"""Reads that the user's words set off, and the finders that pick their values out."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from trodden.procedures.expressions import AMBIENT, IT, Const, Ref, apply
from trodden.procedures.matching import ANYWHERE, START, FinderMatcher, cues_before
from trodden.procedures.model import Finder, Mention, Slot
from trodden.procedures.shapes import AFTER, BEFORE, shapes_of
from trodden.procedures.times import DATE, read_date
from trodden.procedures.words import words
from trodden.trace import Call, Trace
from trodden_services.proposer.lookups.plans import Plan
from trodden_services.proposer.lookups.sources import Source, Sources
from trodden_services.proposer.profile import Profile
from trodden_services.proposer.spelling import occurrences

_FURTHEST_BACK = 10
_SHORTEST_TAIL = 4
_NUMBER, _A_DATE = "<number>", "<date>"
_FULL_NAME = re.compile(r"[A-Z][^\W\d_]+( [A-Z][^\W\d_]+){1,2}")
_DAY, _DATE = re.compile(r"\d{4}-\d\d-\d\d"), re.compile(BEFORE + DATE + AFTER)


class _Spot(NamedTuple):
    message: str
    start: int
    end: int
    prefix: str
    """What the agent put in front of the user's text, such as a "#"."""

    @property
    def text(self) -> str:
        return self.message[self.start : self.end]


class Way(NamedTuple):
    """How a tool's arguments stand in messages."""

    tool: str
    groups: tuple[tuple[str, ...], ...]
    """The parameters, with those that stand side by side together."""
    kinds: tuple[tuple[str, str, str], ...]
    """For each parameter: its name, its kind of slot and its prefix."""
    others: tuple[tuple[str, Source], ...]
    """The parameters that the user did not give."""


class Example(NamedTuple):
    task: str
    spots: dict[str, _Spot]


def mentioned_ways(profile: Profile, sources: Sources) -> dict[Way, list[Example]]:
    ways = defaultdict(list)
    for trace in profile.traces:
        for call, spots, others in _mentioned_calls(trace, profile, sources):
            ways[_way(call.name, spots, others)].append(Example(profile.tasks[trace.id], spots))
    return {
        way: ways[way] for way in sorted(ways, key=repr) if len({example.task for example in ways[way]}) > 1
    }


def _mentioned_calls(
    trace: Trace, profile: Profile, sources: Sources
) -> Iterator[tuple[Call, dict[str, _Spot], dict[str, Source]]]:
    said, heard, calls = trace.transcript.said, 0, trace.transcript.calls
    for position, call in enumerate(calls):
        while heard < len(said) and said[heard].turn <= call.turn:
            heard += 1
        if call.name in profile.reads and not call.issued and call.status != "failed":
            messages = [
                utterance.text for utterance in reversed(said[max(0, heard - _FURTHEST_BACK) : heard])
            ]
            given = {name: value for name, value in call.arguments.items() if value is not None}
            spots = {name: spot for name, value in given.items() if (spot := _spot(value, messages, trace))}
            if not heard or (not spots and said[heard - 1].turn != call.turn):
                continue
            before = [each for each in calls[:position] if each.turn < said[heard - 1].turn]
            others = {
                name: found[0]
                for name, value in given.items()
                if name not in spots and (found := sources.elsewhere(call.name, name, value, before))
            }
            if len(spots) + len(others) == len(given):
                yield call, spots, others


def _spot(value: object, messages: list[str], trace: Trace) -> _Spot | None:
    if not isinstance(value, str | int) or isinstance(value, bool):
        return None
    text = str(value)
    if " " in text and not _FULL_NAME.fullmatch(text):
        return None
    if _DAY.fullmatch(text):
        return next(filter(None, (_day_spot(text, message, trace) for message in messages)), None)
    whole, tail = re.sub(r"^\W+", "", text), re.sub(r"^\D+", "", text)
    for wanted in (whole, *([tail] if tail.isdigit() and len(tail) >= _SHORTEST_TAIL else [])):
        for message in messages if wanted else ():
            for start, end in occurrences(wanted, message):
                if message[start:end] == wanted:
                    return _Spot(
                        message, start, end, text[: -len(wanted)] if isinstance(value, str) else _NUMBER
                    )
    return None


def _day_spot(day: str, message: str, trace: Trace) -> _Spot | None:
    for match in _DATE.finditer(message):
        with suppress(ValueError, OverflowError):
            if read_date(match[0], trace.clock) == day:
                return _Spot(message, match.start(), match.end(), _A_DATE)
    return None


def _kind(spot: _Spot) -> str:
    if spot.prefix in (_NUMBER, _A_DATE):
        return spot.prefix.strip("<>")
    if " " in spot.text:
        return "names"
    if re.fullmatch(r"[^\W\d_]+([-'][^\W\d_]+)*", spot.text) and not spot.text.isupper():
        return "name" if spot.text[0].isupper() else "word"
    return "code"


def _way(tool: str, spots: dict[str, _Spot], others: dict[str, Source]) -> Way:
    ordered = sorted(spots, key=lambda name: (spots[name].message, spots[name].start))
    groups = [ordered[:1]] if ordered else []
    for left, right in pairwise(ordered):
        before, after = spots[left], spots[right]
        beside = before.message is after.message and before.message[before.end : after.start] == " "
        if beside and _kind(before) == _kind(after):
            groups[-1].append(right)
        else:
            groups.append([right])
    kinds = tuple(
        (name, _kind(spot), "" if spot.prefix in (_NUMBER, _A_DATE) else spot.prefix)
        for name, spot in sorted(spots.items())
    )
    return Way(tool, tuple(sorted(map(tuple, groups))), kinds, tuple(sorted(others.items())))


def mention_plan(way: Way, examples: Sequence[Example], profile: Profile) -> Plan | None:
    """The look-up that these examples determine, if they do."""
    if any(prefix.strip("#$") for _, _, prefix in way.kinds) and (
        len({example.task for example in examples}) < profile.policy.constant_tasks
    ):
        return None
    slots: dict[str, Slot] = {}
    arguments = {name: source.expression() for name, source in way.others}
    for name, kind, prefix in way.kinds:
        texts = [example.spots[name].text for example in examples]
        slot = slots[name] = Slot(_input(name), kind, shapes_of(texts, exact=True) if kind == "code" else ())
        if kind == "code" and not slot.shapes:
            return None
        arguments[name] = apply("text", Const(prefix), Ref(slot.input)) if prefix else Ref(slot.input)
    finders = []
    for group in way.groups:
        parts: tuple[str | Slot, ...] = tuple(part for name in group for part in (" ", slots[name]))[1:]
        plain_code = len(way.groups) == 1 and all(slots[name].kind == "code" for name in group)
        finders.append(Finder(parts, () if plain_code else _cues(Finder(parts), group[0], examples, profile)))
    inputs = {slot.input: "number" if slot.kind == "number" else "string" for slot in slots.values()}
    return Plan(Mention(tuple(finders)), inputs, way.tool, arguments)


def _input(parameter: str) -> str:
    return f"given_{parameter}" if parameter in (*AMBIENT, IT, "answer") else parameter


def _cues(finder: Finder, first: str, examples: Sequence[Example], profile: Profile) -> tuple[str, ...]:
    """The words that stood before the right value more often than before a wrong one, best first."""
    matcher = FinderMatcher(finder)
    hits, tries = Counter[str](), Counter[str]()
    for spot in dict.fromkeys(example.spots[first] for example in examples):
        for start, _ in matcher.candidates(spot.message, None):
            *label, cue = cues_before(spot.message, start)
            common = cue == START or (
                profile.is_common_word(cue.split("'")[0]) and cue not in profile.value_words
            )
            cue = cue if common and not any(map(str.isdigit, cue)) else ANYWHERE
            if (
                label
                and set(label[0].split()) >= set(words(first.replace("_", " ")))
                and all(map(profile.is_common_word, label[0].split()))
            ):
                cue = label[0]
            tries[cue] += 1
            hits[cue] += spot.message.startswith(spot.text, start)
    good = [cue for cue in tries if cue != ANYWHERE and hits[cue] >= max(2, tries[cue] / 2)]
    good.sort(key=lambda cue: (-hits[cue] / (tries[cue] + 1), cue))
    rest = [cue for cue in tries if cue not in good]
    anywhere = sum(map(hits.__getitem__, rest)) >= sum(map(tries.__getitem__, rest)) / 3
    return (*good, ANYWHERE) if anywhere or not good else tuple(good)
