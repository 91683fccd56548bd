"""How authority is lost, and the long way back, told to the deciders event by event."""

from random import Random

import pytest
from msgspec.structs import replace

from help_desk import (
    AGENT,
    CLOSE,
    TEAM_LOOK_UP,
    about,
    checked,
    configured,
    episode,
    filed,
    observed,
    proposed,
    recorded,
    seen,
    tell,
    writer,
)
from test_verifier import CLOSING, ESCALATING, Services, closings, tick
from trodden.events import Approved, Observed, QuarantineOrdered
from trodden.evidence import BROKEN, Case
from trodden.policy import DEFAULT, LAB
from trodden.trace import Call
from trodden_services.historian.revalidations import DOUBT_SECONDS, RevalidationSchedule
from trodden_services.promoter.decider import Promoter
from trodden_services.promoter.trends import SURE, Trends

DAY = 86_400
PURGE = writer(("purge_ticket", {}))


def standing(promoter, procedure=CLOSE):
    return next(each for each in promoter.standings() if each.id == procedure.id)


def rights(procedure, tasks, at, **fields):
    observations = tuple(seen(task, **{"arrived": at} | fields) for task in tasks)
    return about(procedure, Observed, at, observations=observations)


def approval(procedure, at):
    return about(procedure, Approved, at, by="operator", reason="read it")


def order(procedure, at, automatic=False):
    return about(procedure, QuarantineOrdered, at, by="somebody", reason="odd", automatic=automatic)


def stopped(procedure=CLOSE, automatic=True):
    promoter = Promoter()
    log = [checked(procedure), rights(procedure, range(59), 1.0), approval(procedure, 2.0)]
    log.append(order(procedure, 10.0, automatic))
    return promoter, log + tell(promoter, *log)


def test_the_way_back_is_a_revalidation_then_the_whole_gate_on_fresh_evidence_and_a_new_approval():
    promoter, log = stopped(PURGE)
    steps = [
        (rights(PURGE, [100], 11.0), "quarantined", "a revalidation"),
        (checked(PURGE, at=12.0, cause="quarantine", sandbox=False), "shadow", "58 more"),
        (rights(PURGE, range(101, 159), 13.0), "shadow", "approval"),
        (approval(PURGE, 14.0), "active", ""),
        (order(PURGE, 5.0), "quarantined", "an operator's"),
    ]
    for event, state, lacks in steps:
        log += [event, *tell(promoter, event)]
        restarted = Promoter()
        for each in Random(len(log)).sample(log, len(log)):
            restarted.evolve(each)
        assert restarted.standings() == promoter.standings()
        assert standing(promoter, PURGE).state == state
        assert standing(promoter, PURGE).lacks.startswith(lacks)


@pytest.mark.parametrize(
    "old",
    [
        rights(CLOSE, range(100, 200), 9.0),
        rights(CLOSE, range(100, 200), 20.0, began=9.0),
        rights(CLOSE, range(59), 20.0, trace="again"),
    ],
    ids=["arrived before", "began before", "seen before"],
)
def test_old_traces_never_lift_a_quarantine(old):
    promoter, _ = stopped()
    tell(promoter, checked(CLOSE, at=11.0, cause="operator", sandbox=False), old)
    assert (standing(promoter).state, standing(promoter).lacks) == ("quarantined", "fresh evidence")


def test_an_operators_quarantine_waits_for_an_operator_to_name_it():
    promoter, _ = stopped(automatic=False)
    tell(
        promoter, rights(CLOSE, range(100, 159), 11.0), checked(CLOSE, at=12.0, cause="sweep", sandbox=False)
    )
    assert standing(promoter).state == "quarantined"
    tell(promoter, checked(CLOSE, at=13.0, cause="operator", sandbox=False))
    assert standing(promoter).state == "active"


@pytest.mark.parametrize(("reason", "state"), [(BROKEN, "active"), ("the episode failed", "quarantined")])
def test_only_a_failed_postcondition_can_be_lived_down(reason, state):
    promoter = Promoter()
    tell(promoter, checked(CLOSE), rights(CLOSE, [99], 5.0, verdict="failed", reason=reason))
    tell(promoter, checked(CLOSE, at=6.0, cause="sweep", sandbox=False), rights(CLOSE, range(59), 7.0))
    assert standing(promoter).state == state


