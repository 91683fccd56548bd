"""Look-ups in a scripted utility company, where arguments come from several places."""

from datetime import date
from random import Random

import pytest

from shop import Episode, alone, learned, opening, tool
from trodden import Memory
from trodden.readers.tools import catalogue_of
from trodden.store import Store

FIRST = ("Ana", "Bo", "Chidi", "Dara", "Emil", "Farah", "Gus", "Hana", "Ivo", "Juno", "Kai")
LAST = ("Ruiz", "Tam", "Okoro", "Zhou", "Park", "Novak", "Lund", "Haas", "Garcia", "Moss", "Quist")
APPLIANCES = ("Gas Boiler", "Heat Pump", "Solar Panel", "Storage Heater")
CATALOGUE = catalogue_of(
    [
        tool("outages", True),
        tool("find_account", True, full_name="string", born="string"),
        tool("get_meter", True, meter="string"),
        tool("get_usage", True, account="string", meter="string"),
        tool("get_manual", True, model="string"),
    ]
)


class Utility:
    def __init__(self, number):
        random = Random(number)
        self.name = f"{random.choice(FIRST)} {random.choice(LAST)}"
        self.born = date(1950 + number % 50, 1 + number % 12, 1 + number % 28)
        self.meters = {
            f"M{random.randrange(10**5, 10**6)}": f"{random.randrange(10**7):07}" for _ in range(4)
        }
        self.account = {
            "id": f"K{10_000 + number}",
            "meters": list(self.meters),
            "appliances": [
                {"name": name, "model": f"X{random.randrange(1000, 9999)}"} for name in APPLIANCES
            ],
        }

    def call(self, name, arguments):
        if name == "get_meter":
            return {"meter": arguments["meter"], "serial": self.meters[arguments["meter"]]}
        return self.account if name == "find_account" else {"level": 3}

    def says(self, request):
        return opening(
            f"Hello, my name is {self.name}, born {self.born:%B} {self.born.day}, {self.born.year}. {request}"
        )


def conversation(number):
    random, world = Random(-number), Utility(number)
    wanted, appliance = random.choice(list(world.meters)), random.choice(world.account["appliances"])
    thing, verb = appliance["name"].split()[-1].lower(), random.choice(["repair", "sell"])
    about_meter = number % 2
    request = (
        f"The meter with serial {world.meters[wanted]} runs fast."
        if about_meter
        else f"I want to {verb} my {thing}."
    )
    episode = Episode(world, world.says(request))
    episode.call("outages")
    episode.call("find_account", full_name=world.name, born=world.born.isoformat())
    if about_meter:
        next(meter for meter in world.meters if episode.call("get_meter", meter=meter)["meter"] == wanted)
        episode.call("get_usage", account=world.account["id"], meter=wanted)
    elif verb == "repair":
        episode.call("get_manual", model=appliance["model"])
    return episode.record(str(number), None)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("utility") / "store"
    return learned(folder, map(conversation, range(160)), sandbox=None, catalogue=CATALOGUE)


def made(store, world, request, name):
    return [
        call.arguments
        for call in alone(Memory.open(store), world, world.says(request))[1]
        if call.name == name
    ]


def test_a_read_that_opens_every_conversation_is_made_once(store):
    assert made(store, Utility(900), "Thank you.", "outages") == [{}]


def test_a_full_name_and_a_date_are_taken_from_free_text(store):
    world = Utility(901)
    assert made(store, world, "Thank you.", "find_account") == [
        {"full_name": world.name, "born": "1951-02-06"}
    ]


def test_it_reads_down_a_list_until_an_item_matches_and_joins_two_results(store):
    world = Utility(902)
    meters = list(world.meters)
    request = f"The meter with serial {world.meters[meters[1]]} runs fast."
    assert made(store, world, request, "get_meter") == [{"meter": meter} for meter in meters[:2]]
    assert made(store, world, request, "get_usage") == [{"account": "K10902", "meter": meters[1]}]


def test_the_users_words_choose_the_item_and_say_whether_it_is_wanted(store):
    world = Utility(903)
    assert made(store, world, "I want to repair my pump.", "get_manual") == [
        {"model": world.account["appliances"][1]["model"]}
    ]
    assert made(store, world, "I want to sell my pump.", "get_manual") == []


def test_no_look_up_holds_a_name_however_common(store):
    held = repr(Store(store).entries()).lower()
    assert not [name for name in (*FIRST, *LAST) if f"'{name.lower()}'" in held]
