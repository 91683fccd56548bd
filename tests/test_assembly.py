"""Spans that come late, twice and out of order make the same episodes."""

import time
from functools import cache
from random import Random

import pytest
from msgspec.structs import replace

from broker import free_port
from exporting import conversations, encoded, evaluation, export
from fleet import Fleet, eventually
from runners import OnKafka
from trodden.events import OutcomeRecorded, SpansArrived, Topic
from trodden.readers.otlp.episodes import ID_ATTRIBUTES, episodes
from trodden.readers.otlp.spans import decode_logs, decode_traces
from trodden.store import Store
from trodden_cli.learning import learn
from trodden_cli.main import main
from trodden_cli.pipeline import Pipeline, no_progress
from trodden_services.historian import held_spans
from trodden_services.historian.history import open_history

QUIET, DAY = 60, 86_400
recorded = cache(lambda: conversations(3))


def spans():
    return decode_traces(encoded(recorded()), as_json=False)


def expected():
    found = {trace.id: trace.transcript for trace in episodes(spans())}
    assert sorted(found) == ["chat-0", "chat-1", "chat-2"]
    assert all(len(each.said) == 2 and len(each.calls) >= 3 for each in found.values())
    return found


def latest(events):
    ordered = sorted((event.case for event in events), key=lambda case: case.revision)
    return {case.trace.id: case.trace for case in ordered}


def transcripts(traces):
    return {name: trace.transcript for name, trace in traces.items() if trace.transcript.turns}


def arrived(some, at):
    return SpansArrived(
        id="spans", agent="desk", at=at, spans=tuple(some), id_attributes=ID_ATTRIBUTES, due=at + QUIET
    )


class Run:
    def __init__(self, history):
        self.history, self.now = history, time.time() + 1

    def take(self, *events, wait=QUIET):
        self.now += wait
        pipeline = Pipeline(self.history, self.now, None, no_progress)
        pipeline.admit(events)
        pipeline.assemble()
        self.history.expire(self.now)
        return latest(self.history.read([Topic.TRACES]))

    def send(self, some, **wait):
        return self.take(arrived(some, self.now), **wait)


@pytest.fixture
def run():
    recorded()
    with open_history(None) as history:
        yield Run(history)


@pytest.mark.parametrize("seed", range(4))
def test_spans_that_come_after_their_episode_was_assembled_revise_it(run, seed):
    twice = spans() * 2
    Random(seed).shuffle(twice)
    run.send(decode_logs(evaluation("pass", trace=spans()[-1].trace_id), as_json=True))
    for start in range(0, len(twice), 9):
        traces = run.send(twice[start : start + 9])
    assert transcripts(traces) == expected()
    assert (traces["chat-2"].success, traces["chat-1"].success) == (True, None)


def test_nothing_is_assembled_before_it_is_quiet(run):
    assert run.send(spans(), wait=QUIET - 1) == {}
    assert transcripts(run.take(wait=1)) == expected()


def test_a_trace_whose_conversation_is_named_late_leaves_no_episode_of_its_own(run):
    roots = [span for span in spans() if not span.parent_id]
    unnamed = [
        replace(span, attributes={k: v for k, v in span.attributes.items() if k not in ID_ATTRIBUTES})
        for span in spans()
        if span.parent_id
    ]
    assert len(run.send(unnamed)) == 6
    assert transcripts(run.send(roots)) == expected()


def test_a_success_does_not_cover_what_began_after_it(run):
    first = [span for span in spans() if span.trace_id == spans()[0].trace_id]
    run.send(first)
    outcome = OutcomeRecorded(id="outcome", agent="desk", at=run.now, trace="chat-0", success=True)
    assert run.take(outcome)["chat-0"].success
    later = [replace(s, start=s.start + 10**13, end=s.end + 10**13) for s in spans() if s not in first]
    assert run.send(later)["chat-0"].success is None


def test_spans_are_let_go_after_a_day_but_an_outcome_still_finds_its_episode(run):
    run.send(spans())
    assert run.history.spans.with_content()
    run.take(wait=DAY)
    assert not run.history.spans.with_content()
    assert transcripts(run.send(spans()[:3])) == expected()
    failed = decode_logs(evaluation("fail", trace=spans()[0].trace_id), as_json=True)
    assert run.send(failed)["chat-0"].success is False
    assert run.take(wait=31 * DAY) == {}
    assert run.history.spans.quiet_periods(["chat-0"]) == {}


def test_when_too_much_is_held_it_is_assembled_early_and_let_go(run, monkeypatch):
    monkeypatch.setattr(held_spans, "MOST_BYTES", 1)
    assert transcripts(run.send(spans(), wait=0)) == expected()
    assert not run.history.spans.with_content()


def test_forgetting_a_trace_drops_its_held_spans(tmp_path):
    store = Store.create(tmp_path / "store")
    store.send(arrived(spans(), time.time() - QUIET))
    learn(store.folder)
    assert main(["forget", "--trace", "chat-0", "--store", str(store.folder)]) == 0
    store.send(arrived(spans(), time.time() - QUIET))
    learn(store.folder)
    with open_history(store.history_file) as history:
        assert sorted(name for _, name in history.spans.quiet_periods(list(expected()))) == [
            "chat-1",
            "chat-2",
        ]
        assert sorted(latest(history.read([Topic.TRACES]))) == ["chat-1", "chat-2"]


@pytest.mark.kafka
def test_shuffled_duplicates_through_two_gateways_and_a_restart_give_the_same_episodes(kafka, tmp_path):
    twice = recorded() * 2
    Random(1).shuffle(twice)
    batches, ports = (
        [twice[start : start + 5] for start in range(0, len(twice), 5)],
        (free_port(), free_port()),
    )

    def send(some):
        for number, batch in enumerate(some):
            eventually(lambda: export(ports[number % 2], encoded(batch))[0] == 200)  # noqa: B023

    def on_kafka():
        return latest(OnKafka(kafka).read(Topic.TRACES))

    with Fleet(tmp_path, kafka, "gateway.quiet_seconds = 0.5") as fleet:
        historian, *gateways = (
            fleet.start("historian"),
            *(fleet.start("gateway", f"--port={p}") for p in ports),
        )
        eventually(lambda: all(gateway.logged("listening") for gateway in gateways))
        send(batches[:4])
        eventually(on_kafka)
        historian.kill()
        send(batches[4:])
        assert export(ports[0], evaluation("pass", "chat-2"), "/v1/logs", "application/json")[0] == 200
        fleet.start("historian")
        eventually(lambda: transcripts(traces := on_kafka()) == expected() and traces["chat-2"].success)
