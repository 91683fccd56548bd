"""Plays games in ALFWorld's engine and in the replica at once, and counts where they differ.

python benchmarks/alfworld/check_replica.py FOLDER_OF_GAMES EVERY_NTH [STORE_THAT_ADVISES]
"""

import sys
from collections import Counter
from pathlib import Path

from baselines import no_memory
from engine import Engine
from episodes import play
from replica import Replica
from run import guide_from

counts = Counter[str]()


class Both(Engine):
    def __init__(self, game: Path) -> None:
        super().__init__(game)
        self._replica = Replica(game)

    def step(self, command: str) -> None:
        super().step(command)
        self._replica.step(command)
        counts["steps"] += 1
        for aspect in ("observation", "admissible", "won"):
            real, copied = getattr(self, aspect), getattr(self._replica, aspect)
            if real != copied:
                counts[f"{aspect} differs"] += 1
                print(command, set(real) ^ set(copied) if aspect == "admissible" else (real, copied))


if __name__ == "__main__":
    guide = guide_from(Path(sys.argv[3])) if sys.argv[3:] else no_memory
    for path in sorted(Path(sys.argv[1]).glob("*.tw-pddl"))[:: int(sys.argv[2])]:
        counts["won" if play(path, guide, 0, world_of=Both)["success"] else "lost"] += 1
    print(dict(counts))
