"""Spans as the trees that they form, each once, and what a span takes from those above it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from msgspec.structs import replace

from trodden.readers.otlp.conventions import agent_of, convention_of
from trodden.readers.otlp.genai import DETAILS
from trodden.readers.otlp.spans import Span
from trodden.values import canonical

DEEPEST_SPAN = 200
"""How far up a span's ancestors are followed. This also ends a circle."""

Place: TypeAlias = tuple[str, str]


def place_of(span: Span) -> Place:
    return span.trace_id, span.span_id


class Tree:
    def __init__(self, spans: Iterable[Span], id_attributes: Sequence[str]) -> None:
        self.id_attributes = id_attributes
        self._at: dict[Place, Span] = {}
        details = []
        for span in spans:
            if not span.logged:
                known = self._at.setdefault(place_of(span), span)
                if known != span:
                    self._at[place_of(span)] = max(known, span, key=_fullness)
            elif span.name == DETAILS:
                details.append(span)
        for record in sorted(details, key=_fullness):
            if about := self._at.get(place_of(record)):
                self._at[place_of(record)] = replace(about, attributes=record.attributes | about.attributes)
        self.spans = sorted(self._at.values(), key=lambda span: (span.start, span.end, place_of(span)))
        self._ended = {span.trace_id for span in self.spans if not span.parent_id}
        self._names: defaultdict[str, set[str]] = defaultdict(set)
        for span in self.spans:
            if (name := span.first(id_attributes)) and not self.caller(span):
                self._names[span.trace_id].add(name)

    def at(self, place: Place) -> Span | None:
        return self._at.get(place)

    def line(self, span: Span) -> list[Span]:
        """The span, then those of its ancestors that have come."""
        line = [span]
        while len(line) < DEEPEST_SPAN and (parent := self._at.get((span.trace_id, line[-1].parent_id))):
            line.append(parent)
        return line

    def caller(self, span: Span) -> Place | None:
        """The run of a tool that the span is part of, as a sub-agent's spans are."""
        tools = (above for above in self.line(span)[1:] if convention_of(above).is_tool(above))
        return next(map(place_of, tools), None)

    def kinship(self, one: Span, other: Span) -> int:
        """How many ancestors they share."""
        return len({*map(place_of, self.line(one))} & {*map(place_of, self.line(other))})

    def has_ended(self, span: Span) -> bool:
        """A root ends after all else, so its OTel trace has no more to say."""
        return span.trace_id in self._ended

    def label(self, span: Span, keys: Sequence[str]) -> str | None:
        return next(filter(None, (above.first(keys) for above in self.line(span))), None)

    def agent(self, span: Span) -> str | None:
        return next(filter(None, map(agent_of, self.line(span))), None)

    def conversation(self, span: Span) -> str:
        if name := self.label(span, self.id_attributes):
            return name
        names = self._names.get(span.trace_id, ())
        return next(iter(names)) if len(names) == 1 else span.trace_id


def _fullness(span: Span) -> tuple[int, int, bytes]:
    """Of two versions of a span the same one wins, whichever came first."""
    return span.end, len(span.attributes), canonical(span)
