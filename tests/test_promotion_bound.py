from collections import Counter
from random import Random

import pytest

from help_desk import CLOSE, TEAM_LOOK_UP, checked, observed, seen, tell
from trodden.policy import DEFAULT, Policy
from trodden_services.promoter import bound
from trodden_services.promoter.decider import Promoter


def is_ever_promoted(procedure, policy, observations):
    """The promoter looks after every observation."""
    promoter = Promoter()
    tell(promoter, checked(procedure, policy=policy))
    for observation in observations:
        for change in tell(promoter, observed(procedure, observation)):
            if change.state != "shadow":
                return change.state == "active"
    return False


def writer_promotions(rightness, runs):
    random = Random(1)
    return sum(
        is_ever_promoted(
            CLOSE,
            DEFAULT,
            (seen(task, "right" if random.random() < rightness else "wrong") for task in range(99)),
        )
        for _ in range(runs)
    )


def look_up_promotions(policy, score, runs, tasks):
    random = Random(2)
    return sum(
        is_ever_promoted(
            TEAM_LOOK_UP, policy, (seen(task, "useful", score=score(random)) for task in range(tasks))
        )
        for _ in range(runs)
    )


def test_a_writer_just_under_the_threshold_is_promoted_in_at_most_one_run_in_twenty():
    assert 0 < writer_promotions(0.945, runs=2000) <= 0.05 * 2000


def test_a_writer_well_over_the_threshold_is_mostly_promoted():
    assert writer_promotions(0.999, runs=100) >= 85


@pytest.mark.parametrize(
    "policy",
    [DEFAULT, Policy(usefulness=0.3)],
    ids=["default", "with nothing but the bound to stop it"],
)
@pytest.mark.parametrize(
    "score",
    [lambda random: float(random.random() < 0.295), lambda random: random.choice([0, 0, 0.25, 0.25, 0.98])],
    ids=["all or nothing", "in part"],
)
def test_a_look_up_just_under_the_bound_is_promoted_in_at_most_one_run_in_twenty(policy, score):
    assert look_up_promotions(policy, score, runs=300, tasks=100) <= 0.05 * 300


def test_a_useful_look_up_is_promoted_within_thirty_tasks():
    assert look_up_promotions(DEFAULT, lambda random: float(random.random() < 0.8), runs=100, tasks=30) >= 95


def test_fifty_nine_tasks_are_the_fewest_that_reach_the_default_bound():
    assert bound.tasks_needed(0.95, 0.95) == 59
    assert bound.rightness_bound(58, 0.95) < 0.95 <= bound.rightness_bound(59, 0.95)


def test_the_bound_that_is_shown_is_the_one_that_the_gate_uses():
    scores = Counter({1.0: 30, 0.5: 7, 0.0: 9})
    shown = bound.usefulness_bound(scores, 0.95)
    assert 0.3 < shown < bound.mean(scores)
    assert bound.surely_above(scores, shown, 0.95)
    assert not bound.surely_above(scores, shown + 0.001, 0.95)
