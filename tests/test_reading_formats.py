"""Every format reads as the same episode, and nothing in a file can crash a reader."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recordings
from recordings import ANSWER, ASKED, RULES, WRITERS
from trodden import wire
from trodden.errors import TroddenError
from trodden.events import TraceArrived
from trodden.readers import anthropic, flaws, langchain, responses
from trodden.readers.chat import record_of, trace_of
from trodden.readers.formats import episodes_in, read_episode
from trodden.trace import Call, Utterance

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=40)
each_format = pytest.mark.parametrize("write", WRITERS, ids=lambda write: write.__name__)

TURNS = [[("a", "get", {"id": 1}, "0", False), ("b", "get", {"id": 2}, "gone", True)]]
DATA = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**40), 2**40) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)
CALLS = st.tuples(
    st.sampled_from(["", "a", "b"]),
    st.sampled_from(["get", "put"]),
    st.dictionaries(st.text(max_size=3), DATA, max_size=2),
    DATA,
    st.booleans(),
)


def read(record):
    [episode] = episodes_in(record)
    return read_episode(episode)


@each_format
@seeded
@given(st.lists(st.lists(CALLS, min_size=1, max_size=3), min_size=1, max_size=3))
def test_calls_meet_their_results_though_ids_are_reused_or_empty(write, turns):
    format, trace = read(write([[(i, n, a, json.dumps(r), f) for i, n, a, r, f in turn] for turn in turns]))
    transcript = trace.transcript

    assert (format, trace.flaws) == (WRITERS[write], ())
    assert json.dumps([(c.turn, c.name, c.arguments, c.result, c.flagged) for c in transcript.calls]) == (
        json.dumps([(number, *call[1:]) for number, turn in enumerate(turns) for call in turn])
    )
    assert (transcript.instructions, transcript.said) == (RULES, [Utterance(ASKED, 0)])
    assert transcript.replies == [Utterance(ANSWER, len(turns))]
    assert trace_of(record_of(trace)) == trace


def places_in(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places_in(value[key])


@each_format
def test_any_value_in_any_place_is_read_or_refused_with_a_cause(write):
    record, taken = write(TURNS), 0
    for holder, key in list(places_in(record)):
        proper = holder[key]
        for holder[key] in (None, True, 10**400, float("nan"), "\ud83d", [], [[]], [None], {}, {"type": []}):
            with suppress(TroddenError):
                for episode in episodes_in(record):
                    event = TraceArrived(id="e", agent="a", at=0.0, trace=read_episode(episode)[1])
                    assert wire.decode(wire.encode(event)) == event
                    taken += 1
        holder[key] = proper
    assert taken


@seeded
@given(DATA.filter(lambda value: not isinstance(value, str)))
def test_a_result_keeps_its_type_as_json_as_a_repr_and_inside_mcp_blocks(value):
    for text in json.dumps(value), repr(value):
        block = {"type": "text", "text": text}
        for recorded in (text, *map(json.dumps, (block, [block], {"content": [block]})), repr(block)):
            assert repr(Call("", "get", {}, text=recorded).result) == repr(value)


@pytest.mark.parametrize("text", ["007", "[see below]", "{1, 2}", "[b'x']", "['\\d']", "[" * 200 + "]" * 200])
def test_text_that_is_not_data_stays_text(text):
    assert Call("", "get", {}, text=text).result == text


def test_benchmark_results_give_task_and_outcome_but_not_the_answer_key():
    first, second = read(recordings.tau(TURNS))[1], read(recordings.tau2(TURNS))[1]
    assert (first.task, first.success, "info" in first.extra) == ("0", True, False)
    assert (second.id, second.task, second.success) == ("run-1", "7", False)
    assert second.extra == {"initial_state": {"message_history": []}}


def test_words_beside_a_result_are_the_users_and_an_image_makes_them_opaque():
    messages = recordings.anthropic(TURNS)["messages"]
    messages[2]["content"] += [{"type": "text", "text": "And this."}, {"type": "image"}]
    transcript = anthropic.transcript_of(messages)
    assert (transcript.said[1], transcript.opaque) == (Utterance("And this.", 1), True)


def test_a_reply_and_the_calls_after_it_are_one_turn_of_responses():
    call = {"type": "custom_tool_call", "call_id": "a", "name": "sql", "input": "select 1"}
    transcript = responses.transcript_of([{"role": "assistant", "content": "One moment."}, call])
    assert (transcript.turns, transcript.calls[0].arguments) == (1, {"input": "select 1"})


def test_a_call_that_langchain_could_not_parse_has_failed():
    message = {"type": "ai", "content": "", "invalid_tool_calls": [{"name": "get", "args": "{", "id": "a"}]}
    assert [call.status for call in langchain.transcript_of([message]).calls] == ["failed"]


@each_format
def test_a_result_that_was_cut_is_a_flaw_that_travels_with_the_trace(write):
    trace = read(write([[("a", "get", {}, '{"loans": [{"id": 1}, {"i...', False)]]))[1]
    assert trace.flaws == trace_of(record_of(trace)).flaws == (flaws.CUT_RESULT,)
    assert not read(write([[("a", "get", {}, '{"id": 1} (cached)', False)]]))[1].flaws


def test_missing_content_results_or_history_is_a_flaw():
    messages = recordings.chat(TURNS)["messages"]
    assert read([{"role": "user"}, {"role": "assistant"}])[1].flaws == (flaws.NO_CONTENT,)
    assert read([each for each in messages if each["role"] != "tool"])[1].flaws == (flaws.NO_RESULTS,)
    [flaw] = read({**recordings.responses(TURNS), "previous_response_id": "r"})[1].flaws
    assert "previous_response_id" in flaw
