"""`trodden learn`."""

from argparse import ArgumentParser
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from msgspec.structs import replace

from trodden.errors import TroddenError
from trodden.readers.files import Problem, read_traces
from trodden.readers.policy import read_policy
from trodden.readers.tools import read_catalogue
from trodden.store import Store
from trodden.trace import DEFAULT_AGENT, Trace
from trodden_cli.commands.arguments import add_policy, add_sandbox, add_store, add_tools
from trodden_cli.commands.summary import summarise
from trodden_cli.commands.terminal import counted, say, stage_display
from trodden_cli.learning import learn
from trodden_cli.options import Declared
from trodden_jobs.sandbox import load_sandbox

_MOST_PROBLEMS_SHOWN = 100


class _Files:
    """The traces in the files, with what else was found while reading them."""

    def __init__(self, paths: list[Path], agent: str | None) -> None:
        self.problems = 0
        self.declared = Declared()
        self._agent = agent or DEFAULT_AGENT
        self._traces = read_traces(
            paths, self._report, lambda of, tools: self.declared.see(self._own(of), tools)
        )

    def traces(self) -> Iterator[Trace]:
        """Reads up to the first trace at once, so that files which hold none leave no store behind."""
        first = list(islice(self._traces, 1))
        if not first and self.problems:
            raise TroddenError("no line could be read as a trace; each must be a JSON object with `messages`")
        return (replace(trace, agent=self._own(trace.agent)) for trace in chain(first, self._traces))

    def _own(self, agent: str) -> str:
        return self._agent if agent == DEFAULT_AGENT else agent

    def _report(self, problem: Problem) -> None:
        self.problems += 1
        if self.problems <= _MOST_PROBLEMS_SHOWN:
            say(str(problem), stderr=True)


def register(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="JSON Lines of chat traces, plain or gzipped, or folders of them; "
        "leave out to learn only from what agents have recorded into the store",
    )
    add_store(parser)
    add_tools(parser)
    add_sandbox(parser)
    add_policy(parser)
    parser.add_argument("--agent", help="the agent that these options are for, and of traces that name none")
    parser.set_defaults(
        run=lambda given: run(given.paths, given.store, given.tools, given.sandbox, given.policy, given.agent)
    )


def run(
    paths: list[Path],
    store: Path,
    tools: Path | None,
    spec: str | None,
    policy: str | None,
    agent: str | None,
) -> None:
    if not paths:
        Store(store)
    files = _Files(paths, agent)
    catalogue = None if tools is None else read_catalogue(tools)
    chosen = None if policy is None else read_policy(policy)
    sandbox = None if spec is None else load_sandbox(spec)
    with stage_display() as progress:
        reports = learn(
            store,
            files.traces(),
            catalogue=catalogue,
            sandbox=sandbox,
            policy=chosen,
            agent=agent,
            declared=files.declared,
            progress=progress,
        )
    if files.problems:
        cut = f"; the first {_MOST_PROBLEMS_SHOWN} are above" if files.problems > _MOST_PROBLEMS_SHOWN else ""
        say(f"{counted(files.problems, 'line')} had problems{cut}. The rest were learned from.", stderr=True)
    if not reports:
        say("There were no traces to learn from.")
    for report in reports:
        summarise(report, store)
