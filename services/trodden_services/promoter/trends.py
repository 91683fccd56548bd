"""Whether things have lately got worse, judged on the latest tasks alone.

Each test is a log likelihood ratio. For independent tasks, Chernoff's bound puts the chance that one window
reaches `s` at about exp(-s), which has to be tiny because the windows are looked at after every task.
"""

from bisect import bisect_left, insort
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from math import fsum, log

from trodden.evidence import Observation

SURE = 16.0
SUSPICIOUS = 4.0
WINDOWS = (5, 10, 20, 50, 100, 200)
MOST_TASKS = 1200

_Place = tuple[float, float, str, int, str]


class Latest:
    """The last observation of each of the tasks that arrived last, in whatever order they are told."""

    def __init__(self) -> None:
        self._places: list[_Place] = []
        self._by_task: dict[str, Observation] = {}

    def add(self, seen: Observation) -> None:
        if known := self._by_task.get(seen.task):
            if _rank(known) >= _rank(seen):
                return
            del self._places[bisect_left(self._places, _place(known))]
        self._by_task[seen.task] = seen
        insort(self._places, _place(seen))
        if len(self._places) > MOST_TASKS:
            del self._by_task[self._places.pop(0)[-1]]

    def __len__(self) -> int:
        return len(self._places)

    def newest_first(self, since: float | None = None) -> Iterator[Observation]:
        for place in reversed(self._places):
            if since is not None and place[0] <= since:
                return
            yield self._by_task[place[-1]]


def _place(seen: Observation) -> _Place:
    return seen.arrived, seen.began or 0.0, seen.trace, seen.revision, seen.task


def _rank(seen: Observation) -> tuple[object, ...]:
    return _place(seen), seen.sandboxed, seen.misfit, -seen.score


def _divergence(mean: float, other: float) -> float:
    pairs = (mean, other), (1 - mean, 1 - other)
    return fsum(share * log(share / expected) for share, expected in pairs if share > 0)


def _windows(values: Sequence[float]) -> Iterator[tuple[int, float]]:
    return ((size, fsum(values[:size]) / size) for size in WINDOWS if size <= len(values))


def fall_in_usefulness(
    latest: Latest, since: float | None, editions: Collection[str], threshold: float, surprise: float
) -> str:
    """`editions` are those that it is served under, besides its own."""
    served = (seen for seen in latest.newest_first(since) if not seen.edition or seen.edition in editions)
    for size, mean in _windows([seen.score for seen in islice(served, WINDOWS[-1])]):
        if mean < threshold and size * _divergence(mean, threshold) >= surprise:
            return f"only {mean:.0%} of its reads were useful on the last {size} tasks"
    return ""


def fall_in_outcomes(served: Latest, unserved: Latest, since: float | None, surprise: float) -> str:
    """The latest episodes that it served, against the earlier ones and those that the agent did alone."""
    outcomes = [float(bool(seen.success)) for seen in served.newest_first(since)]
    if all(outcomes[: WINDOWS[-1]]):
        return ""
    count = len(outcomes) + len(unserved)
    overall = (fsum(outcomes) + sum(bool(seen.success) for seen in unserved.newest_first())) / count
    for size, mean in _windows(outcomes):
        if size < count and mean < overall:
            usual = min(1.0, (overall * count - mean * size) / (count - size))
            if size * _divergence(mean, overall) + (count - size) * _divergence(usual, overall) >= surprise:
                return f"{mean:.0%} of the last {size} tasks that it served succeeded, against {usual:.0%}"
    return ""


def change_of_shape(latest: Latest) -> Observation | None:
    """The first of a run of misfits that is too long for how often results did not fit before it."""
    newest = next(latest.newest_first(), None)
    if not newest or not newest.misfit:
        return None
    every = list(latest.newest_first())
    fits = [not seen.misfit for seen in every]
    run = fits.index(True) if True in fits else len(fits)
    rate = (fits[run:].count(False) + 1) / (len(fits) - run + 2)
    return every[run - 1] if run >= WINDOWS[0] and -run * log(rate) >= SURE else None


class Trends:
    """A look-up's usefulness and outcomes over time."""

    def __init__(self) -> None:
        self._scores, self.served, self._unserved = Latest(), Latest(), Latest()

    def add(self, seen: Observation) -> None:
        if seen.verdict == "useful":
            self._scores.add(seen)
        if seen.success is not None and (seen.served or seen.verdict == "useful"):
            (self.served if seen.served else self._unserved).add(seen)

    def fall(self, since: float | None, editions: Collection[str], threshold: float, surprise: float) -> str:
        return fall_in_usefulness(self._scores, since, editions, threshold, surprise) or fall_in_outcomes(
            self.served, self._unserved, since, surprise
        )
