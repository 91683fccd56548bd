"""What the gateway takes in, and what it serves."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client import REGISTRY

from gateways import CLOSE, LARGEST_EVENT, change, configured, eventually, gateway, line, reader, writer
from trodden.api import LARGEST_BODY, MOST_LINES, Receipt
from trodden.client import RefusedError, UnavailableError
from trodden.events import ANY_AGENT, Terms
from trodden.policy import LAB, Policy


@pytest.fixture
def door():
    with gateway() as running:
        yield running


def active(client, agent="desk"):
    return {each.version for each in client.lease(agent)[0].authority.active}


def held():
    return REGISTRY.get_sample_value("trodden_gateway_waiting_agents")


def test_good_lines_are_taken_and_each_bad_one_is_named(door):
    lines = [
        line("a"),
        b"{oops",
        b"",
        b"\xff",
        line("big", note="x" * LARGEST_EVENT),
        line("b", agent="other"),
    ]
    receipt = door.client().send_episodes([*lines, line("c", agent=ANY_AGENT)], "desk")

    assert [(event.agent, event.trace.id) for event in door.backend.events] == [("desk", "a"), ("other", "b")]
    assert receipt.accepted == 2
    causes = {each.line: each.error for each in receipt.rejected}
    for number, words in {2: "not valid JSON", 4: "UTF-8", 5: "too large", 7: "every agent"}.items():
        assert words in causes.pop(number)
    assert not causes


def test_one_trace_may_come_as_a_json_document(door):
    body = json.dumps({"messages": CLOSE}, indent=2).encode()
    door.client().request("POST", "/v1/episodes", body=body)

    assert [event.agent for event in door.backend.events] == ["default"]


def test_a_request_with_nothing_usable_is_not_a_success(door):
    with pytest.raises(RefusedError, match="422: line 1: it has no `messages`"):
        door.client().post("/v1/episodes", {}, Receipt)


def test_a_retry_is_the_same_event_but_a_correction_back_is_not(door):
    client = door.client()
    for _ in range(2):
        client.send_episodes([json.dumps({"messages": CLOSE}).encode()])
        client.send_outcomes([b'{"id": "a", "success": true, "key": "k"}', b'{"id": "a", "success": true}'])

    first, second = door.backend.events[:3], door.backend.events[3:]
    assert [one.id == other.id for one, other in zip(first, second, strict=True)] == [True, True, False]


@pytest.mark.parametrize(
    ("body", "encoding", "refusal"),
    [
        (lambda: gzip.compress(b" " * (LARGEST_BODY + 1)), "gzip", "413: .* after decompression"),
        (lambda: b"{}\n" * (MOST_LINES + 1), "identity", "413: .* lines"),
        (lambda: b" " * (LARGEST_BODY + 1), "identity", "413: .* MiB"),
        (lambda: b"{}", "br", "415"),
        (lambda: b"this is not gzip", "gzip", "400"),
    ],
)
def test_bodies_beyond_the_limits_are_refused(door, body, encoding, refusal):
    headers = {"Content-Type": "application/x-ndjson", "Content-Encoding": encoding}
    with pytest.raises(RefusedError, match=refusal):
        door.client().request("POST", "/v1/episodes", body=body(), headers=headers)
    assert not door.backend.events


def test_gzip_that_is_cut_off_is_not_acknowledged(door):
    whole = gzip.compress(b"\n".join(line(str(number)) for number in range(2000)))
    headers = {"Content-Type": "application/x-ndjson", "Content-Encoding": "gzip"}
    with pytest.raises(RefusedError, match="400"):
        door.client().request("POST", "/v1/episodes", body=whole[: len(whole) // 2], headers=headers)
    assert not door.backend.events


def test_without_its_backend_it_acknowledges_nothing_and_renews_no_lease(door):
    client = door.client()
    _, etag = client.lease("desk")
    door.backend.trouble = "Kafka is away"
    for ask in (
        lambda: client.send_episodes([line("a")]),
        lambda: client.lease("desk", etag),
        lambda: client.order("quarantine", "not-read-yet", "why"),
        lambda: client.request("GET", "/healthz"),
    ):
        with pytest.raises(UnavailableError, match="Kafka is away") as raised:
            ask()
        assert raised.value.retry_after == 1


def test_a_held_request_is_not_renewed_if_the_backend_is_lost_meanwhile(door):
    client, before = door.client(), held()
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(client.lease, "desk", client.lease("desk")[1], 60)
        eventually(lambda: held() > before)
        door.backend.trouble = "Kafka is away"
        door.hear(configured(at=1.0))
        with pytest.raises(UnavailableError):
            poll.result(20)


def test_a_held_request_is_answered_by_a_change_and_not_by_another_agents(door):
    client, before = door.client(), held()
    _, etag = client.lease("desk")
    assert client.lease("desk", etag, 0.01) == (None, etag)
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(client.lease, "desk", etag, 60)
        eventually(lambda: held() > before)
        door.hear(change(writer("other")), configured(ANY_AGENT))
        door.hear(change(writer(), "quarantined", 2))
        lease, _ = poll.result(20)

    assert [each.version for each in lease.authority.active] == [reader().id]


def test_a_stopping_gateway_answers_what_it_holds():
    with ThreadPoolExecutor() as pool, gateway() as door:
        client, before = door.client(), held()
        poll = pool.submit(client.lease, "desk", client.lease("desk")[1], 60)
        eventually(lambda: held() > before)
    assert poll.result()[0] is None


def test_a_quarantine_holds_from_the_order_until_the_promoter_has_said_so(door):
    client = door.client()
    client.order("quarantine", writer().id, "it misfired")
    assert active(client) == {reader().id}

    door.hear(change(writer(), "active", 2))
    assert active(client) == {reader().id}

    door.hear(change(writer(), "quarantined", 3), change(writer(), "active", 2))
    assert active(client) == {reader().id}
    with pytest.raises(RefusedError, match=r"409: .* no approval undoes"):
        client.order("approve", writer().id, "please")


@pytest.mark.parametrize("news", [configured(policy=LAB, at=1.0), change(writer(), sequence=2, policy=LAB)])
def test_lab_authority_is_served_only_where_it_is_allowed(door, news):
    door.hear(news)
    with pytest.raises(RefusedError, match="lab policy"):
        door.client().lease("desk")
    with gateway(allow_lab=True) as lab:
        lab.hear(news)
        assert writer().id in active(lab.client())


def test_terms_are_published_and_bad_ones_are_refused(door):
    terms = Terms(policy=Policy(name="careful"), sandbox=True)
    door.client().configure("desk", terms)
    with pytest.raises(RefusedError, match="confidence"):
        door.client().configure("desk", Terms(policy=Policy(confidence=2)))

    assert [(event.agent, event.terms) for event in door.backend.events] == [("desk", terms)]


@pytest.mark.parametrize("agent", ["team/desk", "büro {1}", "a%2Fb?"])
def test_any_name_will_do_for_an_agent(door, agent):
    door.hear(change(writer(agent)))

    assert active(door.client(), agent) == {writer(agent).id}


def test_metrics_name_routes_and_not_agents(door):
    door.client().lease("desk")
    text = door.client().request("GET", "/metrics").body.decode()

    assert 'route="/v1/authority/{agent}",status="200"' in text
    assert "desk" not in text
