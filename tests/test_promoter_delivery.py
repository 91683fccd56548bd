"""Whatever the order and the repeats, the promoter grants only what the evidence supports."""

from collections import defaultdict
from random import Random

import pytest

from help_desk import TEAM_LOOK_UP, about, checked, observed, seen, tell, writer
from trodden.events import Approved, Checked, Observed, QuarantineOrdered
from trodden_services.promoter.decider import Promoter
from trodden_services.promoter.evidence_set import MOST_TRACES_OF_A_TASK, EvidenceSet

WRITERS = [
    writer(),
    writer(verbs=("finish",)),
    writer(("purge_ticket", {})),
    writer(("set_status", {"status": "closed"})),
]
SEEDS = range(60)


def history(random):
    events = [checked(TEAM_LOOK_UP)]
    events += [
        observed(TEAM_LOOK_UP, seen(task, "useful", score=random.uniform(0.5, 1))) for task in range(20)
    ]
    for procedure in WRITERS:
        sandbox = random.random() < 0.7
        verdicts = random.choices(["right", "nothing", "wrong"], [300, 6, 1], k=random.randint(58, 68))
        observations = [seen(task, verdict, sandboxed=sandbox) for task, verdict in enumerate(verdicts)]
        events.append(checked(procedure, sandbox=sandbox, built_from=("task-0",), awaits=("0", "1")))
        events += [observed(procedure, *observations[n::20], answers=str(n)) for n in range(20)]
        if random.random() < 0.5:
            events.append(about(procedure, Approved, by="operator", reason=""))
        if random.random() < 0.1:
            events.append(about(procedure, QuarantineOrdered, by="operator", reason=""))
    return events


def disordered(events, random):
    events = events + random.choices(events, k=len(events))
    random.shuffle(events)
    return events


def is_supported(procedure, delivered):
    """The default policy for writers, restated over the raw events."""
    own = [event for event in delivered if event.version == procedure.id]
    reports = [event for event in own if isinstance(event, Observed)]
    observations = [observation for report in reports for observation in report.observations]
    right = [each for each in observations if each.verdict == "right" and each.task != "task-0"]
    needs_approval = procedure.effect == "destructive" or not any(each.sandboxed for each in right)
    return (
        any(isinstance(event, Checked) for event in own)
        and {"0", "1"} <= {report.answers for report in reports}
        and len({each.task for each in right}) >= 59
        and all(each.verdict != "wrong" for each in observations)
        and (not needs_approval or any(isinstance(event, Approved) for event in own))
        and not any(isinstance(e, QuarantineOrdered) and e.family == procedure.family for e in delivered)
    )


def test_at_no_moment_is_a_writer_active_without_the_evidence_for_it():
    promotions = 0
    for seed in SEEDS:
        random, promoter, delivered, active, said = Random(seed), Promoter(), [], {}, []
        for event in disordered(history(random), random):
            delivered.append(event)
            for change in tell(promoter, event):
                said.append(change)
                active[change.version] = change.state == "active"
                promotions += change.state == "active" and change.procedure.writes
            if said:
                # Its own words come back late, and more than once.
                tell(promoter, random.choice(said))
            for procedure in WRITERS:
                if procedure.family == event.family and active.get(procedure.id):
                    assert is_supported(procedure, delivered), f"seed {seed}"
    assert promotions > len(SEEDS) / 2


@pytest.mark.parametrize("seed", range(20))
def test_shuffling_across_keys_and_repeating_changes_no_standing(seed):
    random = Random(seed)
    events, by_key = history(random), defaultdict(list)
    for event in events:
        by_key[event.key].append(event)
    in_order, shuffled, delivered = Promoter(), Promoter(), []
    tell(in_order, *events)
    for key in random.sample([event.key for event in events], len(events)):
        delivered.append(by_key[key].pop(0))
        tell(shuffled, delivered[-1], random.choice(delivered))
    assert shuffled.standings() == in_order.standings()


@pytest.mark.parametrize("seed", range(20))
def test_a_restart_decides_nothing_again_and_carries_on_alike(seed):
    random = Random(seed)
    events = disordered(history(random), random)
    stop = random.randrange(len(events))
    unbroken, restarted = Promoter(), Promoter()
    said = tell(unbroken, *events[:stop])
    for event in disordered(events[:stop] + said, random):
        restarted.evolve(event)
    assert tell(restarted, *events[:stop]) == []
    assert tell(restarted, *events[stop:]) == tell(unbroken, *events[stop:])
    assert restarted.standings() == unbroken.standings()


@pytest.mark.parametrize("seed", range(5))
def test_a_full_evidence_set_keeps_the_same_sample_in_any_order_and_every_wrong(seed):
    random = Random(seed)
    observations = [seen(f"{task:03}", sandboxed=150 <= task < 155) for task in range(200)]
    observations += [seen("000", "useful", trace=f"-{n:03}", score=float(n >= 50)) for n in range(100)]
    observations += [seen("199", "wrong", trace="b")]
    evidence = EvidenceSet(capacity=10)
    for observation in disordered(observations, random):
        evidence.add(observation)
    tally = evidence.tally(())
    assert MOST_TRACES_OF_A_TASK < 50
    assert (tally.right, list(tally.faults), tally.confirmed) == (10, ["task-199"], True)
    assert tally.scores == {0.0: 1}
