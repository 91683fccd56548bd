"""Fits how much each cue and edge speaks for each step: a logistic regression, kept sparse to be readable."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from math import sqrt
from typing import NamedTuple

from trodden.graph.ranking import chances

_PASSES = 4
_RATE = 0.15
_NOTICEABLE = 0.05
_FAINTEST = 0.02


class Example(NamedTuple):
    features: Sequence[tuple[Hashable, float]]
    """Each with how readily its weights move."""
    tool: str


def fit_weights(
    examples: Sequence[Example], tools: Sequence[str], prior: Mapping[Hashable, dict[str, float]]
) -> Mapping[Hashable, dict[str, float]]:
    """A feature gets a weight for a tool only once it has helped to mislead about it."""
    weights: defaultdict[Hashable, dict[str, float]] = defaultdict(dict, prior)
    moved: defaultdict[Hashable, defaultdict[str, float]] = defaultdict(lambda: defaultdict(lambda: 1.0))
    for _ in range(_PASSES):
        for features, tool in examples:
            scores = dict.fromkeys(tools, 0.0)
            for feature, _ in features:
                for name, weight in weights[feature].items():
                    scores[name] += weight
            for name, chance in chances(scores).items():
                if abs(error := (name == tool) - chance) >= _NOTICEABLE:
                    for feature, readiness in features:
                        moved[feature][name] += error * error
                        step = _RATE * readiness * error / sqrt(moved[feature][name])
                        weights[feature][name] = weights[feature].get(name, 0.0) + step
    return {
        feature: {name: round(weight, 2) for name, weight in found.items() if abs(weight) >= _FAINTEST}
        for feature, found in weights.items()
    }
