"""A game in ALFWorld's own engine. The planner is never asked for its commands."""

from pathlib import Path

import textworld
from alfworld.agents.environment.alfred_tw_env import AlfredDemangler


class Engine:
    def __init__(self, game: Path) -> None:
        wanted = textworld.EnvInfos(won=True, admissible_commands=True)
        self._game = textworld.start(str(game), wanted, wrappers=[AlfredDemangler()])
        self._show(self._game.reset())

    def step(self, command: str) -> None:
        self._show(self._game.step(command)[0])

    def _show(self, state: textworld.GameState) -> None:
        self.observation, self.admissible, self.won = state.feedback, state.admissible_commands, state.won
