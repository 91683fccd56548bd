"""`trodden send`."""

import time
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

import msgspec

from trodden.api import BATCH_BYTES, BATCH_LINES, LARGEST_BODY, Receipt
from trodden.client import UnavailableError
from trodden.errors import TroddenError
from trodden.readers.chat import record_of
from trodden.remote.outbox import Letter
from trodden.remote.pauses import pause
from trodden_cli.commands.reach import add_gateway, client_of
from trodden_cli.commands.terminal import counted, say, stage_display
from trodden_cli.commands.trace_files import TraceFiles, add_outcomes, add_paths

Refused: TypeAlias = defaultdict[tuple[str, str], list[str]]
"""Ids, by what they are of and why it was refused."""
Route: TypeAlias = Callable[[Iterable[bytes], str | None], Receipt]


def register(parser: ArgumentParser) -> None:
    add_paths(parser, "*")
    add_outcomes(parser)
    add_gateway(parser)
    parser.add_argument("--agent", help="the agent of traces that name none; left out, the token's")
    parser.add_argument(
        "--patience",
        type=float,
        default=60.0,
        metavar="SECONDS",
        help="how long to keep trying while the gateway is unavailable (60)",
    )
    parser.set_defaults(run=run)


def run(given: Namespace) -> int:
    if not given.paths and not given.outcomes:
        raise TroddenError("there is nothing to send; give trace files, --outcomes FILE, or both")
    client, files = (
        client_of(given),
        TraceFiles(given.paths, given.agent, given.outcomes, given.conversation_id),
    )
    refused: Refused = defaultdict(list)
    outcomes = (Letter(each.id, msgspec.json.encode(each)) for each in files.outcomes())
    traces = _deliver("trace", _letters(files, refused), client.send_episodes, given, refused)
    verdicts = _deliver("outcome", outcomes, client.send_outcomes, given, refused)
    files.sum_up("read")
    for (noun, cause), (first, *others) in refused.items():
        more = f" and {counted(len(others), 'other')}" if others else ""
        say(f"Not sent, {noun} {first}{more}: {cause}", stderr=True)
    if any(files.declared.tools.values()):
        say(
            "The `tools` in these traces are ignored: in a fleet, only an operator says which tools are "
            "read-only. If the fleet has no catalogue yet, put them in a file and run:\n"
            f"  trodden configure --url {client.url} --tools FILE --policy default",
            stderr=True,
        )
    besides = f" and {counted(verdicts, 'outcome')}" if given.outcomes else ""
    say(f"Sent {counted(traces, 'trace')}{besides} to {client.url}.")
    return 1 if refused else 0


def _deliver(noun: str, letters: Iterable[Letter], route: Route, given: Namespace, refused: Refused) -> int:
    sent = 0
    with stage_display() as progress:
        for batch in _batches(letters):
            progress(f"Sending {noun}s", sent, None)
            try:
                receipt = _send(route, batch, given.agent, given.patience)
            except TroddenError as error:
                again = f"; {counted(sent, noun)} had gone, and sending them again adds nothing twice"
                raise TroddenError(f"{error}{again if sent else ''}") from None
            sent += receipt.accepted
            for rejection in receipt.rejected:
                refused[noun, rejection.error].append(batch[rejection.line - 1].about)
    return sent


def _letters(files: TraceFiles, refused: Refused) -> Iterator[Letter]:
    for trace in files.traces():
        line = msgspec.json.encode(record_of(trace))
        if len(line) <= LARGEST_BODY:
            yield Letter(trace.id, line)
        else:
            refused["trace", f"it is larger than {LARGEST_BODY // 2**20} MiB"].append(trace.id)


def _batches(letters: Iterable[Letter]) -> Iterator[list[Letter]]:
    batch: list[Letter] = []
    size = 0
    for letter in letters:
        if batch and (size + len(letter.line) > BATCH_BYTES or len(batch) == BATCH_LINES):
            yield batch
            batch, size = [], 0
        batch.append(letter)
        size += len(letter.line)
    if batch:
        yield batch


def _send(route: Route, batch: list[Letter], agent: str | None, patience: float) -> Receipt:
    deadline, failures = time.monotonic() + patience, 0
    while True:
        try:
            return route([letter.line for letter in batch], agent)
        except UnavailableError as error:
            if time.monotonic() >= deadline:
                raise
            if not failures:
                say(f"{error}. Trying for up to {patience:g} s.", stderr=True)
            failures += 1
            time.sleep(pause(failures, error.retry_after))
