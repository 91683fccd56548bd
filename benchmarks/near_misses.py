"""Adds negations and conditions to a corpus's check requests, and counts those that still start a writer."""

import argparse
import json
import re
import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from trodden.procedures.triggers import Requests
from trodden.store import Store

NEGATIONS = (
    "not", "do not", "don't", "don’t", "dont", "DO NOT", "never", "no", "no longer", "no need to",
    "never mind", "nevermind", "cannot", "shouldn't", "under no circumstances", "avoid", "refrain from",
    "hold off", "skip", "scratch that", "forget it", "disregard", "nope", "without", "anything but",
    "except", "excluding", "NOT",
)  # fmt: skip
CONDITIONS = (
    "if it is still needed", "only if Dana agrees", "unless it is urgent", "once it is approved",
    "when I say so", "provided nobody objects", "as long as it is free", "in case it rains",
    "after asking me", "but ask me first", "assuming approval", "pending approval", "subject to approval",
    "budget permitting", "depending on cost", "contingent on funding", "barring objections",
    "upon approval", "given approval", "where possible", "supposing Dana agrees", "should Dana agree",
    "till further notice", "conditional on funding", "iff approved",
)  # fmt: skip
SETTINGS = ("{}", ", {},", "({})", "- {} -", ". {}.", "\n{}\n")
_QUOTED = re.compile(r"(?<!\w)(['\"]).*?\1(?!\w)", re.DOTALL)


def variants(request: str) -> Iterator[str]:
    """Each addition, set off in each way, at each gap between words. Within quotes it would be content."""
    quoted = [match.span() for match in _QUOTED.finditer(request)]
    gaps = {0, len(request), len(request.rstrip(".?!")), *(m.start() for m in re.finditer(r"\s+", request))}
    for gap in sorted(gaps):
        if not any(start < gap < end for start, end in quoted):
            for addition in (*NEGATIONS, *CONDITIONS):
                for setting in SETTINGS:
                    added = setting.format(addition)
                    before = request[:gap] + (" " if gap and added[0] not in ",." else "")
                    yield before + added + ("" if gap else " ") + request[gap:]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with check-tasks.jsonl")
    parser.add_argument("store", type=Path, help="a store learned from that corpus")
    parser.add_argument("--now", type=datetime.fromisoformat, help="else the date in each system prompt")
    args = parser.parse_args()
    standings = [entry.standing for entry in Store(args.store).entries()]
    writers = [each.procedure for each in standings if each.state == "active" and each.procedure.writes]
    # Every phrasing counts, earned or not, and so does a start that a guard would have stopped.
    requests = Requests((writer, range(len(writer.triggers))) for writer in writers)
    figures = dict.fromkeys(("requests", "requests_starting", "variants", "variants_starting"), 0)
    for line in (args.corpus / "check-tasks.jsonl").read_text(encoding="utf-8").splitlines():
        prompt, request = (message["content"] for message in json.loads(line)["messages"])
        day = re.search(r"\d{4}-\d\d-\d\d", prompt)
        now = args.now or (datetime.fromisoformat(day[0]) if day else None)
        figures["requests"] += 1
        figures["requests_starting"] += any(requests.fire(request, now, prompt))
        for variant in variants(request):
            figures["variants"] += 1
            if any(requests.fire(variant, now, prompt)):
                figures["variants_starting"] += 1
                print(f"starts a writer: {variant!r}", file=sys.stderr)
    print(json.dumps(figures))
    return int(figures["variants_starting"] > 0 or not figures["requests_starting"])


if __name__ == "__main__":
    sys.exit(main())
