"""The values that the agent's instructions give anew for each conversation, such as the user's address."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from trodden.procedures.cues import VALUE, values_after
from trodden.procedures.words import is_function_word

_MOST_PROMPTS = 100
_LEAST_VALUES = 3
_MOST_CUES = 8
_REACH = 60
_CUES = [re.compile(rf"(?<!\w)(?:[^\W\d]+[^\w\n]+){{{words}}}[^\W\d]+\W+\Z") for words in (1, 0)]
_MARK = re.compile(r"[^\w\s]\s*\Z")
_DATE_OR_DAY = re.compile(r"\d{4}-\d\d-\d\d.*|\d\d?(st|nd|rd|th)?|\d\d?/\d\d?/\d+")


def speaker_cues(prompts: Iterable[str]) -> list[str]:
    """For each such value, the words before it. They are in many prompts, so they are nobody's own."""
    sample = list(islice(dict.fromkeys(prompts), _MOST_PROMPTS))
    if len(sample) < _LEAST_VALUES:
        return []
    spread = Counter(value for prompt in sample for value in set(re.findall(VALUE, prompt)))
    given: dict[str, set[tuple[int, str]]] = defaultdict(set)
    for index, prompt in enumerate(sample):
        for match in re.finditer(VALUE, prompt):
            if 2 * spread[match[0]] <= len(sample) and not _tells_the_time(match[0]):
                for cue in _cues(prompt[max(0, match.start() - _REACH) : match.start()]):
                    if values_after(prompt, cue) == (match[0],):
                        given[cue].add((index, match[0]))
    chosen: list[str] = []
    for cue in sorted(given, key=lambda cue: (-len(given[cue]), -len(cue), cue)):
        varied = len({value for _, value in given[cue]}) >= _LEAST_VALUES
        if varied and 4 * len(given[cue]) >= len(sample) and not any(given[cue] <= given[c] for c in chosen):
            chosen.append(cue)
    return chosen[:_MOST_CUES]


def _tells_the_time(value: str) -> bool:
    return is_function_word(value.lower()) or _DATE_OR_DAY.fullmatch(value) is not None


def _cues(before: str) -> Iterator[str]:
    return (match[0] for pattern in (*_CUES, _MARK) if (match := pattern.search(before)))
