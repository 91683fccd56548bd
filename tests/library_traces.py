"""Trace files from the demo's library and its scripted agent, and the command line to learn from them."""

import json
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from trodden import Memory
from trodden.store import Store
from trodden_cli.demo.desk import serve
from trodden_cli.demo.visitors import Visitors
from trodden_cli.demo.world import ON_LOAN, Library

TRODDEN = [sys.executable, "-m", "trodden_cli"]
SANDBOX = "trodden_cli.demo.world:Library"


@cache
def records():
    """Enough for a look-up and a writer to go active under the default policy."""
    library = Library()
    visitors = Visitors(library)
    requests = [visitors.enquiry() for _ in range(40)] + [visitors.any_renewal() for _ in range(120)]
    with TemporaryDirectory() as folder:
        blank = Memory.open(folder, create=True)
        visits = [serve(request, library, blank) for request in requests]
    return [
        {"id": request.task, "task": request.task, "messages": visit.messages, "success": visit.success}
        for request, visit in zip(requests, visits, strict=True)
    ]


def write_traces(file: Path, traces, **fields) -> Path:
    file.write_text("".join(json.dumps(trace | fields) + "\n" for trace in traces))
    return file


def write_tools(file: Path) -> Path:
    file.write_text(json.dumps({"tools": Library().tools()}))
    return file


def standings(store: Path):
    return [entry.standing for entry in Store(store).entries()]


def active(store: Path, effect: str):
    return [each for each in standings(store) if each.state == "active" and each.effect == effect]


def looks_up(memory: Memory) -> bool:
    enquiry = "What do I have on loan? My email is reader3@example.org."
    return bool(memory.next([{"role": "user", "content": enquiry}]).calls)


def renews(memory: Memory) -> bool:
    """Whether memory alone sees a fresh request to renew through."""
    library = Library()
    request = Visitors(library).allowed_renewal()
    taught = {record["task"] for record in records()}
    loan = next(key for key, loan in library.loans.items() if key not in taught and loan["status"] == ON_LOAN)
    fresh = request._replace(text=request.text.replace(request.task, loan))
    return serve(fresh, library, memory).decisions[-1].done
