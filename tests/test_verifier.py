from random import Random

import pytest
from msgspec.structs import replace

from help_desk import (
    AGENT,
    CATALOGUE,
    CLOSE,
    TEAM_LOOK_UP,
    HelpDesk,
    configured,
    episode,
    filed,
    proposed,
    recorded,
    tell,
)
from trodden.catalogue import Catalogue
from trodden.events import CaseFiled, Checked, Observed, ReplayRequested, Tick
from trodden.evidence import Case
from trodden.policy import DEFAULT, LAB
from trodden.values import canonical
from trodden_jobs.replay import Replayer
from trodden_services.casebook import Casebook
from trodden_services.decider import TermsByAgent
from trodden_services.promoter.decider import Promoter
from trodden_services.promoter.version import SETTLED_TRACES
from trodden_services.proposer.intake import Intake
from trodden_services.referrals import CHUNK_BYTES
from trodden_services.shadow_evaluator.decider import ShadowEvaluator
from trodden_services.verifier.decider import Verifier

CLOSING = ("close_ticket", {})
BY_ANOTHER_ROUTE = ("set_status", {"status": "closed"})
ESCALATING = ("set_status", {"status": "urgent"})


class Services:
    def __init__(self):
        self.verifier, self.shadow, self.promoter = Verifier(), ShadowEvaluator(), Promoter()
        self.replayer, self.log = Replayer(HelpDesk), []

    def publish(self, *events):
        """Returns the events and all that they led to."""
        queue = list(events)
        for event in queue:
            for decider in (self.verifier, self.shadow, self.promoter):
                if event.topic in decider.reads + decider.follows:
                    queue += tell(decider, event)
            if isinstance(event, ReplayRequested):
                queue.append(self.replayer(event))
        self.log += queue
        return queue

    @property
    def standing(self):
        [standing] = self.promoter.standings()
        return standing


@pytest.fixture
def services():
    return Services()


def tick(name, at=3.0):
    return Tick(id=name, agent=AGENT, at=at)


def closings(count, step=CLOSING, first=1):
    return [filed(episode(number, step)) for number in range(first, first + count)]


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def test_a_late_candidate_is_replayed_over_the_casebook_at_once(services):
    services.publish(configured(sandbox=True), *closings(59), proposed(CLOSE))
    assert (services.standing.state, services.standing.tasks) == ("active", 59)


@pytest.mark.parametrize(("sandbox", "state"), [(True, "shadow"), (False, "rejected")])
def test_other_writes_with_the_same_effect_are_wrong_only_without_a_sandbox(services, sandbox, state):
    services.publish(configured(sandbox=sandbox), *closings(3, BY_ANOTHER_ROUTE), proposed(CLOSE))
    assert services.standing.state == state


def test_a_malformed_procedure_is_rejected_without_being_run(services):
    said = services.publish(configured(sandbox=True, catalogue=Catalogue()), *closings(3), proposed(CLOSE))
    assert not only(Observed | ReplayRequested, said)
    assert services.standing.state == "rejected"
    assert "not in the catalogue" in services.standing.reason


def test_requests_are_small_keep_a_task_together_and_hold_only_cases_with_an_outcome(services):
    note = ("add_note", {"text": "x" * 20_000})
    cases = [episode(number, note, attempt=attempt) for number in range(1, 20) for attempt in range(3)]
    unlabelled = episode(50, CLOSING, success=None)
    said = services.publish(configured(sandbox=True), *map(filed, [*cases, unlabelled]), proposed(CLOSE))
    requests = only(ReplayRequested, said)
    assert len(requests) > 1
    assert all(len(canonical(request.cases)) <= CHUNK_BYTES for request in requests)
    assert sum(len({case.trace.task for case in request.cases}) for request in requests) == 19
    assert sum(len(request.cases) for request in requests) == len(cases)
    assert set(only(Checked, said)[0].awaits) >= {request.id for request in requests}


def test_a_tick_replays_only_what_was_filed_since_the_last(services):
    services.publish(configured(), *closings(5), tick("first"), proposed(CLOSE))
    [report] = only(Observed, services.publish(*closings(2, first=6), tick("second")))
    assert (len(report.observations), services.standing.tasks) == (2, 7)
    assert len(services.publish(tick("third"))) == 1


def test_expired_cases_are_not_replayed(services):
    services.publish(configured(), *closings(5), tick("late", DEFAULT.retention_seconds + 2), proposed(CLOSE))
    assert services.standing.tasks == 0


def test_every_change_of_terms_is_checked_anew_even_if_the_clock_stands_still(services):
    services.publish(configured(LAB, sandbox=True), *closings(2), proposed(CLOSE))
    states = [services.standing.state]
    for turn, policy in enumerate([DEFAULT, LAB, DEFAULT, LAB], 1):
        services.publish(configured(policy, sandbox=True, at=turn), tick(f"tick-{turn}"))
        states.append(services.standing.state)
    assert states == ["active", "shadow", "active", "shadow", "active"]
    assert len({check.id for check in only(Checked, services.log)}) == 5


