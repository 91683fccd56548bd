import json
from random import Random

import pytest
from msgspec.structs import replace

from telemetry import CONVENTIONS, ORDERS, Telemetry
from trodden.readers.otlp.episodes import MOST_SPANS, episodes, outcomes
from trodden_services.historian.joiner import _begins

RESULTS = [0, False, [], {"shelf": 4}, "on loan"]


@pytest.fixture(params=CONVENTIONS)
def told(request):
    return Telemetry(request.param)


def calls_of(trace):
    return [
        (call.turn, call.arguments["title"], call.result, call.flagged) for call in trace.transcript.calls
    ]


def user(text):
    return {"role": "user", "text": text}


def find(title, call_id="c"):
    return call_id, "find_book", {"title": title}


def random_conversation(told, random):
    """Several OTel traces, with parallel calls, failures, and ids that are reused or empty."""
    history, expected, turn = [], [], 0
    ids = random.choice([lambda: "", lambda: "c", lambda: str(random.random())])
    for request in range(random.randint(1, 3)):
        with told.span(None, {"session.id": "visit"}) as root:
            history.append(user(f"Request {request}"))
            for _ in range(random.randint(0, 2)):
                calls = [find(f"Book {turn}.{n}", ids()) for n in range(random.randint(1, 3))]
                told.model(root, history, calls=calls)
                for call in calls:
                    result, failed = random.choice(RESULTS), random.random() < 0.3
                    told.tool(root, history, call, result, failed=failed)
                    expected.append((turn, call[2]["title"], result, failed))
                turn += 1
            told.model(root, history, f"Reply {request}")
            turn += 1
    return expected


@pytest.mark.parametrize("seed", range(15))
def test_order_and_repetition_of_spans_change_nothing(told, seed):
    random = Random(seed)
    expected = random_conversation(told, random)
    spans = told.decoded()
    [whole] = episodes(spans)
    assert (whole.id, whole.flaws, repr(calls_of(whole))) == ("visit", (), repr(expected))
    muddled = spans + random.choices(spans, k=len(spans))
    random.shuffle(muddled)
    assert episodes(muddled) == [whole]


@pytest.mark.parametrize("seed", range(15))
def test_spans_that_come_late_only_extend_the_episode(told, seed):
    random = Random(seed)
    random_conversation(told, random)
    spans = [replace(span, attributes={**span.attributes, "session.id": "visit"}) for span in told.decoded()]
    random.shuffle(spans)
    stages = [trace for size in range(len(spans)) for trace in episodes(spans[: size + 1])]
    assert {trace.id for trace in stages} == {"visit"}
    assert all(_begins(trace.transcript, stages[-1].transcript) for trace in stages)


def test_labels_come_from_the_span_or_those_above_it(told):
    labels = {"gen_ai.agent.name": "desk", "enduser.id": 7, "ticket": "T-1", "session.id": "visit"}
    with told.span(None, labels) as root, told.span(root, {"http.route": "/ask"}) as request:
        told.emit(request, {"db.system.name": "sqlite"})
        told.look_up(request, [], "Emma", 1)
    [trace] = episodes(told.decoded(), ["ticket"])
    assert (trace.id, trace.agent, trace.subject, trace.model) == ("T-1", "desk", "7", "scripted")
    assert (trace.transcript.instructions, trace.timestamp[:19]) == (ORDERS, "2023-11-14T22:13:20")


def test_without_a_conversation_an_episode_is_its_otel_trace(told):
    with told.span(None, {}) as root:
        told.look_up(root, [], "Emma", 1)
    told.emit(None, {"http.route": "/health"})
    [trace] = episodes(told.decoded())
    assert (trace.id, trace.agent) == (f"{root.get_span_context().trace_id:032x}", "library")


@pytest.mark.parametrize(
    "resent",
    [
        lambda history: [],
        lambda history: history[-1:],
        lambda history: [message for message in history if message["text"] and message["role"] != "tool"],
        lambda history: [{**m, "text": "[cleared]"} if m["role"] == "tool" else m for m in history],
    ],
    ids=["nothing", "a window", "no calls", "no results"],
)
def test_a_conversation_is_whole_however_little_of_its_history_is_resent(told, resent):
    history = []
    for number, title in enumerate(["Emma", "Kim", "She"]):
        with told.span(None, {"session.id": "visit"}) as root:
            told.look_up(root, history := resent(history), title, number)
    [trace] = episodes(told.decoded())
    assert calls_of(trace) == [(0, "Emma", 0, False), (2, "Kim", 1, False), (4, "She", 2, False)]
    assert len(trace.transcript.said) == len(trace.transcript.replies) == 3


