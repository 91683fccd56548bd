"""Turns the requests that say one thing in one way into a trigger."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

from trodden.procedures.courtesy import without_ending, without_opening
from trodden.procedures.expressions import Expr, Ref, apply
from trodden.procedures.model import Phrasing, Slot
from trodden.procedures.shapes import shapes_of
from trodden.procedures.slots import QUOTES, ends_of, mark_of, qualifiers
from trodden.procedures.words import CONDITIONS, LINKS, SUPERLATIVES, TIMES, is_function_word, words
from trodden.values import Json, canonical
from trodden_services.proposer.profile import Profile, is_label
from trodden_services.proposer.requests.givens import FIXED, LONGEST_PHRASE, TEXT, Given, fits
from trodden_services.proposer.requests.routes import Choice, Node, Route
from trodden_services.proposer.requests.wordings import Wordings

MANY_TASKS = 10
"""With this many, what never varied is unlikely to be an accident."""

_Option = TypeVar("_Option", bound=Hashable)
_INVARIANT_TASKS = 5
_ROOMY_PHRASE = 8
_PARTICLE = 3
"""The most letters in a small word of a name, such as "de" or "van"."""
_SELF = frozenset({"i", "me", "my", "mine", "myself"})


def givens(route: Route) -> dict[str, Given]:
    return {name: part for name, part in route.parts.items() if isinstance(part, Given)}


def template(route: Route) -> list[str | tuple[str, str, str]]:
    """The request's fixed words, and for each slot its input, its kind and its text."""
    text, parts, position = route.request.text, list[str | tuple[str, str, str]](), 0
    for span, name in sorted((span, name) for name, given in givens(route).items() for span in given.spans):
        kind = givens(route)[name].kind
        kind = "quoted" if kind == TEXT and route.request.is_quoted(span) else kind
        parts += [text[position : span[0]], (name, kind, text[span[0] : span[1]])]
        position = span[1]
    tail = text[position:]
    free = any(part[1] == TEXT and " " in part[2] for part in parts[-1:])
    parts.append(without_ending(tail, free and not without_ending(tail, after_free_text=False)))
    return [
        re.sub(r"\s+", " ", p if i else without_opening(p)) if isinstance(p, str) else p
        for i, p in enumerate(parts)
    ]


def wording_of(parts: Iterable[str | Slot | tuple[str, str, str]]) -> str:
    """What two requests share if they are put the same way."""
    return "".join(part.lower() if isinstance(part, str) else "{}" for part in parts)


def most_borne_out(options: Iterable[tuple[str, Iterable[_Option]]]) -> list[_Option]:
    """Given what each example allows and its task: the options that the most tasks, then examples, allow."""
    tasks, examples = defaultdict(set), Counter[_Option]()
    for task, allowed in options:
        for option in allowed:
            tasks[option].add(task)
            examples[option] += 1
    best = max(((len(tasks[option]), examples[option]) for option in tasks), default=None)
    return [option for option in tasks if (len(tasks[option]), examples[option]) == best]


def is_risky(route: Route, profile: Profile) -> bool:
    """Whether the fixed words hold a condition or a value, which a few lucky tasks could have got past."""
    wording = "\n".join(part for part in template(route) if isinstance(part, str))
    for given in givens(route).values():
        # A message that is written just as the request has it hides no condition.
        if given.kind == FIXED and isinstance(given.value, str) and not is_label(given.value):
            wording = re.sub(f"(?<=[{QUOTES}]){re.escape(given.value)}", "", wording)
    fixed = words(wording)
    # "The best one" may have been the same one every time, so far.
    assumes = any(given.kind == FIXED for given in givens(route).values())
    compares = any(isinstance(part, Choice) and part.rounds[0].listing for part in route.parts.values())
    if assumes and not compares and not SUPERLATIVES.isdisjoint(fixed):
        return True
    return any(
        word in CONDITIONS
        or word in TIMES - {"next", "last", "may", "now"}
        or word.removesuffix("'s") in profile.value_words
        or any(map(str.isdigit, word))
        for word in fixed
    )