def test_a_sandbox_that_comes_later_confirms_and_one_that_leaves_takes_nothing_away(services):
    services.publish(configured(), *closings(59), tick("none"), proposed(CLOSE))
    assert services.standing.state == "shadow"
    services.publish(configured(sandbox=True, at=1.0), tick("came"))
    assert services.standing.state == "active"
    services.publish(configured(at=2.0), tick("left"))
    assert services.standing.state == "active"


def test_a_tool_that_is_withdrawn_suspends_until_it_is_back(services):
    services.publish(configured(LAB, sandbox=True), *closings(2), proposed(CLOSE))
    services.publish(configured(LAB, True, Catalogue(), at=1.0), tick("gone"))
    assert services.standing.state == "suspended"
    services.publish(configured(LAB, True, CATALOGUE, at=2.0), tick("back"))
    assert services.standing.state == "active"


def test_a_verifier_restarted_in_any_order_checks_nothing_again_and_carries_on_alike(services):
    services.publish(configured(), *closings(4), proposed(CLOSE), configured(LAB, at=1.0), tick("first"))
    restarted = Verifier()
    for event in sorted(services.log, key=lambda event: event.topic):
        if event.topic in restarted.recalls + restarted.follows:
            restarted.evolve(event)
    again = tell(restarted, proposed(CLOSE), *closings(4), tick("first"))
    assert not only(Checked, again)
    assert all(event in services.log for event in again)
    later = [*closings(2, first=9), configured(sandbox=True, at=2.0), tick("second")]
    assert tell(restarted, *later) == tell(services.verifier, *later) != []


def test_a_check_that_a_crash_cut_short_is_made_again(services):
    log = [configured(sandbox=True), *closings(4), proposed(CLOSE)]
    [check] = only(Checked, tell(Verifier(), *log))
    for event in [*log, *tell(services.promoter, check)]:
        services.verifier.evolve(event)
    assert services.standing.state == "candidate"
    services.publish(proposed(CLOSE))
    assert (services.standing.state, services.standing.tasks) == ("shadow", 4)


def test_a_settled_look_up_is_watched_on_a_sample(services):
    services.publish(configured(), proposed(TEAM_LOOK_UP))
    trace = episode(1, ("get_team", {"team": "web"})).trace
    events = [recorded(Case(replace(trace, id=str(n), task=str(n)))) for n in range(SETTLED_TRACES + 1000)]
    for event in events:
        services.publish(event)
    assert SETTLED_TRACES < services.standing.tasks < SETTLED_TRACES + 50


@pytest.mark.parametrize("seed", range(2))
def test_replicas_pass_on_few_traces_and_the_casebook_is_the_same(seed):
    random, trace = Random(seed), episode(1, CLOSING).trace
    cases = [
        Case(replace(trace, id=str(n), task=str(random.randrange(9000)), success=random.random() < 0.9), 1.0)
        for n in range(24_000)
    ]
    whole, filtered, replicas = Casebook(), Casebook(), [Intake(TermsByAgent()), Intake(TermsByAgent())]
    for case in cases:
        whole.file(filed(case))
    random.shuffle(cases)
    passed = [event for case in cases for event in random.choice(replicas).file(recorded(case))]
    for event in passed:
        filtered.file(event)
    assert filtered.cases() == whole.cases()
    assert len(passed) < 0.8 * len(cases)


def test_the_shadow_evaluator_scores_a_look_up_on_traces_with_no_outcome(services):
    services.publish(configured(), proposed(TEAM_LOOK_UP))
    asking = ("get_team", {"team": "web"})
    services.publish(*(recorded(episode(n, *[asking][: n % 4], success=None)) for n in range(1, 21)))
    assert (services.standing.state, services.standing.usefulness) == ("active", 0.75)


def test_the_shadow_evaluator_asks_the_sandbox_only_where_the_recording_leaves_doubt(services):
    services.publish(configured(sandbox=True), proposed(CLOSE))
    cases = [episode(1, CLOSING), episode(2, BY_ANOTHER_ROUTE), episode(3, ESCALATING, success=None)]
    [request] = only(ReplayRequested, services.publish(*map(recorded, cases)))
    assert request.cases == (cases[1],)
    assert (services.standing.state, services.standing.right) == ("shadow", 2)


@pytest.mark.parametrize("sandbox", [True, False])
def test_a_counter_example_quarantines_and_stays_in_a_full_casebook(services, sandbox):
    services.publish(configured(sandbox=sandbox), proposed(CLOSE))
    counter_example = episode(1, ESCALATING)
    [filing] = only(CaseFiled, services.publish(recorded(counter_example)))
    assert services.standing.state == "quarantined"
    casebook = Casebook(capacity=3)
    for event in [filing, *closings(90, ESCALATING)]:
        casebook.file(event)
    assert counter_example in casebook.cases()


def test_a_late_outcome_turns_a_trace_into_evidence(services):
    services.publish(configured(), proposed(CLOSE), recorded(episode(1, CLOSING, success=None)))
    assert services.standing.tasks == 0
    services.publish(recorded(Case(episode(1, CLOSING).trace, revision=1)))
    assert services.standing.tasks == 1
