"""Unquoted free text at the end of a request must not take in a further wish."""

from string import ascii_lowercase

import pytest

from shop import Episode, learned, opening, tool
from trodden import Memory

CITIES = ("Oslo", "Lima", "New York", "Rio de Janeiro", "Cape Town")
LABELS = ("gym", "spare key", "family car", "back door", "main office")


class Cards:
    def __init__(self):
        self.changes = []

    def tools(self):
        return [tool(name, False, card="string", text="string") for name in ("ship", "label")]

    def snapshot(self):
        return self.changes

    def call(self, name, arguments):
        self.changes.append([name, arguments])
        return "Done."


@pytest.fixture(scope="module")
def memory(tmp_path_factory):
    records = []
    for number in range(75):
        for name, usual, rare in ("ship", CITIES, str.title), ("label", LABELS, str.lower):
            text = usual[number % 5] if number % 2 else rare(f"port {ascii_lowercase[number % 26]}ana")
            episode = Episode(Cards(), opening(f"{name} card C{1000 + number} to {text}"))
            episode.call(name, card=f"C{1000 + number}", text=text)
            records.append(episode.record(f"{name}{number}"))
    return Memory.open(learned(tmp_path_factory.mktemp("cards") / "store", records, Cards))


@pytest.mark.parametrize(
    ("name", "text"),
    [("ship", "Rio de Janeiro"), ("ship", "San Juan"), ("label", "spare key"), ("label", "garden shed")],
)
def test_old_and_new_values_are_taken(memory, name, text):
    [call] = memory.next(opening(f"{name} card C7777 to {text}")).calls
    assert call.arguments["text"] == text


@pytest.mark.parametrize("start", ["ship card C7777 to Oslo", "label card C7777 to gym"])
@pytest.mark.parametrize("tail", ["urgently", "overnight", "Express", "& freeze", "cancel"])
def test_a_known_value_with_more_words_is_not(memory, start, tail):
    assert not memory.next(opening(f"{start} {tail}")).calls


@pytest.mark.parametrize(
    "asked", ["ship card C7777 to Quito right away", "label card C7777 to shed urgently"]
)
def test_nor_is_a_new_value_with_words_unlike_any_value(memory, asked):
    assert not memory.next(opening(asked)).calls
