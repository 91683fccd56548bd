"""The trace files that a command was given."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from msgspec.structs import replace

from trodden.errors import TroddenError
from trodden.readers.files import Problem, read_traces
from trodden.trace import DEFAULT_AGENT, Trace
from trodden_cli.commands.terminal import counted, say
from trodden_cli.options import Declared

_MOST_PROBLEMS_SHOWN = 100


class TraceFiles:
    """The traces in the files, with what else was found while reading them."""

    def __init__(self, paths: list[Path], agent: str | None) -> None:
        self.problems = 0
        self.declared = Declared()
        self._agent = agent or DEFAULT_AGENT
        self._traces = read_traces(
            paths, self.report, lambda of, tools: self.declared.see(self._own(of), tools)
        )

    def traces(self) -> Iterator[Trace]:
        """Reads up to the first trace at once, so that files which hold none leave no store behind."""
        first = list(islice(self._traces, 1))
        if not first and self.problems:
            raise TroddenError("no line could be read as a trace; each must be a JSON object with `messages`")
        return (replace(trace, agent=self._own(trace.agent)) for trace in chain(first, self._traces))

    def report(self, problem: Problem | str) -> None:
        self.problems += 1
        if self.problems <= _MOST_PROBLEMS_SHOWN:
            say(str(problem), stderr=True)

    def sum_up(self, fate: str) -> None:
        if self.problems:
            cut = (
                f"; the first {_MOST_PROBLEMS_SHOWN} are above"
                if self.problems > _MOST_PROBLEMS_SHOWN
                else ""
            )
            say(f"{counted(self.problems, 'line')} had problems{cut}. The rest were {fate}.", stderr=True)

    def _own(self, agent: str) -> str:
        return self._agent if agent == DEFAULT_AGENT else agent
