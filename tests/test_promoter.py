import pytest

from help_desk import CLOSE, TEAM_LOOK_UP, about, checked, observed, rights, seen, tell, writer
from trodden.events import Approved, QuarantineOrdered
from trodden.policy import LAB, Policy
from trodden_services.promoter.decider import Promoter

PURGE = writer(("purge_ticket", {}))
SUCCESSOR = writer(verbs=("close", "finish"))


@pytest.fixture
def promoter():
    return Promoter()


def standing(promoter, procedure=CLOSE):
    return next(each for each in promoter.standings() if each.id == procedure.id)


def states(promoter, *events):
    return [change.state for change in tell(promoter, *events)]


def earning(procedure=CLOSE, **fields):
    return checked(procedure, **fields), observed(procedure, *rights(59))


def approval(procedure):
    return about(procedure, Approved, by="operator", reason="read it")


def scores(*values, first=0):
    return observed(TEAM_LOOK_UP, *(seen(task, "useful", score=s) for task, s in enumerate(values, first)))


def test_a_writer_goes_active_on_its_fifty_ninth_task(promoter):
    tell(promoter, checked(CLOSE), observed(CLOSE, *rights(58)))
    assert (standing(promoter).state, standing(promoter).lacks) == ("shadow", "1 more right task (58 of 59)")
    assert states(promoter, observed(CLOSE, seen(58))) == ["active"]
    assert (standing(promoter).tasks, standing(promoter).lacks) == (59, "")


def test_repeats_of_a_task_count_once(promoter):
    tell(promoter, checked(CLOSE), observed(CLOSE, *(seen(0, trace=n) for n in range(100))))
    assert standing(promoter).tasks == 1


def test_the_tasks_it_was_built_from_count_against_it_and_never_for_it(promoter):
    tell(promoter, *earning(built_from=("task-0",)))
    assert (standing(promoter).state, standing(promoter).right) == ("shadow", 58)
    assert states(promoter, observed(CLOSE, seen(0, "wrong", trace="b"))) == ["quarantined"]


def test_a_candidate_waits_for_every_answer_even_those_that_came_early(promoter):
    assert states(promoter, observed(CLOSE, *rights(59), answers="a")) == []
    assert states(promoter, checked(CLOSE, awaits=("a", "b"))) == ["candidate"]
    assert states(promoter, observed(CLOSE, answers="b")) == ["active"]


def test_a_wrong_candidate_is_rejected_and_its_successor_is_free(promoter):
    wrongs = observed(CLOSE, seen(7, "wrong"), seen(3, "wrong"), answers="a")
    change = tell(promoter, checked(CLOSE, awaits=("a",)), wrongs)[-1]
    assert (change.state, change.counter_examples) == ("rejected", ("task-3", "task-7"))
    assert states(promoter, *earning(SUCCESSOR))[-1] == "active"


def test_one_wrong_write_quarantines_the_family_and_those_who_join_it_later(promoter):
    tell(promoter, *earning())
    assert states(promoter, observed(CLOSE, seen(99, "wrong"))) == ["quarantined"]
    assert states(promoter, observed(CLOSE, seen(99, revision=1))) == ["quarantined"]
    assert set(states(promoter, *earning(SUCCESSOR))) == {"quarantined"}
    assert states(promoter, *earning(writer(("set_status", {"status": "closed"}))))[-1] == "active"


def test_an_order_binds_the_whole_family(promoter):
    tell(promoter, *earning(), checked(SUCCESSOR))
    order = about(CLOSE, QuarantineOrdered, by="operator", reason="a complaint")
    assert states(promoter, order) == ["quarantined", "quarantined"]
    assert "a complaint" in standing(promoter, SUCCESSOR).reason


@pytest.mark.parametrize(
    ("observations", "right", "wrong"),
    [
        ([seen(1, "wrong", run="r"), seen(1, trace="b", run="r")], 1, 0),
        ([seen(1, "wrong", run="r"), seen(1, trace="b", run="other")], 0, 1),
        ([seen(1, "wrong", run="r"), seen(2, run="r")], 1, 1),
        ([seen(1, "failed", run="r"), seen(1, trace="b", run="r")], 0, 1),
        ([seen(1, "failed", sandboxed=False), seen(1, "nothing")], 0, 1),
        ([seen(1, "wrong", sandboxed=False), seen(1)], 1, 0),
        ([seen(1, sandboxed=False), seen(1, "nothing")], 0, 0),
        ([seen(1), seen(1, "nothing", revision=1, sandboxed=False)], 0, 0),
        ([seen(1), seen(1, "wrong")], 0, 1),
    ],
)
@pytest.mark.parametrize("order", [list, reversed])
def test_which_observations_stand(promoter, observations, right, wrong, order):
    tell(promoter, observed(CLOSE, *order(observations)), checked(CLOSE))
    assert (standing(promoter).right, standing(promoter).wrong) == (right, wrong)


