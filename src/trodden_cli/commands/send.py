"""`trodden send`."""

import time
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from trodden.api import BATCH_BYTES, BATCH_LINES, LARGEST_BODY, Receipt
from trodden.client import Client, UnavailableError
from trodden.errors import TroddenError
from trodden.readers.chat import record_of
from trodden.remote.outbox import Letter
from trodden.remote.pauses import pause
from trodden_cli.commands.reach import add_gateway, client_of
from trodden_cli.commands.terminal import counted, say, stage_display
from trodden_cli.commands.trace_files import TraceFiles


def register(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="JSON Lines of chat traces, plain or gzipped, or folders of them",
    )
    add_gateway(parser)
    parser.add_argument("--agent", help="the agent of traces that name none; left out, the token's")
    parser.add_argument(
        "--patience",
        type=float,
        default=60.0,
        metavar="SECONDS",
        help="how long to keep trying while the gateway is unavailable (60)",
    )
    parser.set_defaults(run=lambda given: run(given.paths, client_of(given), given.agent, given.patience))


def run(paths: list[Path], client: Client, agent: str | None, patience: float) -> int:
    files, sent = TraceFiles(paths, agent), 0
    refused: defaultdict[str, list[str]] = defaultdict(list)
    with stage_display() as progress:
        for batch in _batches(_letters(files, refused)):
            progress("Sending traces", sent, None)
            try:
                receipt = _send(client, batch, agent, patience)
            except TroddenError as error:
                again = f"; {counted(sent, 'trace')} had gone, and sending them again adds nothing twice"
                raise TroddenError(f"{error}{again if sent else ''}") from None
            sent += receipt.accepted
            for rejection in receipt.rejected:
                refused[rejection.error].append(batch[rejection.line - 1].about)
    files.sum_up("read")
    for cause, (first, *others) in refused.items():
        more = f" and {counted(len(others), 'other')}" if others else ""
        say(f"Not sent, trace {first}{more}: {cause}", stderr=True)
    if any(files.declared.tools.values()):
        say(
            "The `tools` in these traces are ignored: in a fleet, only an operator says which tools are "
            "read-only. If the fleet has no catalogue yet, put them in a file and run:\n"
            f"  trodden configure --url {client.url} --tools FILE --policy default",
            stderr=True,
        )
    say(f"Sent {counted(sent, 'trace')} to {client.url}.")
    return 1 if refused else 0


def _letters(files: TraceFiles, refused: defaultdict[str, list[str]]) -> Iterator[Letter]:
    for trace in files.traces():
        line = msgspec.json.encode(record_of(trace))
        if len(line) <= LARGEST_BODY:
            yield Letter(trace.id, line)
        else:
            refused[f"it is larger than {LARGEST_BODY // 2**20} MiB"].append(trace.id)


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


def _send(client: Client, batch: list[Letter], agent: str | None, patience: float) -> Receipt:
    deadline, failures = time.monotonic() + patience, 0
    while True:
        try:
            return client.send_episodes([letter.line for letter in batch], agent)
        except UnavailableError as error:
            if time.monotonic() >= deadline:
                raise
            if not failures:
                say(f"{error}. Trying for up to {patience:g} s.", stderr=True)
            failures += 1
            time.sleep(pause(failures, error.retry_after))
