"""`trodden learn`."""

from argparse import ArgumentParser
from pathlib import Path

from trodden.readers.policy import read_policy
from trodden.readers.tools import read_catalogue
from trodden.store import Store
from trodden_cli.commands.arguments import add_policy, add_sandbox, add_store, add_tools
from trodden_cli.commands.summary import summarise
from trodden_cli.commands.terminal import say, stage_display
from trodden_cli.commands.trace_files import TraceFiles
from trodden_cli.learning import learn
from trodden_jobs.sandbox import load_sandbox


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
    files = TraceFiles(paths, agent)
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
    files.sum_up("learned from")
    if not reports:
        say("There were no traces to learn from.")
    for report in reports:
        summarise(report, store)