def test_a_result_finds_its_call_when_the_provider_keeps_the_history(told):
    with told.span(None, {}) as root:
        told.model(root, [user("Find Emma")], calls=[find("Emma")])
        told.model(root, [{"role": "tool", "id": "c", "text": "{'lent': False}"}], "It is in")
    [trace] = episodes(told.decoded())
    assert calls_of(trace) == [(0, "Emma", {"lent": False}, False)]


def test_a_last_result_comes_from_the_span_of_the_tool(told):
    with told.span(None, {}) as root:
        told.model(root, [user("Find both")], calls=[find("Emma", ""), find("Kim", "")])
        told.tool(root, [], find("Kim"), "lost", failed=True)
        told.tool(root, [], find("Emma"), 0)
    assert calls_of(episodes(told.decoded())[0]) == [(0, "Emma", 0, False), (0, "Kim", "lost", True)]


@pytest.mark.parametrize(
    "envelope",
    [
        lambda message: {"type": "tool", "data": message},
        lambda message: {"lc": 1, "id": ["langchain", "ToolMessage"], "kwargs": message},
    ],
)
def test_a_langchain_message_tells_of_a_failure_that_its_span_does_not(told, envelope):
    message = {"content": "lost", "tool_call_id": "c", "status": "error"}
    with told.span(None, {}) as root:
        told.model(root, [user("Find Emma")], calls=[find("Emma")])
        told.tool(root, [], find("Emma"), envelope(message))
    assert calls_of(episodes(told.decoded())[0]) == [(0, "Emma", "lost", True)]


def test_agents_that_work_at_once_are_kept_apart(told):
    with told.span(None, {"session.id": "visit"}) as root:
        with told.span(root, {}) as north, told.span(root, {}) as south:
            agents = [(north, [user("Search north")], "lost"), (south, [user("Search south")], 2)]
            for span, history, _ in agents:
                told.model(span, history, calls=[find("Emma")])
            for span, history, result in reversed(agents):
                told.tool(span, history, find("Emma"), result, failed=result == "lost")
            for span, history, _ in agents:
                told.model(span, history, "Done")
        told.judge(root, "pass")
    first, second = episodes(told.decoded())
    assert (calls_of(first), calls_of(second)) == ([(0, "Emma", "lost", True)], [(0, "Emma", 2, False)])
    assert (first.id, second.id[:6], first.success, second.success) == ("visit", "visit/", None, None)


def test_an_agent_behind_a_tool_has_an_episode_and_an_outcome_of_its_own(told):
    with told.span(None, {"session.id": "visit"}) as root:
        told.model(root, history := [user("Find Emma")], calls=[find("Emma")])
        with told.running(root, history, find("Emma"), "shelf 4") as tool:
            told.look_up(tool, [], "Emma", "lost")
        told.model(root, history, "Shelf 4")
    told.judge(root, "pass")
    told.judge(tool, "fail")
    lead, aide = episodes(told.decoded())
    assert (lead.id, lead.success, calls_of(lead)) == ("visit", True, [(0, "Emma", "shelf 4", False)])
    assert (aide.success, calls_of(aide)) == (False, [(0, "Emma", "lost", False)])


def test_guardrails_titles_and_failed_requests_are_no_part_of_the_episode(told):
    with told.span(None, {"session.id": "visit"}) as root:
        told.model(root, [user("Find Emma")], "Safe", tools=(), orders="Is this safe?")
        told.emit(root, {"gen_ai.operation.name": "chat"}, failed=True)
        told.look_up(root, history := [], "Emma", 1)
        told.model(root, history, "A search", tools=(), orders="Give it a title.")
    [trace] = episodes(told.decoded())
    assert (trace.id, trace.flaws, trace.transcript.turns) == ("visit", (), 2)


def test_a_rewound_conversation_is_flagged_on_both_branches(told):
    with told.span(None, {"session.id": "visit"}) as root:
        told.look_up(root, history := [], "Emma", 1)
        told.look_up(root, list(history), "Kim", 2)
        told.look_up(root, list(history), "She", 3)
    assert ["rewound" in "".join(trace.flaws) for trace in episodes(told.decoded())] == [True, True]


