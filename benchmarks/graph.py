"""How well a fitted graph's warnings tell failures, and how well it carries from one model to another.

python benchmarks/graph.py LEARN_TRACES HELD_OUT_TRACES TOOLS
"""

import gzip
import json
import sys
from collections import Counter

from trodden.events import Terms
from trodden.evidence import Case
from trodden.graph.cues import situation_at
from trodden.graph.ranking import Ranker
from trodden.graph.warnings import warnings_about
from trodden.readers.chat import trace_of
from trodden.readers.tools import read_catalogue
from trodden_services.proposer.graphs.fitting import fit_graph
from trodden_services.proposer.profile import Profile

FOLDS = 3
KINDS = {"loop": "looping", "failure": "has failed", "off the path": "went from", "skipped": "skipped"}


def traces_in(path):
    with gzip.open(path) as lines:
        return [trace_of(json.loads(line)) for line in lines]


def warned(graph, traces):
    counts = Counter()
    for trace in traces:
        calls = trace.transcript.calls
        ends = {call.turn: index + 1 for index, call in enumerate(calls)}.values()
        text = " ".join(warning for end in ends for warning in warnings_about(graph, calls[:end]))
        kinds = ["episodes", *["any"] * bool(text), *(kind for kind, words in KINDS.items() if words in text)]
        counts.update((kind, trace.success) for kind in kinds)
    return counts


def foreseen(graph, traces):
    ranker, first, three, turns = Ranker(graph), 0, 0, 0
    for transcript in (trace.transcript for trace in traces if trace.success):
        for turn, tool in {call.turn: call.name for call in reversed(transcript.calls)}.items():
            tools = [option.tool for option in ranker.options(situation_at(transcript, turn))]
            first, three, turns = first + (tool in tools[:1]), three + (tool in tools[:3]), turns + 1
    return f"{first / turns:.0%}, {three / turns:.0%} of {turns}" if turns else "none"


def main(learn_file, held_out_file, tools_file):
    learn, held_out, terms = (
        traces_in(learn_file),
        traces_in(held_out_file),
        Terms(read_catalogue(tools_file)),
    )

    def fitted(traces):
        return fit_graph(Profile([Case(trace) for trace in traces], terms))

    whole = fitted(learn)
    tasks, crossed = sorted({trace.task for trace in learn}), Counter()
    for fold in (set(tasks[first::FOLDS]) for first in range(FOLDS)):
        graph = fitted([trace for trace in learn if trace.task not in fold])
        crossed += warned(graph, [trace for trace in learn if trace.task in fold])
    for part, counts in ("held out", warned(whole, held_out)), ("cross-validated", crossed):
        for kind in "episodes", "any", *KINDS:
            print(f"{part}, {kind}: {counts[kind, False]} failed, {counts[kind, True]} successful")
    models = sorted({trace.model for trace in learn})
    print("learned from", *models, sep=" | ")
    for source in *models, "all":
        graph = whole if source == "all" else fitted([trace for trace in learn if trace.model == source])
        print(source, *(foreseen(graph, [t for t in held_out if t.model == m]) for m in models), sep=" | ")


if __name__ == "__main__":
    main(*sys.argv[1:])
