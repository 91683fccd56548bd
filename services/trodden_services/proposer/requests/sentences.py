"""The outline that results in prose share: fixed words, a few alternatives, and free places."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher

from trodden.procedures.words import gist
from trodden.values import Json

_MOST_ALTERNATIVES = 6
_MOST_GAPS = 12
_SPARE_WORDS = 1
_RARE = 0.03


def outline_of(texts: Sequence[tuple[str, str]], least: int) -> list[Json] | None:
    """As the function `follows` takes it. It holds only words that `least` of the tasks shared."""
    rows = [(task, gist(text).split()) for task, text in texts]
    frame = rows[0][1]
    for _, row in rows:
        blocks = SequenceMatcher(None, frame, row, autojunk=False).get_matching_blocks()
        frame = [word for start, _, size in blocks for word in frame[start : start + size]]
    if not set(frame) - {"_"} or len({task for task, _ in rows}) < least:
        return None
    gaps: list[dict[str, set[str]]] = [defaultdict(set) for _ in range(len(frame) + 1)]
    for task, row in rows:
        for gap, filling in zip(gaps, _fillings(frame, row), strict=True):
            gap[filling].add(task)
    outline: list[Json] = []
    for gap, word in zip(gaps, [*frame, ""], strict=True):
        if set(gap) != {""}:
            outline.append(_place(gap, least))
        if word and outline and isinstance(outline[-1], str):
            outline[-1] += f" {word}"
        elif word:
            outline.append(word)
    return outline if sum(not isinstance(part, str) for part in outline) <= _MOST_GAPS else None


def _fillings(frame: list[str], row: list[str]) -> list[str]:
    fillings, start = [], 0
    for word in frame:
        end = row.index(word, start)
        fillings.append(" ".join(row[start:end]))
        start = end + 1
    return [*fillings, " ".join(row[start:])]


def _place(gap: dict[str, set[str]], least: int) -> Json:
    """The wordings that may stand there or, if they are many, how many words may."""
    common = sorted(filling for filling, tasks in gap.items() if len(tasks) >= least or not filling)
    rare = sum(len(tasks) for filling, tasks in gap.items() if filling not in common)
    if len(common) <= _MOST_ALTERNATIVES and rare <= _RARE * sum(map(len, gap.values())):
        return common
    return max(len(filling.split()) for filling in gap) + _SPARE_WORDS
