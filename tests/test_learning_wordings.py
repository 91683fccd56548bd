"""What a request's words may look like, learned from a scripted agent."""

from datetime import datetime

import pytest

from shop import Episode, alone, learned, opening, tool
from trodden import Memory
from trodden.policy import LAB
from trodden.procedures.matching import PhrasingMatcher
from trodden.procedures.model import Phrasing, Slot

WEDNESDAY = datetime(2030, 5, 8)


class Studio:
    def __init__(self):
        self.done = []

    def tools(self):
        return [
            tool("get_invoice", True, invoice="string"),
            tool("credit", False, invoice="string", amount="number"),
            tool("void", False, invoice="string"),
            tool("export", False, team="string", first="string", last="string"),
            tool("print", False, poster="string", paper="string"),
            tool("book", False, room="string", event="string"),
            tool("note", False, room="string", text="string"),
        ]

    def snapshot(self):
        return self.done

    def call(self, name, arguments):
        if name == "get_invoice":
            return {"total": int(arguments["invoice"][-3:]) * 2}
        self.done.append([name, arguments])
        return "Done."


def tasks():
    for n, opener in enumerate(["Can you void", "Please void", "Void", "I need to void"]):
        yield f"{opener} invoice {'INV-' * (n % 2)}{410 + n}", [("void", {"invoice": f"INV-{410 + n}"})]
    for n, rate in enumerate([10, 25, 40]):
        invoice = {"invoice": f"INV-{310 + n}"}
        credit = invoice | {"amount": (310 + n) * 2 * rate / 100}
        yield f"Credit {rate}% of INV-{310 + n}", [("get_invoice", invoice), ("credit", credit)]
    for team in "red", "blue", "green":
        days = {"first": "2030-04-01", "last": "2030-04-30"}
        yield f"Export the hours of team {team} for last month", [("export", {"team": team} | days)]
    for n, papers in enumerate([["matte", "glossy"], ["canvas"], ["glossy", "canvas"], ["matte"]]):
        calls = [("print", {"poster": f"P-{n}7", "paper": paper}) for paper in papers]
        yield f"Print P-{n}7 on {' and '.join(papers)}", calls
    names = {name: name for name in ("Board of Trade", "Hall of Fame", "Spring Fair")} | {
        "open day": "Open Day"
    }
    for n, (said, name) in enumerate(names.items()):
        yield f"Book {said} into R-{n}1", [("book", {"room": f"R-{n}1", "event": name})]
    for n in range(3):
        yield f"Run off P-{n}8 on the cheapest stock", [("print", {"poster": f"P-{n}8", "paper": "matte"})]
        text = "Call me tomorrow if it leaks."
        yield f"Leave R-{n}2 the note '{text} Make it quick", [("note", {"room": f"R-{n}2", "text": text})]


@pytest.fixture(scope="module")
def memory(tmp_path_factory):
    records = []
    for request, calls in tasks():
        episode = Episode(Studio(), opening(request))
        for name, arguments in calls:
            episode.call(name, **arguments)
        records.append(episode.record(request))
    return Memory.open(learned(tmp_path_factory.mktemp("studio") / "store", records, Studio, policy=LAB))


def written(memory, request):
    studio = Studio()
    alone(memory, studio, opening(request))
    return [list(arguments.values()) for _, arguments in studio.done]


@pytest.mark.parametrize(
    ("asked", "writes"),
    [
        ("Hi, could you please void invoice INV-977? Thanks!", [["INV-977"]]),
        ("void invoice 977 please", [["INV-977"]]),
        ("Can you not void invoice 977", []),
        ("Void invoice 977. Can you do that tomorrow?", []),
        ("Credit 15% of INV-311", [[93.3, "INV-311"]]),
        ("Export the hours of team gold for this month", [["2030-05-01", "2030-05-31", "gold"]]),
        ("Print P-97 on canvas, glossy and matte", [[p, "P-97"] for p in ("canvas", "glossy", "matte")]),
        ("Print P-97 on canvas or matte", []),
        ("Book Tour of Kent into R-91", [["Tour of Kent", "R-91"]]),
        ("Run off P-98 on the cheapest stock", []),
        ("Book staff party into R-91", []),
        (
            "Leave R-92 the note 'Call me tomorrow if it leaks. Make it quick",
            [["R-92", "Call me tomorrow if it leaks."]],
        ),
    ],
)
def test_a_fresh_request_is_done_as_asked_or_left_alone(memory, asked, writes):
    assert written(memory, asked) == writes


def bound(kind, text, now=WEDNESDAY, before="Set ", after=""):
    parts = tuple(filter(None, (before, Slot("value", kind, longest=4), after)))
    found = PhrasingMatcher(Phrasing(parts)).bind(f"{before}{text}{after}", now)
    return found and found["value"]


def test_weeks_are_those_of_the_calendar_and_unclear_on_a_sunday():
    assert bound("period", "last week") == {"first": "2030-04-29", "last": "2030-05-05"}
    assert bound("next_weeks_day", "next Friday") == "2030-05-17"
    assert bound("period", "last week", datetime(2030, 5, 12)) is None


def test_courtesy_is_not_cut_from_free_text():
    assert bound("phrase", "green light, thanks") is None
    assert bound("phrase", "green light. Can you do that?") == "green light"


def test_a_quotation_may_hold_another_but_not_what_stands_between_two():
    inner = "Ana,\nit's about 'the plan' again"
    assert bound("quoted", inner, before="Send '", after="'") == inner
    assert bound("quoted", "yes' unless she said 'no", before="Send '", after="'") is None