def test_a_successor_returns_on_fresh_evidence_and_later_ones_count_no_old_evidence_either():
    promoter, successor, later = Promoter(), writer(verbs=("finish",)), writer(verbs=("end",))
    tell(promoter, checked(CLOSE), rights(CLOSE, [99], 5.0, verdict="wrong"), checked(successor, at=6.0))
    tell(promoter, checked(successor, at=7.0, cause="quarantine", sandbox=False))
    tell(promoter, rights(successor, range(59), 8.0))
    said = tell(promoter, rights(later, range(100, 200), 4.0), checked(later, at=9.0))
    assert [standing(promoter, each).state for each in (CLOSE, successor)] == ["quarantined", "active"]
    assert [change.state for change in said] == ["candidate", "shadow"]


@pytest.mark.parametrize(
    "twin", [writer(("set_status", {"status": "closed"})), writer(verbs=("Close", "end"))]
)
def test_a_quarantined_procedure_does_not_return_under_a_new_id(twin):
    services, other = Services(), writer(("add_note", {"text": "seen"}), verbs=("note",))
    services.publish(configured(LAB, sandbox=True), *closings(3), proposed(CLOSE), order(CLOSE, 2.0))
    services.publish(proposed(twin), proposed(other))
    assert standing(services.promoter, twin).lacks.startswith("an operator's")
    assert standing(services.promoter, other).state == "shadow"


@pytest.mark.parametrize(("now", "state"), [(3.0, "rejected"), (DEFAULT.retention_seconds + 2, "shadow")])
def test_a_successor_meets_what_felled_its_ancestor_or_else_needs_approval(now, state):
    services, successor = Services(), writer(verbs=("close", "finish"))
    services.publish(configured(LAB, sandbox=True), filed(episode(9, ESCALATING)), proposed(CLOSE))
    fresh = [filed(replace(episode(n, CLOSING), arrived=now)) for n in (1, 2)]
    services.publish(*fresh, tick("later", now), proposed(successor))
    assert standing(services.promoter, successor).state == state
    assert state == "rejected" or "ancestors" in standing(services.promoter, successor).lacks


@pytest.fixture
def serving():
    services = Services()
    services.publish(configured(LAB, sandbox=True), *closings(3), proposed(CLOSE))
    assert services.standing.state == "active"
    return services


def due(services, now):
    schedule = RevalidationSchedule()
    for event in services.log:
        schedule.evolve(event)
    return schedule.requests(now)


@pytest.mark.parametrize(("sibling", "state"), [(True, "active"), (False, "quarantined")])
def test_a_failed_trace_stops_a_writer_at_once_but_its_sibling_may_still_excuse_it(serving, sibling, state):
    serving.publish(recorded(episode(9, CLOSING, success=False)))
    assert (serving.standing.state, due(serving, 2.0)) == ("suspended", [])
    if sibling:
        serving.publish(recorded(episode(9, CLOSING, attempt=1)))
    serving.publish(*due(serving, 2.0 + DOUBT_SECONDS))
    assert serving.standing.state == state


@pytest.mark.parametrize(
    ("answer", "success", "state"),
    [
        ('{"done": 1}', None, "quarantined"),
        ("Error: refused", True, "quarantined"),
        ('{"ok": true}', False, "quarantined"),
        ("503 Service Unavailable", False, "active"),
        ("Error: timed out", False, "active"),
    ],
)
def test_a_recorded_run_counts_against_it_unless_a_tool_was_down(serving, answer, success, state):
    case = episode(9, CLOSING, success=success, call_id=f"trd_{CLOSE.id}_step_")
    calls = case.trace.transcript.calls
    calls[-1] = replace(calls[-1], text=answer)
    calls.append(Call("the agent's retry", "close_ticket", {"number": 9}, 2, '{"ok": true}'))
    serving.publish(recorded(case), filed(case), tick("next"))
    assert serving.standing.state == state


def test_revalidation_falls_due_by_age_and_suspends_meanwhile(serving):
    assert due(serving, 6 * DAY) == []
    [request] = due(serving, 8 * DAY)
    said = serving.publish(request)
    assert [event.state for event in said if hasattr(event, "state")] == ["suspended", "active"]
    assert (request.agent, serving.standing.right, due(serving, 9 * DAY)) == (AGENT, 3, [])


