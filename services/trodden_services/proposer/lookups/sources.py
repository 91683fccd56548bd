"""Where in earlier results a read's argument may have come from."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from trodden.procedures.expressions import EARLIER, IT, Const, Each, Expr, Record, Ref, apply, get
from trodden.procedures.model import ARGUMENTS, RESULT
from trodden.redaction.placeholders import PLACEHOLDER
from trodden.trace import Call
from trodden.values import Json, canonical
from trodden_services.proposer.places import Place, is_scalar, places
from trodden_services.proposer.profile import Profile

_MOST_SETTINGS = 3
_MOST_EARLIER = 2


class Source(NamedTuple):
    root: tuple[str, ...]
    """A name and a path from it. Empty for a constant."""
    place: Place
    pick: str = ""
    """Which item of the place's listing: each in turn, or else "first", "last" or "following"."""
    given: bytes = b""
    """As JSON: the constant, or the parameter that held the item before the following one."""
    scheme: str = ""
    """Such as "Bearer ", which goes before a token."""
    header: str = ""
    """The argument is an object, with the value under this one name."""

    @property
    def is_looped(self) -> bool:
        return self.place.listing is not None and not self.pick

    def expression(self) -> Expr:
        """A looped one knows its item as `it`."""
        value = apply("text", Const(self.scheme), self._bare()) if self.scheme else self._bare()
        return Record({self.header: value}) if self.header else value

    def _bare(self) -> Expr:
        if not self.root:
            return Const(msgspec.json.decode(self.given))
        whole, (listing, path) = get(Ref(self.root[0]), self.root[1:]), self.place
        if listing is None or self.is_looped:
            return get(Ref(IT) if listing else whole, path)
        if self.pick != "following":
            return get(apply(self.pick, listing.of(whole)), path)
        values = Each(listing.of(whole), get(Ref(IT), path)) if path else listing.of(whole)
        return apply(self.pick, values, get(Ref(ARGUMENTS), (msgspec.json.decode(self.given),)))


class _Found(NamedTuple):
    place: Place
    position: int


class _Index:
    def __init__(self, result: Json) -> None:
        self.found: dict[Json, list[_Found]] = defaultdict(list)
        self.last: dict[object, int] = {}
        for place, position, value in places(result):
            self.last[place.listing] = position
            if is_scalar(value):
                self.found[value].append(_Found(place, position))

    def __getitem__(self, value: Json) -> Sequence[_Found]:
        return self.found.get(value, ()) if is_scalar(value) else ()


class Sources:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._indexes: dict[str | None, _Index] = {}

    def within(self, trigger: Call, value: Json) -> Iterator[tuple[Source, int]]:
        """In the call that would start the read. Each comes with its item's position, or -1."""
        index = self._index(trigger)
        if not index[value] and (carried := _carried(value)):
            header, scheme, token = carried
            for source, position in self.within(trigger, token):
                yield source._replace(scheme=scheme, header=header), position
        for place, position in index[value]:
            yield Source((RESULT,), place), position
            if place.listing and not place.listing.keyed and position in (0, index.last[place.listing]):
                yield Source((RESULT,), place, "last" if position else "first"), position
        for name, given in trigger.arguments.items() if not index[value] and is_scalar(value) else ():
            if given == value:
                yield Source((ARGUMENTS,), Place(None, (name,))), -1

    def elsewhere(self, tool: str, name: str, value: Json, before: Sequence[Call]) -> list[Source]:
        """A usual setting, or a field of some tool's latest result."""
        if self._is_setting(tool, name, value):
            return [Source((), Place(None, ()), given=canonical(value))]
        found = [
            Source((EARLIER, call.name), place)
            for call in _latest(before)
            for place, _ in self._index(call)[value]
            if place.listing is None
        ]
        if not found and (carried := _carried(value)):
            header, scheme, token = carried
            found = [
                s._replace(scheme=scheme, header=header) for s in self.elsewhere(tool, name, token, before)
            ]
        return found[:_MOST_EARLIER]

    def following(self, trigger: Call, name: str, value: Json, before: Sequence[Call]) -> Iterator[Source]:
        """The agent is working down a list, and this is the item after the one that it has just read."""
        for call in _latest(before):
            index = self._index(call)
            for place, position in index[value]:
                if position > 0 and (place, position - 1) in index[trigger.arguments.get(name)]:
                    yield Source((EARLIER, call.name), place, "following", canonical(name))

    def _index(self, call: Call) -> _Index:
        if call.text not in self._indexes:
            self._indexes[call.text] = _Index(call.result)
        return self._indexes[call.text]

    def _is_setting(self, tool: str, name: str, value: Json) -> bool:
        """Common, and one of few: a popular id is still somebody's."""
        profile = self._profile
        few = len(profile.arguments(tool, name)) <= _MOST_SETTINGS or value in profile.vocabulary(tool, name)
        return few and profile.is_common_argument(tool, name, value)


def _carried(value: Json) -> tuple[str, str, str] | None:
    """The header, the scheme and the token, where an argument is a redacted token in one or both of those."""
    header, text = next(iter(value.items())) if isinstance(value, dict) and len(value) == 1 else ("", value)
    token = PLACEHOLDER.search(text) if isinstance(text, str) else None
    if token and token.end() == len(text) and (header or token.start()):
        return header, text[: token.start()], token[0]
    return None


def _latest(calls: Sequence[Call]) -> list[Call]:
    return list({call.name: call for call in calls if call.status == "ok"}.values())
