"""What the gateway does not answer reaches the provider, and comes back, unchanged."""

import asyncio
import gzip
import logging

import httpx2 as httpx
import openai
import pytest
from aiohttp import web

from gateways import reader
from providers import KEY, provider
from proxied import chat_agent, proxy
from trodden import wire
from trodden.api import LARGEST_BODY
from trodden.errors import TroddenError
from trodden_services.fleet.settings import read_settings

HELLO = b'{"model": "scripted",  "messages": [{"role": "user", "content": "hello"}], "novel": 1.0}'
BEARER, CHAT = {"Authorization": f"Bearer {KEY}"}, "/v1/chat/completions"


@pytest.fixture
def model():
    with provider() as scripted:
        yield scripted


@pytest.fixture
def desk(model):
    with proxy(model.url) as running:
        yield running


@pytest.fixture
def http(desk):
    with httpx.Client(base_url=desk.url, headers=BEARER, trust_env=False) as client:
        yield client


def answering(**response):
    async def handle(_):
        return web.Response(**response)

    return handle


@pytest.mark.parametrize(
    "body",
    [
        HELLO,
        b"",
        b"{not json",
        b"[]",
        b'{"model": "m", "messages": 3}',
        gzip.compress(HELLO),
        b" " * LARGEST_BODY + HELLO,
    ],
    ids=["plain", "empty", "broken", "list", "unreadable", "compressed", "huge"],
)
def test_a_request_and_its_refusal_pass_byte_for_byte(body, model, http):
    model.instead = answering(
        status=429, text="slow down", headers={"Retry-After": "7", "X-Request-Id": "r1"}
    )
    answer = http.post(
        f"{CHAT}?api-version=a%2Fb", content=body, headers={"X-Beta": "b", "Trodden-Task": "t"}
    )
    [(request, data)] = model.seen

    assert data == body
    assert request.query["api-version"] == "a/b"
    assert [request.headers.get(name) for name in ("Authorization", "X-Beta", "Trodden-Task")] == [
        f"Bearer {KEY}",
        "b",
        None,
    ]
    assert (answer.status_code, answer.text) == (429, "slow down")
    assert (answer.headers["Retry-After"], answer.headers["X-Request-Id"]) == ("7", "r1")


@pytest.mark.parametrize(
    ("base", "path"),
    [
        ("", "/v1"),
        ("/", "/v1"),
        ("/v1", "/v1"),
        ("/v1/", "/v1"),
        ("/api", "/api/v1"),
        ("/v1beta/openai/", "/v1beta/openai"),
    ],
)
def test_other_paths_go_to_the_upstream_however_it_is_written(base, path, model):
    model.instead = answering(text='{"data": [{"id": "scripted"}]}', content_type="application/json")
    with proxy(model.url + base) as desk, openai.OpenAI(base_url=f"{desk.url}/v1", api_key=KEY) as client:
        assert [each.id for each in client.models.list()] == ["scripted"]
    assert model.seen[0][0].path == f"{path}/models"


def test_an_upload_and_a_compressed_answer_pass(model, http):
    model.instead = answering(body=gzip.compress(b"stored"), headers={"Content-Encoding": "gzip"})
    assert http.post("/v1/files", content=iter([b"one", b"two"])).text == "stored"
    assert model.seen[0][1] == b"onetwo"


@pytest.mark.parametrize("cut", [False, True])
def test_a_stream_is_not_held_back_and_a_cut_one_does_not_look_whole(cut, model, http):
    go_on = []

    async def slowly(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(b"data: first\n")
        while not go_on:
            await asyncio.sleep(0.01)
        if cut:
            request.transport.close()
        else:
            await response.write(b"data: last\n")
        return response

    model.instead = slowly
    with http.stream("POST", CHAT, content=HELLO) as answer:
        lines = answer.iter_lines()
        assert next(lines) == "data: first"
        go_on.append(True)
        if cut:
            with pytest.raises(httpx.RemoteProtocolError):
                next(lines)
        else:
            assert list(lines) == ["data: last"]


def test_a_redirect_is_handed_back_and_no_cookie_is_kept(model, desk):
    model.instead = answering(
        status=307, headers={"Location": f"{model.url}/moved", "Set-Cookie": "who=first"}
    )
    assert [httpx.get(f"{desk.url}/v1/models", trust_env=False).status_code for _ in range(2)] == [307, 307]
    assert [request.headers.get("Cookie") for request, _ in model.seen] == [None, None]


@pytest.mark.parametrize(
    "path", ["/v1/episodes", "/v1/erasures", "/v1/metrics", "/v1/%2e%2e/admin", "/admin"]
)
def test_the_gateway_s_own_paths_and_those_outside_the_api_are_not_passed_on(path, model, http):
    assert http.put(path).status_code == 404
    assert model.seen == []


def test_a_provider_that_is_down_is_a_bad_gateway_and_the_key_is_not_logged(caplog):
    with provider() as gone:
        pass
    with proxy(gone.url) as desk:
        answer = httpx.post(f"{desk.url}{CHAT}?key={KEY}", content=HELLO, headers=BEARER, trust_env=False)
    assert answer.status_code == 502
    assert "upstream does not answer" in caplog.text
    assert KEY not in caplog.text + answer.text


def test_the_gateway_s_token_travels_beside_the_key_and_no_further(model, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "trodden_services")
    (tokens := tmp_path / "tokens").touch()
    with proxy(model.url, reader("desk"), tokens_file=tokens) as desk:
        token, made = desk.token("authority", "traces"), []

        def ask(**headers):
            chat_agent(
                desk.url, "show ticket 7", ["show"], lambda *call: made.append(call), extra_headers=headers
            )

        with pytest.raises(openai.AuthenticationError, match="Trodden-Token"):
            ask()
        with pytest.raises(openai.PermissionDeniedError):
            ask(**{"Trodden-Token": token, "Trodden-Agent": "another"})
        assert httpx.get(f"{desk.url}/v1/models", headers=BEARER, trust_env=False).status_code == 401
        ask(**{"Trodden-Token": token})
    [(request, _)] = model.seen
    kept = b"".join(map(wire.encode, desk.backend.events)) + caplog.text.encode()

    assert made == [("show", {"ticket": 7})]
    assert token not in str(request.headers)
    assert b"show ticket 7" in kept
    assert KEY.encode() not in kept
    assert token.encode() not in kept


@pytest.mark.parametrize(
    "url", ["provider.example", "https://me:secret@provider.example", "https://provider.example?key=secret"]
)
def test_an_upstream_that_is_no_plain_address_is_refused(url):
    with pytest.raises(TroddenError, match="upstream") as refusal:
        read_settings(None, {"TRODDEN_GATEWAY_UPSTREAM": url})
    assert "secret" not in str(refusal.value)
