import json

import pytest

from trodden.draft import Draft
from trodden.readers.tools import catalogue_of
from trodden.trace import Call, Trace, Transcript


def draft_of(*calls, times=1):
    draft = Draft()
    made = [Call("", name, arguments, text=json.dumps(result)) for name, arguments, result in calls]
    for _ in range(times):
        draft.see(Trace("t", Transcript(calls=made)))
    return draft


@pytest.mark.parametrize(
    ("name", "effect"),
    [
        ("get_refund", "read"),
        ("post.searchLetters", "read"),
        ("git_diff", "read"),
        ("send_letter", "write"),
        ("get_or_create_shelf", "write"),
        ("find_and_replace", "destructive"),
        ("check_out", "destructive"),
        ("delete_list", "destructive"),
        ("frobnicate", "destructive"),
    ],
)
def test_an_effect_is_guessed_from_the_verbs_in_a_name(name, effect):
    assert draft_of((name, {}, 1)).guessed().effect(name) == effect


def test_a_tool_that_always_returns_the_same_data_is_guessed_to_read():
    weather, ping = ("weather", {}, {"sky": "grey", "wind": 4}), ("nudge", {}, "ok")
    guessed = draft_of(weather, weather, ping, ping, times=3).guessed()
    assert guessed.reads == {"weather"}


def test_behaviour_overrules_a_harmless_name():
    counter = [("get_ticket", {}, 1), ("get_ticket", {}, 2)]
    meddler = [("get_stock", {}, 5), ("fetch_parcel", {}, {}), ("get_stock", {}, 4)]
    assert draft_of(*counter, *meddler, times=3).guessed().reads == {"get_stock"}


def test_schemas_come_from_the_calls_that_did_not_fail():
    draft = draft_of(
        ("find", {"name": "a", "limit": 5}, []),
        ("find", {"name": 7}, []),
        ("find", {"nmae": "a"}, {"error": "no such argument"}),
        ("made_up", {}, {"error": "no such tool"}),
    )
    [tool] = draft.guessed().tools.values()
    assert tool.schema["properties"] == {"limit": {"type": "number"}, "name": {"type": ["number", "string"]}}
    assert tool.schema["required"] == ["name"]


def test_the_document_read_back_as_a_catalogue_confirms_the_guesses():
    draft = draft_of(("get_a", {"id": 1}, 1), ("add_a", {}, 1), ("drop_a", {}, 1))
    confirmed = catalogue_of(draft.document()).tools
    assert {name: tool.signature for name, tool in confirmed.items()} == {
        name: tool.signature for name, tool in draft.guessed().tools.items()
    }
