"""The embedded runner's delivery, seen through deciders that only keep notes."""

import pytest

from runners import SETTINGS, Noter, approval, tick
from trodden.events import Topic
from trodden_services.embedded import EmbeddedRunner
from trodden_services.historian.history import open_history


@pytest.fixture
def history():
    with open_history(None) as history:
        yield history


def test_what_one_decider_says_reaches_the_next_and_repeats_are_dropped(history):
    first, second = Noter([Topic.CASES], [Topic.SETTINGS], answer=approval), Noter([Topic.EVIDENCE])
    runner = EmbeddedRunner(history)
    runner.start(first, second)
    runner.publish([SETTINGS, tick("a"), tick("a"), tick("b")])
    runner.publish([tick("b")])
    assert (first.evolved, first.decided) == (["settings", "a", "b"], ["a", "b"])
    assert second.decided == ["after a", "after b"]


def test_a_restart_folds_what_is_recalled_and_followed_and_decides_nothing(history):
    EmbeddedRunner(history).publish([tick("a"), SETTINGS, approval(tick("a"))])
    decider = Noter([Topic.CASES, Topic.EVIDENCE], [Topic.SETTINGS], [Topic.CASES])
    EmbeddedRunner(history).start(decider)
    assert (decider.evolved, decider.decided) == (["a", "settings"], [])


def test_a_worker_answers_each_request_once(history):
    listener = Noter([Topic.EVIDENCE])
    runner = EmbeddedRunner(history, {Topic.CASES: approval})
    runner.start(listener)
    runner.publish([tick("a"), tick("a")])
    assert listener.decided == ["after a"]


def test_a_late_decider_catches_up_alone_and_all_hear_its_answers(history):
    early, late = Noter([Topic.CASES, Topic.EVIDENCE]), Noter([Topic.CASES], answer=approval)
    runner = EmbeddedRunner(history)
    runner.start(early)
    runner.publish([tick("a")])
    runner.start(late)
    runner.catch_up(history.read([Topic.CASES]), late)
    assert (early.decided, late.decided) == (["a", "after a"], ["a"])
