import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trodden.errors import TroddenError
from trodden.readers.chat import record_of, trace_of, transcript_of
from trodden.readers.decoding import DEEPEST
from trodden.trace import Utterance
from trodden.values import canonical


def user(content):
    return {"role": "user", "content": content}


def asks(*calls):
    entries = [{"id": id, "function": {"name": name, "arguments": given}} for id, name, given in calls]
    return {"role": "assistant", "content": None, "tool_calls": entries}


def answer(id, content, **more):
    return {"role": "tool", "tool_call_id": id, "content": content, **more}


def results(*messages):
    return [call.result for call in transcript_of(messages).calls]


def test_a_conversation_is_split_into_instructions_words_and_calls_by_turn():
    transcript = transcript_of(
        [
            {"role": "system", "content": "Be brief."},
            {"role": "developer", "content": [{"type": "text", "text": "Be kind."}]},
            user("Where is parcel 7?"),
            asks(("a", "track", '{"parcel": 7}')),
            answer("a", '{"town": "Leeds"}'),
            {"role": "assistant", "content": "In Leeds."},
            user("Thanks"),
        ]
    )
    assert transcript.instructions == "Be brief.\n\nBe kind."
    assert transcript.said == [Utterance("Where is parcel 7?", 0), Utterance("Thanks", 2)]
    assert transcript.replies == [Utterance("In Leeds.", 1)]
    [call] = transcript.calls
    assert (call.name, call.arguments, call.turn) == ("track", {"parcel": 7}, 0)
    assert (call.result, call.status) == ({"town": "Leeds"}, "ok")
    assert not transcript.opaque


def test_an_image_from_the_user_makes_the_conversation_opaque():
    transcript = transcript_of([user([{"type": "text", "text": "This one"}, {"type": "image_url"}])])
    assert transcript.opaque
    assert transcript.said[0].text == "This one"


@pytest.mark.parametrize(("given", "read"), [({"n": 1}, {"n": 1}), ("", {}), (None, {}), ("{}", {})])
def test_arguments_may_be_an_object_or_absent(given, read):
    [call] = transcript_of([asks(("a", "track", given))]).calls
    assert (call.arguments, call.flagged) == (read, False)


@pytest.mark.parametrize("given", ['{"n": ', "[1]", 5, '{"n":' + "[" * 200 + "]" * 200 + "}"])
def test_unreadable_arguments_fail_the_call_and_not_the_trace(given):
    [call] = transcript_of([asks(("a", "track", given)), answer("a", "1")]).calls
    assert call.status == "failed"


def test_results_find_their_calls_by_id_in_any_order():
    assert results(asks(("a", "f", {}), ("b", "f", {})), answer("b", "2"), answer("a", "1")) == [1, 2]


@pytest.mark.parametrize("id", ["same", "", None])
def test_results_find_their_calls_by_name_and_order_where_ids_do_not_help(id):
    turn = asks((id, "f", {}), (id, "g", {}), (id, "f", {}))
    assert results(turn, answer(id, "2", name="g"), answer(id, "1"), answer(id, "3")) == [1, 2, 3]


def test_a_reused_id_does_not_answer_an_earlier_abandoned_call():
    assert results(asks(("a", "f", {})), asks(("a", "g", {})), answer("a", "2")) == [None, 2]


def test_a_result_for_an_unknown_id_answers_nothing():
    assert results(asks(("a", "f", {})), answer("b", "1")) == [None]


@pytest.mark.parametrize("content", [0, False, [], {}, [1, "a"], {"n": 1.5}, [{"type": "text"}]])
def test_a_result_that_is_not_text_keeps_its_type(content):
    [result] = results(asks(("a", "f", {})), answer("a", content))
    assert (result, type(result)) == (content, type(content))


def test_a_result_in_text_parts_is_their_text():
    assert results(asks(("a", "f", {})), answer("a", [{"type": "text", "text": "[1]"}])) == [[1]]


@pytest.mark.parametrize("flag", [{"is_error": True}, {"status": "error"}])
def test_an_error_flag_fails_the_call(flag):
    [call] = transcript_of([asks(("a", "f", {})), answer("a", "fine", **flag)]).calls
    assert call.status == "failed"


def test_a_legacy_function_call_is_a_call():
    request = {"role": "assistant", "function_call": {"name": "f", "arguments": "{}"}}
    assert results(request, {"role": "function", "name": "f", "content": "4"}) == [4]


def test_a_clients_own_message_object_is_read():
    class Message:
        def model_dump(self):
            return asks(("a", "f", "{}"))

    assert results(Message(), answer("a", "4")) == [4]