def test_an_unanswered_revalidation_is_overdue_and_is_not_asked_for_twice_within_the_hour(serving):
    schedule = RevalidationSchedule()
    for event in serving.log:
        schedule.evolve(event)
    asked = [len(schedule.requests(8 * DAY + wait)) for wait in (0, 60, 3600)]
    assert (asked, schedule.overdue(DAY), schedule.overdue(8 * DAY)) == ([1, 0, 1], 0, 1)


def test_results_that_lose_a_field_suspend_what_relies_on_it_until_it_is_back():
    services = Services()
    services.publish(configured(), proposed(TEAM_LOOK_UP))

    def arrive(numbers, field):
        for number in numbers:
            case = replace(episode(number, ("get_team", {"team": "web"})), arrived=float(number))
            calls = case.trace.transcript.calls
            calls[0] = replace(calls[0], text=calls[0].text.replace('"team"', field))
            services.publish(recorded(case))
        return services.standing.state

    assert arrive(range(1, 60), '"team"') == arrive(range(60, 70), '"added": 1, "team"') == "active"
    assert arrive(range(70, 72), '"group"') == "active"
    assert arrive(range(72, 80), '"group"') == "suspended"
    assert "get_ticket" in services.standing.reason
    assert [request.cause for request in due(services, 200.0)] == ["doubt"]
    assert arrive([80], '"team"') == "active"


def watched(values, first, served):
    fields = (
        {"verdict": "nothing", "served": True, "success": value} if served else {"score": float(value)}
        for value in values
    )
    return [
        seen(n, **{"verdict": "useful", "sandboxed": False, "arrived": float(n)} | each)
        for n, each in enumerate(fields, first)
    ]


@pytest.mark.parametrize("served", [False, True], ids=["usefulness", "outcomes"])
@pytest.mark.parametrize(
    ("bad_first", "fair", "state"),
    [(5000, True, "quarantined"), (5000, False, "active"), (1, True, "active")],
)
def test_a_recent_fall_quarantines_after_thousands_of_good_tasks(served, bad_first, fair, state):
    good = watched([True] * 2000, 100, False) + watched([True] * 2000, 2100, served)
    observations = good + watched([False] * 20, bad_first, served)
    Random(0).shuffle(observations)
    promoter = Promoter()
    tell(promoter, checked(TEAM_LOOK_UP), observed(TEAM_LOOK_UP, *good[:50]))
    [*_, last] = tell(
        promoter, about(TEAM_LOOK_UP, Observed, observations=tuple(observations), fair=fair)
    ) or [None]
    assert standing(promoter, TEAM_LOOK_UP).state == state
    assert bool(last and last.settled) == (bad_first == 1)


@pytest.mark.parametrize("served", [False, True], ids=["usefulness", "outcomes"])
def test_a_settled_look_up_that_falls_off_is_caught_from_real_traces(served):
    services = Services()
    services.publish(configured(), proposed(TEAM_LOOK_UP))
    asking = ("get_team", {"team": "web"})

    def arrive(numbers, *steps, **fields):
        trace = episode(1, *steps, **fields).trace
        cases = [Case(replace(trace, id=str(n), task=str(n)), arrived=float(n)) for n in numbers]
        services.publish(*map(filed, cases), tick(str(numbers)))
        services.publish(*map(recorded, cases))
        return services.standing.state

    assert arrive(range(1, 700), asking) == "active"
    if served:
        state = arrive(range(700, 730), asking, success=False, call_id=f"trd_{TEAM_LOOK_UP.id}_step_")
    else:
        state = arrive(range(700, 730))
    assert (state, "fallen off" in services.standing.reason) == ("quarantined", True)


@pytest.mark.parametrize(("served", "rate"), [(False, 0.6), (True, 0.8)])
def test_a_steady_look_up_raises_no_alarm_however_often_it_is_looked_at(served, rate):
    random, trends = Random(1), Trends()
    for observation in watched([random.random() < rate for _ in range(3000)], 1, served):
        trends.add(observation)
        assert not trends.fall(None, (), 0.6, SURE)