class Phraser:
    """Makes the phrasings of one procedure. What a slot may hold is pooled over all of them."""

    def __init__(self, routes: Sequence[Route], profile: Profile, wordings: Wordings) -> None:
        self._profile, self._wordings = profile, wordings
        self._texts: dict[str, list[str]] = defaultdict(list)
        self._owners: dict[str, dict[bytes, set[str]]] = defaultdict(lambda: defaultdict(set))
        self._tasks = len({profile.tasks[route.trace.id] for route in routes})
        self._routes = routes
        for route in routes:
            for name, given in givens(route).items():
                self._owners[name][canonical(given.value)].add(profile.owner(route.trace))
                self._texts[name] += {TEXT: [given.value], "codes": given.value}.get(given.kind, [])

    def phrasing(self, routes: Sequence[Route]) -> Phrasing | None:
        """None if it would have to hold a value that too few tasks share."""
        shapes = [(self._profile.tasks[route.trace.id], [_outline(route)]) for route in routes]
        route = next(route for route in routes if _outline(route) == most_borne_out(shapes)[0])
        fixed: dict[str, Json] = {}
        for name, given in givens(route).items():
            if given.kind == FIXED:
                if not self._may_hold(name, given) or _may_be_the_speakers(given, routes, self._profile):
                    return None
                fixed[name] = given.value
        parts: list[str | Slot] = []
        for part in template(route):
            if not isinstance(part, str) and self._never_varies(part[0], part[1]):
                fixed[part[0]], part = givens(route)[part[0]].value, part[2]
            if not isinstance(part, str):
                parts.append(
                    self._slot(*part, givens(route)[part[0]], last=template(route)[-2:] == [part, ""])
                )
            elif parts and isinstance(parts[-1], str):
                parts[-1] += part
            elif part:
                parts.append(part)
        slots = [part for part in parts if isinstance(part, Slot)]
        return (
            Phrasing(tuple(parts), fixed)
            if all(slot.shapes for slot in slots if "code" in slot.kind)
            else None
        )

    def _may_hold(self, name: str, given: Given) -> bool:
        owners = self._owners[name]
        shared = len(owners[canonical(given.value)]) >= self._profile.policy.constant_tasks
        return given.value in self._profile.vocabulary(*given.parameter) or (shared and len(owners) <= 3)

    def _never_varies(self, name: str, kind: str) -> bool:
        # Among a few choices, a few tasks often make the same one by chance.
        least = max(MANY_TASKS if kind == "choice" else _INVARIANT_TASKS, self._profile.policy.constant_tasks)
        sharers = list(self._owners[name].values())
        return (
            kind in (TEXT, "choice", "number", "duration") and len(sharers) == 1 and len(sharers[0]) >= least
        )

    def _slot(self, name: str, kind: str, text: str, given: Given, last: bool) -> Slot:
        texts = self._texts[name]
        if kind in ("choice", "choices"):
            return Slot(name, kind, choices=self._wordings.of(*given.parameter))
        if kind == "codes":
            return Slot(name, kind, shapes_of(texts, exact=False))
        if kind != TEXT:
            return Slot(name, kind)
        worded = [other for other in texts if " " in other or fits(Slot(name, "word"), other)]
        if self._tasks >= MANY_TASKS and len(worded) < len(texts) and not any(" " in t for t in texts):
            # Some codes happen to be all letters.
            return Slot(name, "code", shapes_of(texts, exact=False))
        if text not in worded:
            return Slot(
                name, "code", shapes_of([other for other in texts if other not in worded], exact=False)
            )
        longest = max(len(other.split()) for other in worded)
        if longest == 1:
            return Slot(name, "word")
        return self._free_text(name, worded, last)

    def _free_text(self, name: str, texts: list[str], last: bool) -> Slot:
        """As narrow as the values allow, because whatever else it takes in goes unheeded."""
        longest, usual = max(len(text.split()) for text in texts), self._usual_values(name)
        inside = {mark_of(part) for text in texts for part in ends_of(words(text))}
        wholes = tuple(sorted({mark_of(words(text)) for text in usual} - inside))
        common = self._profile.is_common_word
        seen = {word for text in texts for word in qualifiers(text) if word == "&" or common(word)}
        if all(fits(Slot(name, "name", longest=longest), text) for text in texts):
            roomy = longest if self._tasks >= MANY_TASKS else longest + 1
            return Slot(name, "name", longest=roomy, wholes=wholes)
        # At the very end, "on" or "for" may as well open a further condition as belong to a title.
        allowed = {"of"} if last else LINKS
        links = seen | ({word for text in texts for word in words(text)} & allowed)
        roomy = longest if self._tasks >= MANY_TASKS else max(longest, _ROOMY_PHRASE)
        titled = self._tasks >= MANY_TASKS and not any(
            text[0].islower() or text.split()[-1].islower() for text in texts
        )
        if titled:
            links |= {
                w
                for text in texts
                for w in text.split()
                if w.islower() and not is_function_word(w) and len(w) <= _PARTICLE
            }
        kind = "title" if titled or _is_recased(name, self._routes) else "phrase"
        return Slot(name, kind, longest=roomy, links=tuple(sorted(links)), wholes=wholes)

    def _usual_values(self, name: str) -> list[str]:
        least, owners = self._profile.policy.constant_tasks, self._owners[name]
        return [
            text for text in dict.fromkeys(self._texts[name]) if len(owners.get(canonical(text), ())) >= least
        ]


def _is_recased(name: str, routes: Sequence[Route]) -> bool:
    """Whether the agent wrote a title as it stood, and capitalised any other text first."""

    def texts(written_as: Expr) -> list[str]:
        return [
            givens(route)[name].value
            for route in routes
            for part in route.parts.values()
            if isinstance(part, Node) and part.writes and name in givens(route)
            if any(ways[0] == written_as for ways in part.arguments.values())
        ]

    title, kept = Slot(name, "title", longest=LONGEST_PHRASE, links=tuple(LINKS)), texts(Ref(name))
    return 0 < len(texts(apply("title", Ref(name)))) < len(kept) and all(fits(title, text) for text in kept)


def _may_be_the_speakers(given: Given, routes: Sequence[Route], profile: Profile) -> bool:
    """An address, a code or a name that "me" or the instructions could explain, with no subjects to go by."""
    if not isinstance(given.value, str) or (is_label(given.value) and not given.value.istitle()):
        return False
    if given.value in profile.vocabulary(*given.parameter) and " " not in given.value:
        return False
    if len({route.trace.subject for route in routes} - {None}) >= profile.policy.constant_tasks:
        return False
    looks_personal = " " not in given.value or given.value.istitle()
    speaks_of_self = not _SELF.isdisjoint(words(routes[0].request.text))
    return looks_personal and (speaks_of_self or given.value in routes[0].trace.transcript.instructions)


def _outline(route: Route) -> Hashable:
    slots = tuple(part[:2] for part in template(route) if not isinstance(part, str))
    return slots, tuple(canonical(given.value) for given in givens(route).values() if given.kind == FIXED)
