"""The trace files that a command was given."""

from argparse import ArgumentParser
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from msgspec.structs import replace

from trodden.api import Outcome
from trodden.errors import TroddenError
from trodden.readers.files import read_traces
from trodden.readers.otlp.batches import Batches
from trodden.readers.otlp.episodes import ID_ATTRIBUTES
from trodden.readers.outcomes import read_outcomes
from trodden.readers.records import Problem
from trodden.redaction import redact_trace
from trodden.redaction.names import marked_fields
from trodden.trace import DEFAULT_AGENT, Trace
from trodden_cli.commands.terminal import counted, say
from trodden_cli.options import Declared

_MOST_PROBLEMS_SHOWN = 100


def add_paths(parser: ArgumentParser, count: str, left_out: str = "") -> None:
    about = f"trace files in any known format, plain or gzipped, or folders of them{left_out}"
    parser.add_argument("paths", nargs=count, type=Path, metavar="PATH", help=about)
    add_conversation_id(parser)


def add_conversation_id(parser: ArgumentParser) -> None:
    about = f"the OTLP attribute that names an episode; may be repeated; left out, {', '.join(ID_ATTRIBUTES)}"
    parser.add_argument("--conversation-id", action="append", default=[], metavar="ATTRIBUTE", help=about)


def add_outcomes(parser: ArgumentParser) -> None:
    about = "CSV or JSON Lines with `id` and `success`, before or after their traces; may be repeated"
    parser.add_argument("--outcomes", action="append", default=[], type=Path, metavar="FILE", help=about)


class TraceFiles:
    """The traces in the files, with what else was found while reading them."""

    def __init__(
        self, paths: list[Path], agent: str | None, outcomes: Sequence[Path] = (), ids: Sequence[str] = ()
    ) -> None:
        self.problems = 0
        self.format = ""
        """That of the trace last read."""
        self._flaws: Counter[str] = Counter()
        self._outcomes: defaultdict[str, list[Outcome]] = defaultdict(list)
        for outcome in chain.from_iterable(map(read_outcomes, outcomes)):
            self._outcomes[outcome.id].append(outcome)
        self._agents_of: defaultdict[str, set[str]] = defaultdict(set)
        self.declared = Declared()
        self._agent = agent or DEFAULT_AGENT
        self._otlp = Batches(ids or ID_ATTRIBUTES)
        self.evaluated = self._otlp.unmatched
        """Once the traces are read, the outcomes in OTLP logs whose spans were not among them."""
        self._traces = read_traces(
            paths,
            self.report,
            lambda of, tools: self.declared.see(self._own(of), tools),
            self._recognise,
            self._otlp,
        )

    def traces(self) -> Iterator[Trace]:
        """Reads up to the first trace at once, so that files which hold none leave no store behind."""
        first = list(islice(self._traces, 1))
        if not first and self.problems:
            raise TroddenError("no line could be read as a trace, in any of the formats that Trodden knows")
        return map(self._noted, map(self._taken, chain(first, self._traces)))

    def outcomes(self) -> Iterator[Outcome]:
        """Ask once the traces are read: one that names no agent is of the only agent to have its id."""
        for trace, success in self.evaluated.items():
            self._outcomes.setdefault(trace, [Outcome(trace, success)])
        for trace, outcomes in self._outcomes.items():
            agents = self._agents_of[trace]
            whose = next(iter(agents)) if len(agents) == 1 else self._agent
            yield from (replace(outcome, agent=outcome.agent or whose) for outcome in outcomes)

    def with_outcome(self, trace: Trace) -> Trace:
        own = [each for each in self._outcomes.get(trace.id, ()) if each.agent in (None, trace.agent)]
        return replace(trace, success=own[-1].success) if own else trace

    def report(self, problem: Problem | str) -> None:
        self.problems += 1
        if self.problems <= _MOST_PROBLEMS_SHOWN:
            say(str(problem), stderr=True)

    def sum_up(self, fate: str) -> None:
        for flaw, number in self._flaws.most_common(_MOST_PROBLEMS_SHOWN):
            say(f"Never learned from, {counted(number, 'flawed trace')}: {flaw}", "yellow", stderr=True)
        outcomes = list(self.outcomes())
        if apart := [each for each in outcomes if each.agent not in self._agents_of[each.id]]:
            say(
                f"{len(apart):,} of {counted(len(outcomes), 'outcome')} had no trace in these files, such as "
                f"{apart[0].id!r} of the agent {apart[0].agent!r}. An outcome joins the trace of its id "
                "and agent whenever both have come.",
                stderr=True,
            )
        if self.problems:
            cut = (
                f"; the first {_MOST_PROBLEMS_SHOWN} are above"
                if self.problems > _MOST_PROBLEMS_SHOWN
                else ""
            )
            say(f"{counted(self.problems, 'line')} had problems{cut}. The rest were {fate}.", stderr=True)

    def _taken(self, trace: Trace) -> Trace:
        agent = self._own(trace.agent)
        marked = marked_fields(self.declared.tools.get(agent, {}).values())
        return replace(redact_trace(trace, marked), agent=agent)

    def _recognise(self, format: str) -> None:
        self.format = format

    def _noted(self, trace: Trace) -> Trace:
        self._flaws.update(trace.flaws)
        if trace.id in self._outcomes:
            self._agents_of[trace.id].add(trace.agent)
        return trace

    def _own(self, agent: str) -> str:
        return self._agent if agent == DEFAULT_AGENT else agent
