"""What only the Kafka runner has to deal with."""

import asyncio
import time

import pytest
from msgspec.structs import replace

from runners import Noter, OnKafka, approval, tick
from trodden.events import Observed, Topic
from trodden.evidence import Observation
from trodden_services.fleet.dead_letters import resend, waiting_letters
from trodden_services.fleet.deciding import merged
from trodden_services.fleet.publisher import Publisher


def observed(name, version, answers=""):
    seen = (Observation(task=name, trace=name, verdict="right"),)
    return Observed(
        id=name, agent="a", at=0.0, family="f", version=version, observations=seen, answers=answers
    )


def test_observations_merge_by_version_except_those_that_answer_a_request():
    first, other, answer = observed("1", "v"), observed("2", "w"), observed("3", "v", answers="request")
    second = observed("4", "v")
    union, *rest = merged([first, other, tick("t"), answer, second])
    assert union.observations == first.observations + second.observations
    assert union.id not in (first.id, second.id)
    assert rest == [other, tick("t"), answer]


class Fragile(Noter):
    """Raises on each of `failures` once, and says nothing sound after that."""

    def __init__(self, failures):
        super().__init__([Topic.CASES], recalls=[Topic.CASES], answer=approval)
        self._failures, self._damaged = failures, False

    def decide(self, event):
        if event.id in self._failures:
            self._failures.remove(event.id)
            self._damaged = True
            raise ValueError("out of its depth")
        return [] if self._damaged else super().decide(event)


@pytest.mark.kafka
def test_an_event_that_keeps_raising_is_put_aside_and_can_be_sent_again(kafka):
    runner, failures = OnKafka(kafka), ["once", "twice", "twice"]
    runner.run([lambda: Fragile(failures)], map(tick, ["a", "once", "b", "twice", "c"]))
    assert [event.id for event in runner.read(Topic.EVIDENCE)] == [
        "after a",
        "after once",
        "after b",
        "after c",
    ]
    (waiting,) = asyncio.run(waiting_letters(kafka))
    assert (waiting.letter.topic, waiting.letter.offset, waiting.letter.service) == ("cases", 3, "noter")
    assert "ValueError in decide" in waiting.letter.cause

    asyncio.run(resend(kafka, [waiting]))
    runner.run([lambda: Fragile(failures)], [])
    assert runner.read(Topic.EVIDENCE)[-1].id == "after twice"


@pytest.mark.kafka
def test_an_error_in_publishing_ends_the_runner_and_commits_nothing(kafka, monkeypatch):
    async def refuse(self, events):
        if (events := list(events)) and events[0].topic is Topic.EVIDENCE:
            raise OSError("no room")
        return await publish(self, events)

    runner, publish = OnKafka(kafka), Publisher.publish
    with monkeypatch.context() as patch, pytest.RaisesGroup(OSError, flatten_subgroups=True):
        patch.setattr(Publisher, "publish", refuse)
        runner.run([lambda: Noter([Topic.CASES], answer=approval)], [tick("a")])
    runner.run([lambda: Noter([Topic.CASES], answer=approval)], [])
    assert [event.id for event in runner.read(Topic.EVIDENCE)] == ["after a"]


@pytest.mark.kafka
def test_a_decision_that_outlasts_the_session_is_made_once(kafka):
    def ponder(event):
        until = time.monotonic() + 2 * kafka.session_seconds
        while time.monotonic() < until:
            pass
        return approval(event)

    decider = Noter([Topic.CASES], answer=ponder)
    OnKafka(kafka).run([lambda: decider], [tick("a")])
    assert decider.decided == ["a"]


@pytest.mark.kafka
def test_an_event_whose_answer_or_error_is_not_valid_unicode_is_put_aside(kafka):
    def garble(event):
        if event.id == "error":
            raise ValueError("\ud800")
        return replace(approval(event), reason="\ud800") if event.id == "answer" else approval(event)

    runner = OnKafka(kafka)
    runner.run([lambda: Noter([Topic.CASES], answer=garble)], map(tick, ["a", "answer", "b", "error", "c"]))
    assert [event.id for event in runner.read(Topic.EVIDENCE)] == ["after a", "after b", "after c"]
    causes = {each.letter.offset: each.letter.cause for each in asyncio.run(waiting_letters(kafka))}
    assert set(causes) == {1, 3}
    assert "its answer cannot be encoded" in causes[1]
