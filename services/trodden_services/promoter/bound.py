"""One-sided confidence bounds that hold however often they are looked at.

Each is a bet against "the true mean is at most m". If that is so the bettor's wealth is a supermartingale,
and by Ville's inequality it ever reaches 1 / (1 - confidence) with probability at most 1 - confidence.
The stakes are fixed beforehand, so the wealth depends on the scores and not on their order.
"""

from collections.abc import Mapping
from math import ceil, exp, fsum, log, log1p
from typing import TypeAlias

Histogram: TypeAlias = Mapping[float, int]
"""How many tasks had each score between 0 and 1."""

_STAKES = (0.1, 0.3, 0.6, 0.9)
"""Bold stakes settle clear cases in a few tasks, and timid ones settle close cases in the end."""
_BISECTIONS = 20
_DIGITS = 9


def rightness_bound(right: int, confidence: float) -> float:
    """The lower bound after so many right tasks and no wrong one: the bet that stakes everything."""
    return exp(log1p(-confidence) / right) if right else 0.0


def tasks_needed(bound: float, confidence: float) -> int:
    """The fewest right tasks whose `rightness_bound` reaches `bound`."""
    return ceil(log1p(-confidence) / log(bound))


def mean(scores: Histogram) -> float:
    """Rounded, so that scores which meet a threshold exactly do not miss it by a float's last digit."""
    tasks = sum(scores.values())
    return round(fsum(score * count for score, count in scores.items()) / tasks, _DIGITS) if tasks else 0.0


def surely_above(scores: Histogram, threshold: float, confidence: float) -> bool:
    log_wealths = [
        fsum(count * log1p(stake * (score / threshold - 1)) for score, count in scores.items())
        for stake in _STAKES
    ]
    best = max(log_wealths)
    mixture = best + log(fsum(exp(each - best) for each in log_wealths) / len(_STAKES))
    return mixture >= -log1p(-confidence)


def surely_below(scores: Histogram, threshold: float, confidence: float) -> bool:
    shortfalls: dict[float, int] = {}
    for score, count in scores.items():
        shortfalls[1 - score] = shortfalls.get(1 - score, 0) + count
    return surely_above(shortfalls, 1 - threshold, confidence)


def usefulness_bound(scores: Histogram, confidence: float) -> float:
    """The highest threshold that the mean is surely above."""
    low, high = 0.0, 1.0
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if surely_above(scores, middle, confidence) else (low, middle)
    return low
