"""Lists, branches and pages, learned from a scripted agent under the default policy."""

import pytest

from depot import OWNERS, PAGE, Depot, asking, recorded
from shop import alone, learned
from trodden import Memory
from trodden.policy import LAB

TAUGHT = 170
PARCELS = list(Depot().parcels)[:260]


def by_owner(wording):
    return [(wording, {"owner": owner, "kilos": 8 + number % 17}) for number, owner in enumerate(OWNERS)]


def by_parcel(wording):
    return [(wording, {"parcel": code, "kilos": 8 + number % 17}) for number, code in enumerate(PARCELS)]


def fresh_outcomes(tmp_path, requests, act):
    """For each unseen request: whether memory finished it, and what the agent would have written."""
    memory = Memory.open(learned(tmp_path / "store", recorded(requests[:TAUGHT], act), sandbox=Depot))
    ours, theirs, outcomes = Depot(), Depot(), []
    for wording, values in requests[TAUGHT:]:
        ours.log, theirs.log = [], []
        decision, _ = alone(memory, ours, asking(wording.format(**values)))
        act(lambda name, **arguments: theirs.call(name, arguments), **values)
        assert ours.log == (theirs.log if decision.done else [])
        outcomes.append((decision.done, theirs.log))
    return outcomes


def finished(outcomes, which=lambda writes: True):
    done = [done for done, writes in outcomes if which(writes)]
    return sum(done) / len(done)


def nothing(writes):
    return not writes


def hold_heavy(call, owner, kilos):
    found = call("search", owner=owner)
    for parcel in found if isinstance(found, list) else ():
        if parcel["kilos"] > kilos:
            call("hold", parcel=parcel["id"])


def test_items_are_compared_with_an_input_and_an_empty_list_is_nothing_to_do(tmp_path):
    outcomes = fresh_outcomes(
        tmp_path, by_owner("Hold the parcels of {owner} over {kilos} kilos"), hold_heavy
    )
    assert finished(outcomes, bool) > 0.7
    assert finished(outcomes, nothing) > 0.9


@pytest.mark.parametrize("only_one", [False, True])
def test_each_item_is_read_and_those_that_fit_are_written_or_the_first_that_does(tmp_path, only_one):
    def act(call, owner, kilos):
        for code in call("list_ids", owner=owner):
            if call("get_parcel", parcel=code)["state"] == "waiting":
                call("hold", parcel=code)
                if only_one:
                    return

    assert finished(fresh_outcomes(tmp_path, by_owner("Stop deliveries for {owner}"), act), bool) > 0.7


@pytest.mark.parametrize("by", ["cursor", "page", "offset"])
def test_a_list_is_read_to_its_last_page(tmp_path, by):
    def act(call, owner, kilos):
        parcels, onward = [], {}
        while True:
            page = call(f"list_by_{by}", owner=owner, **onward)
            parcels += page["parcels"]
            if not page.get("next", page.get("more", len(page["parcels"]) == PAGE)):
                break
            onward = {
                by: {"cursor": page.get("next"), "page": len(parcels) // PAGE + 1}.get(by, len(parcels))
            }
        for parcel in parcels:
            call("hold", parcel=parcel["id"])

    outcomes = fresh_outcomes(tmp_path, by_owner("Hold everything for {owner}"), act)
    assert finished(outcomes, lambda writes: len(writes) > PAGE) > 0.9


def test_one_wording_leads_to_different_writes_by_state(tmp_path):
    def act(call, parcel, kilos):
        call("hold" if call("get_parcel", parcel=parcel)["state"] == "waiting" else "recall", parcel=parcel)

    outcomes = fresh_outcomes(tmp_path, by_parcel("Stop the parcel {parcel}"), act)
    assert finished(outcomes, lambda writes: writes[0][0] == "hold") > 0.9
    assert finished(outcomes, lambda writes: writes[0][0] == "recall") > 0.9


def holding_if_heavy(answer):
    def act(call, parcel, kilos):
        if call("get_parcel", parcel=parcel)["kilos"] <= kilos:
            return answer
        call("hold", parcel=parcel)
        return "It is held."

    return act


def test_a_condition_of_the_request_that_does_not_hold_is_nothing_to_do(tmp_path):
    requests = by_parcel("Hold {parcel} if it weighs more than {kilos} kilos")
    outcomes = fresh_outcomes(tmp_path, requests, holding_if_heavy("It is light, so I left it."))
    assert finished(outcomes, bool) > 0.9
    assert finished(outcomes, nothing) > 0.8


@pytest.mark.parametrize(
    ("wording", "answer"),
    [
        ("Hold {parcel} if it weighs more than {kilos} kilos", "I cannot hold that parcel."),
        ("Hold {parcel} for me", "That is all."),
    ],
)
def test_what_the_agent_declined_is_handed_back(tmp_path, wording, answer):
    requests = [
        (text, values | {"kilos": 15 + n % 2 * ("if" in text)})
        for n, (text, values) in enumerate(by_parcel(wording))
    ]
    outcomes = fresh_outcomes(tmp_path, requests, holding_if_heavy(answer))
    assert finished(outcomes, bool) > 0.5
    assert finished(outcomes, nothing) == 0


@pytest.mark.parametrize("shortcuts", [TAUGHT, 25])
def test_of_two_routes_to_one_state_the_shorter_is_kept(tmp_path, shortcuts):
    requests = by_owner("Hold everything for {owner}")

    def roundabout(call, owner, kilos):
        for code in call("list_ids", owner=owner):
            call("hold", parcel=call("get_parcel", parcel=code)["id"])

    def direct(call, owner, kilos):
        hold_heavy(call, owner, 0)

    records = recorded(requests[:shortcuts], direct) + recorded(requests[:TAUGHT], roundabout)
    memory, depot = Memory.open(learned(tmp_path / "store", records, sandbox=Depot)), Depot()
    owner = next(owner for owner in OWNERS[TAUGHT:] if len(depot.of(owner)) == 3)
    decision, calls = alone(memory, depot, asking(f"Hold everything for {owner}"))
    assert decision.done
    assert [call.name for call in calls][1:] == ["hold"] * 3


@pytest.mark.parametrize(
    ("wording", "done"), [("Hold all the parcels of", True), ("Hold the parcel of", False)]
)
def test_a_wording_that_only_met_single_items_takes_several_if_it_says_all(tmp_path, wording, done):
    depot = Depot()
    requests = by_owner(wording + " {owner}")
    single = [request for request in requests if len(depot.of(request[1]["owner"])) == 1]
    records = recorded(single[:6], lambda call, owner, kilos: hold_heavy(call, owner, 0))
    memory = Memory.open(learned(tmp_path / "store", records, sandbox=Depot, policy=LAB))
    owner = next(owner for owner in OWNERS if len(depot.of(owner)) == 2)
    decision, _ = alone(memory, depot, asking(f"{wording} {owner}"))
    assert (decision.done, len(depot.log)) == (done, 2 * done)
