"""Scripted traffic of many kinds of request, alone or mixed into a corpus of real conversations."""

import gzip
import json
from collections.abc import Iterator
from itertools import count, product
from pathlib import Path
from random import Random
from typing import Any

from shop import Episode, opening, tool

_VERBS = ("freeze", "renew", "publish", "approve", "rotate", "resize", "restart", "mirror", "index", "sign")
_NOUNS = (
    "ledger",
    "licence",
    "bucket",
    "cluster",
    "invoice",
    "roster",
    "channel",
    "volume",
    "domain",
    "survey",
)
KINDS = list(product(_VERBS, _NOUNS))

Record = dict[str, Any]


class Registry:
    """A world with one write for each kind of request."""

    def __init__(self) -> None:
        self.done: list[Any] = []

    def tools(self) -> list[Record]:
        return [tool(f"{verb}_{noun}", False, key="string") for verb, noun in KINDS]

    def call(self, name: str, arguments: Record) -> Record:
        self.done.append([name, arguments])
        return {"key": arguments["key"], "state": "done"}

    def snapshot(self) -> list[Any]:
        return self.done


def request(kind: int, key: str) -> list[Record]:
    verb, noun = KINDS[kind]
    messages: list[Record] = opening(f"Please {verb} the {noun} {key} for the team")
    return messages


def scripted(kind: int, number: int) -> Record:
    episode, key = Episode(Registry(), request(kind, f"K-{number}")), f"K-{number}"
    episode.call("_".join(KINDS[kind]), key=key)
    record: Record = episode.record(key, id=key)
    return record


def conversations(corpus: Path) -> list[Record]:
    with gzip.open(corpus / "learn.jsonl.gz", "rt") as lines:
        return [json.loads(line) for line in lines]


def traffic(kinds: int, corpus: Path | None, first: int = 10**6) -> Iterator[Record]:
    """Endless. With a corpus, four traces in five are its conversations, each under a new id and task."""
    random, real = Random(first), conversations(corpus) if corpus else []
    for number in count(first):
        if real and number % 5:
            yield random.choice(real) | {"id": f"real-{number}", "task": f"real-{number}"}
        else:
            yield scripted(random.randrange(kinds), number)
