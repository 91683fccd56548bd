"""Success on ALFWorld's unseen games, with each kind of memory. See docs/benchmarks.md.

python benchmarks/alfworld/run.py games.tar.xz WORK_FOLDER [--examples 10] [--base-url URL --model NAME]
"""

import argparse
import json
import random
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterator
from math import sqrt
from pathlib import Path
from statistics import fmean, stdev

from baselines import bigram_table, nearest_trajectory, no_memory
from episodes import AGENT, Guide, Record, play
from solvers import Advice, Model, Solver, StandIn
from starts import STARTS, VERBS

from trodden import Memory
from trodden.graph.files import text_of
from trodden.store import Store

_STEPS_PER_WHIM = 8


def whims(seed: str) -> Guide:
    """Advice at random, so that training sees more than the solver's habits. Moving is always advised."""

    def guide(messages: list[Record]) -> Advice:
        stretch = len(messages) // 2 // _STEPS_PER_WHIM
        return Advice([VERBS[0], *random.Random(f"{seed}-{stretch}").sample(VERBS[1:], 4)])

    return guide


def trodden(*arguments: object) -> None:
    program = Path(sys.executable).with_name("trodden")
    subprocess.run([program, *map(str, arguments)], check=True, stdout=sys.stderr)


def guide_from(store: Path) -> Guide:
    memory = Memory.open(store, agent=AGENT)

    def guide(messages: list[Record]) -> Advice:
        advice = memory.guide(messages)
        return Advice(advice.next_tools, advice.text)

    return guide


def memories(episodes: list[Record], work: Path, only: list[str]) -> Iterator[tuple[str, Guide]]:
    if "baselines" in only:
        yield "bigram table", bigram_table(episodes)
        yield "nearest trajectory", nearest_trajectory(episodes)
    traces, tools = work / "episodes.jsonl", work / "tools.json"
    traces.write_text("".join(f"{json.dumps(episode)}\n" for episode in episodes))
    tools.write_text(json.dumps({"tools": [{"name": v, "inputSchema": {"type": "object"}} for v in VERBS]}))
    for name in filter(only.__contains__, STARTS):
        store, start = work / name, work / f"{name}.json"
        Store.create(store)
        if STARTS[name].nodes:
            start.write_text(text_of(STARTS[name]))
            trodden("graph", "import", start, "--store", store, "--agent", AGENT)
        yield f"{name}, before", guide_from(store)
        trodden("learn", traces, "--store", store, "--tools", tools)
        yield f"{name}, after", guide_from(store)


def interval(values: list[float]) -> str:
    """The mean in points, with a 95% interval over games."""
    mean, margin = 100 * fmean(values), 196 * stdev(values) / sqrt(len(values))
    return f"{mean:.1f} ({mean - margin:.1f} to {mean + margin:.1f})"


def training(games: list[Path], passes: int, solver: Callable[[str, str], Solver]) -> Iterator[Record]:
    for seed in range(passes):
        for index in random.Random(seed).sample(range(len(games)), len(games)):
            yield play(games[index], whims(f"{index}-{seed}"), seed, solver)


def options() -> argparse.Namespace:
    parser, parts = argparse.ArgumentParser(description=__doc__), ["baselines", *STARTS]
    parser.add_argument("games", type=Path, help="an archive of games, or the folder that it unpacks to")
    parser.add_argument("work", type=Path, help="a new folder")
    parser.add_argument("--split", default="valid_unseen", help="valid_seen is the one to develop on")
    parser.add_argument("--passes", type=int, default=6, help="training episodes for each game")
    parser.add_argument("--examples", type=int, help="learn from only this many successful episodes")
    parser.add_argument("--seeds", type=int, default=1, help="plays of each scored game")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--base-url", help="of an OpenAI-compatible model, to play in place of the stand-in")
    parser.add_argument("--model")
    return parser.parse_args()


def main() -> None:
    given = options()
    given.work.mkdir(parents=True)
    if (folder := given.games).is_file():
        with tarfile.open(folder) as archive:
            archive.extractall(folder := given.work / "games", filter="data")
    solver = (lambda goal, _: Model(goal, given.base_url, given.model)) if given.base_url else StandIn
    played = training(sorted((folder / "valid_train").iterdir()), given.passes, solver)
    if given.examples:
        successes = (episode for episode in played if episode["success"])
        played = (episode for _, episode in zip(range(given.examples), successes, strict=False))
    episodes, games = list(played), sorted((folder / given.split).iterdir())
    print(f"solver: {given.model or 'a scripted stand-in, not a model'}; {len(games)} games of {given.split}")
    print(f"training: {len(episodes)} episodes, {sum(each['success'] for each in episodes)} won")

    def wins(guide: Guide) -> list[float]:
        return [fmean(play(g, guide, seed, solver)["success"] for seed in range(given.seeds)) for g in games]

    unaided = wins(no_memory)
    print(f"memory | success % | gain in points\nno memory | {interval(unaided)} |", flush=True)
    for name, guide in memories(episodes, given.work, given.only):
        aided = wins(guide)
        gains = [after - before for after, before in zip(aided, unaided, strict=True)]
        print(name, interval(aided), interval(gains), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
