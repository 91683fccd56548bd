"""How users word the values of parameters that take one of a few."""

import re
from collections import defaultdict

from trodden.procedures.words import is_function_word, plain_words
from trodden.replay.requests import request_of
from trodden_services.proposer.profile import Profile
from trodden_services.proposer.spelling import occurrences

_LONGEST = 4
_STEM = 4
_USUALLY = 0.8


class Wordings:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._requests = {profile.tasks[t.id]: text for t in profile.traces if (text := request_of(t))}
        self._successes = {profile.tasks[trace.id] for trace in profile.traces if trace.success}
        self._known: dict[tuple[str, str], dict[str, str]] = {}

    def of(self, tool: str, name: str) -> dict[str, str]:
        """Each wording in lower case, with the value that it stands for."""
        if (tool, name) not in self._known:
            meanings = defaultdict(set)
            for value in self._values(tool, name):
                hyphenated = _spelled(value).replace(" ", "-") if " " in value else value.lower()
                for wording in (
                    _spelled(value),
                    value.lower(),
                    hyphenated,
                    *self._learned(tool, name, value),
                ):
                    meanings[wording].add(value)
            self._known[tool, name] = {
                w: min(values) for w, values in sorted(meanings.items()) if len(values) == 1
            }
        return self._known[tool, name]

    def _values(self, tool: str, name: str) -> list[str]:
        """Its vocabulary, and any rarer value that a successful task gave it and that records take alike."""
        common = self._profile.vocabulary(tool, name)
        alike = self._profile.fellow_statuses(common)
        uses = self._profile.arguments(tool, name)
        return [*common, *(v for v in alike if not self._successes.isdisjoint(uses.get(v, ())))]

    def _learned(self, tool: str, name: str, value: str) -> list[str]:
        """The longest run of words that shares a stem with the value and usually goes with it."""
        uses = self._profile.arguments(tool, name)
        chosen = uses.get(value, set())
        stems = {word[:_STEM] for word in plain_words(value)}
        tasks = defaultdict(set)
        for task in chosen & self._requests.keys():
            if not any(occurrences(_spelled(value), self._requests[task])):
                for run in _runs(self._requests[task]):
                    if not stems.isdisjoint(word[:_STEM] for word in plain_words(run)):
                        tasks[run].add(task)
        most = max(map(len, tasks.values()), default=0)
        asked = set().union(*uses.values()) & self._requests.keys()

        def goes_with_it(word: str) -> bool:
            having = [task for task in asked if word in plain_words(self._requests[task])]
            return word[:_STEM] in stems or sum(task in chosen for task in having) >= _USUALLY * len(having)

        usual = [run for run in tasks if len(tasks[run]) >= max(2, _USUALLY * most)]
        fitting = [run for run in usual if all(map(goes_with_it, plain_words(run)))]
        return sorted(fitting, key=lambda run: (-len(run), run))[:1]


def _spelled(value: str) -> str:
    return " ".join(plain_words(value))


def _runs(request: str) -> set[str]:
    runs = set()
    for clause in re.findall(r"[^\W\d_]+(?:[ -][^\W\d_]+)*", request.lower()):
        words = clause.split()
        for start in range(len(words)):
            for end in range(start + 1, min(len(words), start + _LONGEST) + 1):
                if not any(map(is_function_word, words[start:end])):
                    runs.add(" ".join(words[start:end]))
    return runs
