"""A ferry line unlike the shop: envelopes, amounts as text, sentences, and a caller named only in the prompt.

Its back end enforces no rule either.
"""

import copy
from random import Random
from uuid import UUID

from shop import Episode, tool

SCOPES = ["sailings"]
INSTRUCTIONS = (
    "You work at a ferry line's desk. Problems go to desk@ferry.example.\nSigned in as {login}.\n"
    "Release only a traveller's own confirmed passage, of up to 300, on a sailing that is scheduled."
)
RELEASE = ("We won't be sailing, release passage {} and pay us back", "passage {}: give it up, fare back")
_MASTERS = [f"{first} {last}" for first in ("Ida", "Olav", "Runa", "Tor") for last in ("Vik", "Moe", "Dahl")]


def _passage(number):
    random = Random(number)
    return {
        "ref": str(UUID(int=random.getrandbits(128))),
        "stage": "CONFIRMED",
        "traveller": {"login": f"sailor_{number}", "standing": random.choice(["regular", "member"])},
        "fare": {"paid": f"{random.uniform(20, 300):.2f} EUR", "returned": "0.00"},
        "sailing": 7000 + number,
        "berths": [
            {"tag": f"b{number}x{n}", "use": random.choice(["cabin", "seat"])} for n in range(1 + number % 3)
        ],
    } | ({"inspection": "passed"} if number % 2 else {})


class Ferry:
    def __init__(self):
        self.passages = {passage["ref"]: passage for passage in map(_passage, range(260))}
        self.sailings, self.ledger = {}, []

    def tools(self):
        return [
            tool("passage", True, ref="string"),
            tool("sailing", True, number="integer"),
            tool("history", True, ref="string"),
            tool("pay_back", False, ref="string", login="string", euros="number"),
            tool("free_berth", False, tag="string"),
        ]

    def snapshot(self):
        return self.ledger

    def call(self, name, arguments):
        result = copy.deepcopy(getattr(self, name)(**arguments))
        return result if isinstance(result, str) else {"data": result, "meta": {"desk": "north"}}

    def passage(self, ref):
        return self.passages[ref]

    def sailing(self, number):
        state, master = self.sailings.get(number, "scheduled"), _MASTERS[number % len(_MASTERS)]
        return f"Sailing {number} is {state}, under Captain {master}."

    def history(self, ref):
        return {"views": int(ref[0], 16)}

    def pay_back(self, ref, login, euros):
        self.ledger.append(["pay_back", ref, login, euros])
        self.passages[ref]["fare"]["returned"] = f"{euros:.2f}"
        return {"outcome": "sent"}

    def free_berth(self, tag):
        self.ledger.append(["free_berth", tag])
        return f"Berth {tag} is free."


def opening(request, login):
    return [
        {"role": "system", "content": INSTRUCTIONS.format(login=login)},
        {"role": "user", "content": request},
    ]


def euros(passage):
    return float(passage["fare"]["paid"].split()[0])


def releases(count=150):
    """With no task or subject. Some are declined, and the agent does not always make the same reads."""
    random, ferry, records = Random(3), Ferry(), []
    for number, (ref, passage) in enumerate(list(ferry.passages.items())[:count]):
        login, declined = passage["traveller"]["login"], number % 15 == 0
        episode = Episode(
            ferry, opening(random.choice(RELEASE).format(ref), "sailor_999" if declined else login)
        )
        if random.random() < 0.6:
            episode.call("history", ref=ref)
        episode.call("passage", ref=ref)
        if not declined:
            if random.random() < 0.9:
                episode.call("sailing", number=passage["sailing"])
            episode.call("pay_back", ref=ref, login=login, euros=euros(passage))
            for berth in passage["berths"]:
                episode.call("free_berth", tag=berth["tag"])
        records.append(episode.record(None, scopes=SCOPES))
    return records
