"""What a decider may rely on, whichever runner drives it."""

import pytest

from runners import SETTINGS, Embedded, Noter, OnKafka, approval, tick
from shop import Shop, receipts
from trodden.events import Configured, QuarantineOrdered, Terms, Tick, Topic
from trodden.evidence import Case
from trodden.readers.chat import trace_of
from trodden.readers.tools import catalogue_of
from trodden_cli.serving.services import DECIDERS
from trodden_jobs.replay import Replayer
from trodden_services.historian.history import open_history
from trodden_services.historian.joiner import recorded
from trodden_services.promoter.decider import Promoter


@pytest.fixture(params=["embedded", pytest.param("kafka", marks=pytest.mark.kafka)])
def runner(request):
    if request.param == "kafka":
        yield OnKafka(request.getfixturevalue("kafka"))
        return
    with open_history(None) as history:
        yield Embedded(history)


def test_what_one_decider_says_reaches_the_next_in_the_order_of_its_key(runner):
    first = Noter([Topic.CASES], answer=approval, name="first")
    second = Noter([Topic.EVIDENCE], name="second")
    names = [str(number) for number in range(1200)]
    runner.run([lambda: first, lambda: second], map(tick, names))
    assert first.decided == names
    assert second.decided == [f"after {name}" for name in names]


def test_what_is_followed_is_known_before_a_later_decision_and_is_not_decided(runner):
    decider = Noter([Topic.CASES], [Topic.SETTINGS])
    runner.run([lambda: decider], [tick("a")], [SETTINGS], [tick("b")])
    assert (decider.evolved, decider.decided) == (["a", "settings", "b"], ["a", "b"])


def test_a_restart_folds_what_is_recalled_and_followed_and_decides_only_what_is_new(runner):
    before, after = (Noter([Topic.CASES, Topic.EVIDENCE], [Topic.SETTINGS], [Topic.CASES]) for _ in range(2))
    runner.run([lambda: before], [tick("a"), SETTINGS, approval(tick("a"))])
    runner.run([lambda: after], [tick("b")])
    assert (set(after.evolved), after.decided) == ({"a", "settings", "b"}, ["b"])


def test_a_topic_may_be_both_read_and_followed(runner):
    decider = Noter([Topic.CASES], [Topic.CASES])
    runner.run([lambda: decider], [tick("a")], [tick("b")])
    assert (set(decider.evolved), decider.decided) == ({"a", "b"}, ["a", "b"])


def test_a_worker_answers_a_topic_that_the_decider_does_not_read(runner):
    listener = Noter([Topic.EVIDENCE])
    runner.run([lambda: listener], [tick("a")], workers={Topic.CASES: approval})
    assert (listener.evolved, listener.decided) == (["after a"], ["after a"])


def test_a_writer_earns_its_authority_counts_each_task_once_and_loses_it_to_a_quarantine(runner):
    def run(*waves):
        runner.run(list(DECIDERS.values()), *waves, workers={Topic.REPLAYS: Replayer(Shop)})

    def writer():
        promoter = Promoter()
        for event in runner.read(Topic.EVIDENCE, Topic.LIFECYCLE):
            promoter.evolve(event)
        (standing,) = (each for each in promoter.standings() if each.effect == "write")
        return standing

    traces = [recorded(Case(trace_of(record), 1.0), 1.0) for record in receipts(120)]
    terms = Terms(catalogue_of(Shop().tools()), sandbox=True)
    run([Configured(id="terms", agent="default", at=1.0, terms=terms)], traces[:90], [tick_at(2.0)])
    learned = writer()
    assert (learned.state, learned.confirmed, learned.tasks) == ("active", True, 90 - len(learned.built_from))

    order = QuarantineOrdered(
        id="stop", agent="default", at=4.0, family=learned.family, version=learned.id, by="", reason="test"
    )
    run(traces[60:], traces[60:], [tick_at(3.0)], [order])
    assert (writer().state, writer().tasks) == ("quarantined", learned.tasks + 30)


def tick_at(time):
    return Tick(id=str(time), agent="default", at=time)
