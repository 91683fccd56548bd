"""Learns how tools give their lists page by page, from the agents that turned the pages."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

import msgspec
from msgspec.structs import replace

from trodden.procedures.functions import Unavailable
from trodden.procedures.paging import Paging, gathered
from trodden.trace import Call, Trace, call_key
from trodden.values import Json
from trodden_services.proposer.places import fields_of


def pagings_of(traces: Sequence[Trace], reads: Container[str]) -> dict[str, Paging]:
    """For each tool, the way that accounts for the most calls, from the first page to the last."""
    ways: dict[str, Counter[Paging]] = defaultdict(Counter)
    for trace in traces:
        calls = [call for call in trace.transcript.calls if call.name in reads and call.status == "ok"]
        for one, following in pairwise(calls):
            for paging in _ways(one, following) if one.name == following.name else ():
                if len(pages := pages_from(one, calls, paging)[1]) > 1:
                    ways[one.name][paging] += len(pages)
    return {tool: counted.most_common(1)[0][0] for tool, counted in ways.items()}


def _ways(one: Call, following: Call) -> Iterator[Paging]:
    changed = [p for p in following.arguments if following.arguments[p] != one.arguments.get(p)]
    if len(changed) != 1:
        return
    parameter, fields = changed[0], dict(fields_of(one.result))
    before, after = one.arguments.get(parameter), following.arguments[parameter]
    lists = [path for path, items in fields.items() if isinstance(items, list) and items]
    # With two lists in a page, there is no telling which of them goes on.
    if len(lists) != 1:
        return
    items, size = lists[0], len(fields[lists[0]])
    if cursors := [path for path, value in fields.items() if path and after and value == after]:
        # A chain of parents also gives each call its argument, but the first is not made without one.
        yield from (Paging("cursor", parameter, items, path) for path in cursors if not before)
    elif type(after) is int:
        flags = [path for path, value in fields.items() if value is True]
        for paging, step in (Paging("page", parameter, items), 1), (Paging("offset", parameter, items), size):
            if after - step in (0, 1) and before in (None, after - step):
                paging = replace(paging, start=after - step)
                yield from (replace(paging, onward=flag) for flag in flags)
                yield from (paging, replace(paging, size=size))


def pages_from(first: Call, calls: Sequence[Call], paging: Paging) -> tuple[Call, list[Call]]:
    """The call as if it had answered with every page, and those pages; none if the agent stopped short."""
    recorded, pages = {call.key: call for call in reversed(calls) if call.status == "ok"}, []

    def read(arguments: dict[str, Json]) -> Json:
        pages.append(recorded[call_key(first.name, arguments)])
        return pages[-1].result

    with suppress(KeyError, Unavailable):
        text = msgspec.json.encode(gathered(paging, first.arguments, read)).decode()
        return Call(first.id, first.name, first.arguments, first.turn, text), pages
    return first, []


def with_pages_joined(calls: list[Call], pagings: dict[str, Paging]) -> Iterator[tuple[Call, int]]:
    """Each call with how many pages it stands for. Later pages are left out."""
    later: set[int] = set()
    for index, call in enumerate(calls):
        if call.name not in pagings:
            yield call, 1
        elif id(call) not in later:
            whole, pages = pages_from(call, calls[index:], pagings[call.name])
            later.update(map(id, pages))
            yield whole, len(pages)
