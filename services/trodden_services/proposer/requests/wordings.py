"""How users word the values of parameters that take one of a few."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from trodden.procedures.model import Slot
from trodden.procedures.shapes import AFTER, BEFORE
from trodden.procedures.slots import KINDS
from trodden.procedures.words import CONDITIONS, is_function_word, plain_words, words
from trodden.replay.requests import effective_writes, first_exchange, request_of
from trodden_services.proposer.profile import Profile
from trodden_services.proposer.requests.givens import Span
from trodden_services.proposer.spelling import occurrences

_LONGEST = 4
_STEM = 4
_USUALLY = 0.8


class Wordings:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._requests = {profile.tasks[t.id]: text for t in profile.traces if (text := request_of(t))}
        self._successes = {profile.tasks[trace.id] for trace in profile.traces if trace.success}
        self._listed: dict[tuple[str, str], bool] = {}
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

    def lists(self, tool: str, name: str, request: str) -> list[tuple[list[str], Span]]:
        """For a parameter whose values users list, as in "a and b": each list, even if it has only one."""
        if (tool, name) not in self._listed:
            self._listed[tool, name] = any(
                len(values) > 1 and given.issuperset(values)
                for text, given in self._repeated[tool, name]
                for values, _ in self._lists(tool, name, text)
            )
        return list(self._lists(tool, name, request)) if self._listed[tool, name] else []

    def _lists(self, tool: str, name: str, request: str) -> Iterator[tuple[list[str], Span]]:
        slot, kind = Slot(name, "choices", choices=self.of(tool, name)), KINDS["choices"]
        # A condition may be about any one of them, so there each stays a value of its own.
        if slot.choices and CONDITIONS.isdisjoint(words(request)):
            for match in re.finditer(f"{BEFORE}{kind.pattern(slot)}{AFTER}", request):
                with suppress(ValueError, KeyError):
                    yield kind.read(match[0], slot, None), match.span()

    @cached_property
    def _repeated(self) -> dict[tuple[str, str], list[tuple[str, set[str]]]]:
        """By parameter, the successful requests that had it written with several values."""
        repeated = defaultdict(list)
        for trace in self._profile.traces:
            if trace.success and (request := request_of(trace)):
                given = defaultdict(set)
                for call in effective_writes(first_exchange(trace), self._profile.reads):
                    for name, value in call.arguments.items():
                        given[call.name, name].update([value] if isinstance(value, str) else [])
                for parameter in (parameter for parameter in given if len(given[parameter]) > 1):
                    repeated[parameter].append((request, given[parameter]))
        return repeated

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
        tokens = clause.split()
        for start in range(len(tokens)):
            for end in range(start + 1, min(len(tokens), start + _LONGEST) + 1):
                if not any(map(is_function_word, tokens[start:end])):
                    runs.add(" ".join(tokens[start:end]))
    return runs
