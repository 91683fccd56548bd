"""The shapes of codes such as ids and addresses, as a small, safe subset of regular expressions."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache

from trodden.redaction.placeholders import holds_placeholder

BEFORE = r"(?<![\w@])(?<![\w][.-])"
AFTER = r"(?![\w@])(?![.-][\w])"
"""Around a value, these keep it from being a piece of a longer one."""

ANY_TEXT = ""
ADDRESS = r"[\w.+-]{1,64}@[\w-]{1,63}\.[\w.-]{0,63}[a-zA-Z]{2}"

_CLASSES = {"a-z": str.islower, "A-Z": str.isupper, "0-9": str.isdigit}
_RUN = re.compile(r"[a-z]+|[A-Z]+|[0-9]+")
_TOKEN = re.compile(r"([a-zA-Z0-9]+)")
_SUBSET = re.compile(r"(\[[\w.+\\-]+\]\{\d{1,2}(,\d{1,2})?\}|\\\W|[^\\\[\](){}*+?|.^$]){1,40}")
_CLASS = re.compile(r"\[([^\]]+)\]\{[1-9][\d,]*\}|\[[^\]]+\]\{0[\d,]*\}")
_TELLING = re.compile(r"[0@_#/]")
"""Rare in prose. "0" stands for any digit."""
_LONGEST_RUN = 40


def is_shape(pattern: str) -> bool:
    """No groups, alternatives or unbounded repeats, so matching cannot run away."""
    return _SUBSET.fullmatch(pattern) is not None


def either(shapes: tuple[str, ...]) -> str:
    return f"(?:{'|'.join(shapes)})"


@lru_cache(maxsize=1024)
def searcher(shapes: tuple[str, ...]) -> Callable[[str], object]:
    may_hold, search = sieve(shapes), re.compile(BEFORE + either(shapes) + AFTER).search
    return lambda text: may_hold(text) and search(text)


def sieve(shapes: tuple[str, ...]) -> Callable[[str], object]:
    """False for most text that holds none of the shapes, at a small part of the cost of searching it."""
    marks = [_TELLING.search(_CLASS.sub(lambda run: "0" * (run[1] == "0-9"), shape)) for shape in shapes]
    if not marks or not all(marks):
        return lambda text: True
    wanted = "".join({"0-9" if mark[0] == "0" else re.escape(mark[0]) for mark in marks if mark})
    return re.compile(f"[{wanted}]").search


def shapes_of(values: Iterable[str], exact: bool) -> tuple[str, ...]:
    """Shapes that cover the values and hold none of their letters or digits.

    With `exact`, a length that never varied is kept, which is what tells codes from other words in free text.
    """
    alike = defaultdict(list)
    shapes = set()
    for value in values:
        if re.fullmatch(ADDRESS, value):
            shapes.add(ADDRESS)
        elif value.isascii() and not holds_placeholder(value):
            pieces = _TOKEN.split(value)
            alike[tuple(pieces[::2])].append(pieces[1::2])
    for marks, rows in alike.items():
        tokens = [_token_shape(column, exact) for column in zip(*rows, strict=True)]
        shapes.add("".join(re.escape(mark) + token for mark, token in zip(marks, [*tokens, ""], strict=True)))
    return tuple(sorted(filter(is_shape, shapes)))


def _token_shape(tokens: tuple[str, ...], exact: bool) -> str:
    runs = [_RUN.findall(token) for token in tokens]
    if len({tuple(map(_classes, row)) for row in runs}) == 1 and len(runs[0]) <= 2:
        return "".join(_run_shape(column, exact) for column in zip(*runs, strict=True))
    return _run_shape(tokens, exact)


def _classes(text: str) -> str:
    return "".join(name for name, test in _CLASSES.items() if any(map(test, text)))


def _run_shape(runs: tuple[str, ...], exact: bool) -> str:
    lengths = {len(run) for run in runs}
    shortest, longest = min(lengths), max(lengths)
    if exact and shortest == longest:
        return f"[{_classes(''.join(runs))}]{{{longest}}}"
    least = max(1, shortest - 2) if exact else 1
    return f"[{_classes(''.join(runs))}]{{{least},{max(longest, _LONGEST_RUN)}}}"