def test_a_trace_without_an_id_is_known_by_its_content_and_not_by_its_outcome():
    def id_of(text, **fields):
        return trace_of({"messages": [user(text)], **fields}).id

    assert id_of("Hi") == id_of("Hi", success=True) == id_of("Hi", success=False)
    assert len({id_of("Hi"), id_of("Ho"), id_of("Hi", agent="other"), id_of("Hi", task="t")}) == 4


def test_numbers_serve_as_names_and_tools_are_not_kept():
    trace = trace_of({"messages": [], "id": 0, "task": 7.0, "tools": [{"name": "f"}], "seed": 3})
    assert (trace.id, trace.task, trace.extra) == ("0", "7", {"seed": 3})


@pytest.mark.parametrize(
    "moment", ["2023-11-30T00:00:00Z", 1701302400, 1701302400.0, 1701302400000, "1701302400000"]
)
def test_a_timestamp_becomes_iso_8601(moment):
    assert trace_of({"messages": [], "timestamp": moment}).timestamp == "2023-11-30T00:00:00+00:00"


@pytest.mark.parametrize(("given", "read"), [("false", False), (0, False), (1.0, True), (None, None)])
def test_an_outcome_is_read_by_its_meaning(given, read):
    assert trace_of({"messages": [], "success": given}).success is read


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ([], "must be an object"),
        ({}, "no `messages`"),
        ({"messages": "Hi"}, "must be a list"),
        ({"messages": [user("Hi"), {"role": "human"}]}, 'message 2: `role` .* not "human"'),
        ({"messages": [user(5)]}, "`content` must be"),
        ({"messages": [{"role": "assistant", "tool_calls": [{"id": "a"}]}]}, "no `function.name`"),
        ({"messages": [{"role": "assistant", "tool_calls": [{"name": "f", "args": {}}]}]}, "arguments"),
        ({"messages": [{"role": "assistant", "content": [{"type": "tool_use"}]}]}, "not OpenAI chat"),
        ({"messages": [], "success": 0.5}, "`success` must be true, false or null, not 0.5"),
        ({"messages": [], "timestamp": "01/02/2024"}, "`timestamp` must be ISO 8601"),
        ({"messages": [], "task": ["a"]}, "`task` must be text or a number"),
        ({"messages": [], "deep": json.loads("[" * DEEPEST + "]" * DEEPEST)}, "nested more than"),
    ],
)
def test_bad_input_is_refused_with_its_cause(record, cause):
    with pytest.raises(TroddenError, match=cause):
        trace_of(record)


def test_lone_surrogates_and_nan_are_made_encodable():
    turn = asks(("a", "f", '{"n": NaN, "s": "\\ud83d"}'))
    trace = trace_of({"messages": [user("Hi \ud83d"), turn, answer("a", "\ud83d")], "cost": float("inf")})
    assert trace.transcript.said[0].text == "Hi \ufffd"
    assert trace.transcript.calls[0].arguments == {"n": None, "s": "\ufffd"}
    assert json.loads(canonical(trace))["extra"] == {"cost": None}


texts = st.text(st.characters(), max_size=5) | st.just("\ud83d")
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=5,
)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)


@st.composite
def conversations(draw):
    messages = []
    for _ in range(draw(st.integers(0, 3))):
        messages += map(user, draw(st.lists(texts, max_size=2)))
        ids = draw(st.lists(st.sampled_from(["a", "b", ""]), max_size=3))
        messages.append(asks(*((id, "f", json.dumps({"n": draw(values)})) for id in ids)))
        messages += [answer(id, draw(values), is_error=draw(st.booleans())) for id in ids]
    return messages


@seeded
@given(conversations(), values)
def test_a_trace_written_back_to_a_record_reads_the_same(messages, note):
    trace = trace_of({"messages": messages, "note": note, "success": False, "scopes": ["mail"]})
    assert trace_of(json.loads(canonical(record_of(trace)))) == trace


message_fields = st.sampled_from(["content", "tool_calls", "function_call", "tool_call_id", "name", "status"])
odd_messages = st.builds(
    lambda role, fields: {"role": role, **fields},
    st.sampled_from(["user", "assistant", "tool", "system"]) | values,
    st.dictionaries(message_fields, values, max_size=2),
)
record_fields = st.sampled_from(["id", "task", "success", "timestamp", "scopes", "agent"])


@seeded
@given(st.lists(odd_messages, max_size=2), st.dictionaries(record_fields, values, max_size=1))
def test_any_record_is_either_refused_in_one_line_or_fit_to_encode(messages, fields):
    try:
        trace = trace_of({"messages": [asks(("a", "f", {})), *messages], **fields})
    except TroddenError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert json.loads(canonical(trace))["id"] == trace.id