@pytest.mark.parametrize(
    ("convention", "limits", "setting"),
    [
        *((name, {"max_attribute_length": 200}, "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT") for name in CONVENTIONS),
        *(
            (
                name,
                {"max_span_attributes": 2 if name == "openinference" else 1},
                "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT",
            )
            for name in CONVENTIONS
        ),
    ],
)
def test_what_the_sdk_cut_is_flagged_with_its_setting(convention, limits, setting):
    told = Telemetry(convention, **limits)
    with told.span(None, {}) as root:
        told.look_up(root, [], "Emma", {"summary": "long " * 100})
    [trace] = episodes(told.decoded())
    assert setting in "".join(trace.flaws)


HOLLOW = json.dumps([{"role": "user", "parts": [{"type": "text"}]}])


@pytest.mark.parametrize(
    ("attributes", "advice"),
    [
        ({"gen_ai.operation.name": "chat"}, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"),
        (
            {"gen_ai.operation.name": "chat", "pydantic_ai.instructions": "[]"}
            | {"gen_ai.input.messages": HOLLOW, "gen_ai.output.messages": HOLLOW},
            "include_content=True",
        ),
        ({"llm.request.type": "chat"}, "TRACELOOP_TRACE_CONTENT"),
        (
            {"openinference.span.kind": "LLM", "llm.input_messages.0.message.content": "__REDACTED__"},
            "OPENINFERENCE_HIDE_INPUT_TEXT",
        ),
        ({"gen_ai.operation.name": "execute_tool"}, "instrument the model"),
        (
            {"gen_ai.operation.name": "chat", "gen_ai.input.messages": "[1]", "gen_ai.output.messages": "[]"},
            "does not follow its convention",
        ),
    ],
)
def test_spans_without_content_are_flagged_with_what_to_change(attributes, advice):
    told = Telemetry()
    told.emit(None, attributes)
    [trace] = episodes(told.decoded())
    assert advice in "".join(trace.flaws)


def test_messages_may_come_in_a_log_event():
    told = Telemetry()
    span = told.emit(None, {"gen_ai.operation.name": "chat"})
    messages = {
        f"gen_ai.{side}.messages": [{"role": role, "parts": [{"type": "text", "content": "Hello"}]}]
        for side, role in (("input", "user"), ("output", "assistant"))
    }
    told.log(span, "gen_ai.client.inference.operation.details", messages)
    [trace] = episodes(told.decoded())
    assert (trace.flaws, trace.transcript.said[0].text, trace.transcript.turns) == ((), "Hello", 1)


def test_a_circle_of_parents_ends_and_an_endless_conversation_is_flagged():
    told = Telemetry()
    told.model(None, [user("Hello")], "Hello")
    [span] = told.decoded()
    pair = [
        replace(span, span_id="a", parent_id="b"),
        replace(span, span_id="b", parent_id="a", attributes={}),
    ]
    assert [trace.transcript.turns for trace in episodes(pair)] == [1]
    [trace] = episodes(replace(span, span_id=str(number)) for number in range(MOST_SPANS + 1))
    assert "choose an id" in trace.flaws[0]


@pytest.mark.parametrize(
    ("results", "success"),
    [
        ([{"label": "pass"}], True),
        ([{"label": "pass"}, {"label": "fail"}], False),
        ([{"label": "fail"}, {"label": "Pass"}], True),
        ([{"label": "fail", "name": "correctness"}, {"label": "pass"}], False),
        ([{"gen_ai.evaluation.score.value": 0.0}], False),
        ([{"gen_ai.evaluation.score.value": 0.7}], None),
        ([{"label": "pass", "name": "toxicity"}], None),
        ([{"label": "fail", "error.type": "timeout"}], None),
    ],
)
def test_evaluations_of_the_task_give_the_outcome(results, success):
    told = Telemetry()
    with told.span(None, {"session.id": "visit"}) as root:
        told.look_up(root, [], "Emma", 1)
    for result in results:
        told.judge(root, **result)
    assert [(trace.id, trace.success) for trace in episodes(told.decoded()[::-1])] == [("visit", success)]


@pytest.mark.parametrize(("label", "success"), [("pass", None), ("fail", False)])
def test_to_pass_an_early_turn_is_no_success_of_the_conversation(label, success):
    told, history = Telemetry(), []
    for title in ("Emma", "Kim"):
        with told.span(None, {"session.id": "visit"}) as root:
            told.look_up(root, history, title, 1)
        if title == "Emma":
            told.judge(root, label)
    assert [trace.success for trace in episodes(told.decoded())] == [success]


def test_an_evaluation_alone_names_its_conversation_or_its_otel_trace():
    told = Telemetry()
    told.judge(None, "pass", **{"session.id": "visit"})
    told.judge(told.emit(None, {}), "fail")
    span, *records = told.decoded()
    assert outcomes(records) == [("visit", True), (span.trace_id, False)]