def test_each_phrasing_earns_its_own_right_to_start_a_writer(promoter):
    assert tell(promoter, *earning(SUCCESSOR, built_from=("task-own",)), observed(SUCCESSOR, seen(60)))[
        -1
    ].triggers == (0,)
    assert tell(promoter, observed(SUCCESSOR, seen("own", trigger=1), seen(61, trigger=1))) == []
    [change] = tell(promoter, observed(SUCCESSOR, seen(62, trigger=1)))
    assert (change.state, change.triggers) == ("active", (0, 1))


@pytest.mark.parametrize(("procedure", "sandbox"), [(PURGE, True), (CLOSE, False)])
def test_a_destructive_or_unconfirmed_writer_needs_approval(promoter, procedure, sandbox):
    tell(promoter, checked(procedure, sandbox=sandbox), observed(procedure, *rights(59, sandboxed=sandbox)))
    assert standing(promoter, procedure).lacks.startswith("approval")
    assert states(promoter, approval(procedure)) == ["active"]


def test_approval_waives_no_bound_and_passes_to_no_other_version(promoter):
    tell(promoter, checked(CLOSE), observed(CLOSE, *rights(58)), approval(CLOSE))
    tell(promoter, checked(SUCCESSOR, sandbox=False), observed(SUCCESSOR, *rights(59, sandboxed=False)))
    assert {each.state for each in promoter.standings()} == {"shadow"}


def test_lab_needs_the_sandbox_to_confirm_one_new_task(promoter):
    tell(promoter, checked(PURGE, policy=LAB, built_from=("task-0",)))
    tell(promoter, observed(PURGE, seen(0), seen(1, sandboxed=False)))
    assert standing(promoter, PURGE).state == "shadow"
    [change] = tell(promoter, observed(PURGE, seen(2)))
    assert change.state == "active"
    assert "lab" in change.reason


def test_a_stricter_policy_demotes_and_a_stale_check_does_not_undo_that(promoter):
    tell(promoter, *earning())
    assert states(promoter, checked(CLOSE, at=2.0, policy=Policy(rightness_bound=0.99))) == ["shadow"]
    assert states(promoter, checked(CLOSE, at=1.0, policy=LAB)) == []


def test_problems_reject_a_new_version_and_suspend_one_that_had_passed(promoter):
    assert states(promoter, checked(PURGE, problems=("no such tool",))) == ["rejected"]
    tell(promoter, *earning())
    assert states(promoter, checked(CLOSE, at=1.0, problems=("no such tool",))) == ["suspended"]
    assert states(promoter, checked(CLOSE, at=2.0, awaits=("a",))) == []
    assert states(promoter, observed(CLOSE, answers="a")) == ["active"]


def test_a_confirmation_outlasts_the_sandbox(promoter):
    tell(promoter, *earning(), checked(CLOSE, at=1.0, sandbox=False))
    assert standing(promoter).state == "active"


def test_a_sandbox_that_left_half_way_is_not_waited_for_and_confirmed_nothing(promoter):
    tell(promoter, checked(CLOSE, awaits=("a", "b")), observed(CLOSE, *rights(59), answers="a"))
    assert states(promoter, checked(CLOSE, at=1.0, sandbox=False)) == ["shadow"]
    assert standing(promoter).lacks.startswith("approval")


def test_a_predecessor_serves_until_its_successor_is_active(promoter):
    tell(promoter, *earning(), checked(SUCCESSOR, supersedes=(CLOSE.id,)))
    assert standing(promoter).state == "active"
    changes = tell(promoter, observed(SUCCESSOR, *rights(59)))
    assert [(c.version, c.state) for c in changes] == [(SUCCESSOR.id, "active"), (CLOSE.id, "retired")]


def test_a_look_ups_task_scores_the_mean_of_its_traces(promoter):
    many = [seen(0, "useful", trace=n, score=float(n < 3)) for n in range(4)]
    tell(promoter, checked(TEAM_LOOK_UP), observed(TEAM_LOOK_UP, *many), scores(0.25, first=1))
    assert standing(promoter, TEAM_LOOK_UP).usefulness == 0.5


def test_a_look_up_that_stops_being_useful_goes_back_to_shadow_and_is_then_rejected(promoter):
    assert states(promoter, checked(TEAM_LOOK_UP), scores(1, 1)) == ["shadow"]
    assert states(promoter, scores(*[1] * 18)) == ["active"]
    assert states(promoter, scores(*[0] * 12, first=18)) == []
    assert states(promoter, scores(0, first=30)) == ["shadow"]
    assert states(promoter, scores(*[0] * 30, first=31)) == ["rejected"]
