"""Who may do what at the gateway, and where the client lets a token go."""

import stat
from contextlib import contextmanager

import pytest
from aiohttp import web

from certificates import write_certificate
from gateways import ListBackend, change, gateway, line, on_a_loop, writer
from trodden import TroddenError
from trodden.client import Client, RefusedError, UnavailableError
from trodden.events import ANY_AGENT, QuarantineOrdered, Terms
from trodden.tokens import AGENT_RIGHTS, RIGHTS
from trodden_cli.main import main
from trodden_services.fleet.settings import GatewaySettings, HistorianSettings, Secret, Settings
from trodden_services.gateway.server import application

ASKS = {
    "lease": ("authority", lambda client: client.lease("desk")),
    "broken": ("authority", lambda client: client.report_broken("desk", writer().id)),
    "episodes": ("traces", lambda client: client.send_episodes([line("a")], "desk")),
    "outcomes": ("outcomes", lambda client: client.send_outcomes([b'{"id":"a","success":true}'], "desk")),
    "history": ("history", lambda client: client.get("/v1/history/entries", list)),
    "approve": ("operate", lambda client: client.order("approve", writer().id, "why")),
    "quarantine": ("operate", lambda client: client.order("quarantine", writer().id, "why")),
    "forget": ("operate", lambda client: client.post("/v1/erasures", {"kind": "trace", "name": "a"}, dict)),
    "receipts": ("operate", lambda client: client.get("/v1/erasures", list)),
    "terms": ("operate", lambda client: client.configure("desk", Terms())),
}


@pytest.fixture
def tokens(tmp_path):
    return tmp_path / "tokens.jsonl"


@pytest.fixture
def door(tokens):
    with gateway(tokens_file=tokens) as running:
        yield running


@contextmanager
def answering(handler):
    """The port of a server that gives every request to the handler."""

    async def start():
        runner = web.ServerRunner(web.Server(handler))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return runner

    with on_a_loop() as run:
        runner = run(start())
        try:
            yield runner.addresses[0][1]
        finally:
            run(runner.cleanup())


@pytest.mark.parametrize(("right", "ask"), ASKS.values(), ids=ASKS)
def test_each_route_needs_a_known_token_with_its_right_for_that_agent(door, right, ask):
    for client, statuses in (
        (door.client(), {401}),
        (Client(door.url, "trodden_unknown"), {401}),
        (door.client(*set(RIGHTS) - {right}, agent=ANY_AGENT), {403}),
        (door.client(*RIGHTS, agent="other"), {403, 404}),
    ):
        with pytest.raises(RefusedError) as raised:
            ask(client)
        assert raised.value.status in statuses
    assert not door.backend.events


def test_an_agent_can_neither_grade_itself_nor_speak_for_another(door):
    lines = [line("a"), line("b", success=True), line("c", success=False), line("d", agent="other")]
    receipt = door.client(*AGENT_RIGHTS).send_episodes(lines)
    graded = door.client("outcomes").send_outcomes([b'{"id": "a", "success": true, "agent": "other"}'])

    assert [each.line for each in receipt.rejected] == [2, 3, 4]
    assert graded.accepted == 0
    assert [(event.agent, event.trace.id) for event in door.backend.events] == [("desk", "a")]
    assert door.client("traces", "outcomes").send_episodes(lines[1:2]).accepted == 1


def test_a_breakage_stops_only_the_agents_own_procedure(door):
    door.hear(change(writer("other")))
    client = door.client(*AGENT_RIGHTS, holder="desk-1")
    with pytest.raises(RefusedError, match="404"):
        client.report_broken("desk", writer("other").id)
    client.report_broken("desk", writer().id)

    [order] = door.backend.events
    assert (type(order), order.family, order.by) == (QuarantineOrdered, writer().family, "memory (desk-1)")


def test_an_approval_records_the_holder_and_not_the_name_given(door):
    door.client("operate", holder="on-call").order("approve", writer().id, "read it", by="someone else")

    assert [(event.by, event.reason) for event in door.backend.events] == [("on-call", "read it")]


def test_a_token_from_the_command_works_at_once_until_its_line_is_deleted(door, tokens, capsys):
    assert main(["token", "desk-1", "--file", str(tokens), "--agent", "desk"]) == 0
    secret = capsys.readouterr().out.strip()
    client = Client(door.url, secret)

    assert client.identity().rights == AGENT_RIGHTS
    assert secret not in tokens.read_text()
    tokens.write_text("")
    with pytest.raises(RefusedError, match="revoked"):
        client.identity()


def test_a_new_token_file_is_private_and_another_file_is_left_alone(tokens, tmp_path):
    other = tmp_path / "fleet.toml"
    other.write_text("[kafka]\n")

    assert main(["token", "a", "--file", str(tokens), "--all-agents"]) == 0
    assert stat.S_IMODE(tokens.stat().st_mode) == 0o600
    assert main(["token", "a", "--file", str(other), "--all-agents"]) == 1
    assert other.read_text() == "[kafka]\n"


def test_a_damaged_token_file_lets_nobody_in(door, tokens):
    client = door.client(*RIGHTS)
    tokens.write_text(tokens.read_text() + "{oops\n")

    with pytest.raises(UnavailableError, match="token file"):
        client.identity()


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "gateway.example"])
def test_no_address_but_loopback_is_accepted_without_tokens(host):
    with pytest.raises(TroddenError, match="without tokens"):
        application(Settings(gateway=GatewaySettings(host=host)), ListBackend())


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "page.example"},
        {"Host": "localhost.page.example"},
        {"Origin": "https://page.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_without_tokens_a_web_page_is_turned_away(headers):
    with gateway() as door:
        for method, path in (("POST", "/v1/episodes"), ("GET", "/v1/authority/desk"), ("GET", "/metrics")):
            with pytest.raises(RefusedError, match="403"):
                door.client().request(method, path, body=line("a"), headers=headers)
        assert not door.backend.events
        assert door.client().request("GET", "/healthz", headers={"Origin": door.url}).status == 200


def test_history_is_forwarded_under_the_historians_token_and_not_the_callers(tokens):
    async def echo(request):
        return web.json_response([request.path, request.query["query"], request.headers["Authorization"]])

    with answering(echo) as port:
        historian = HistorianSettings(port=port, token=Secret("inner"))
        with gateway(historian, tokens_file=tokens) as door:
            client = door.client("history", agent=ANY_AGENT)
            answer = client.get("/v1/history/sql", list, query="select 1 + 1 & '%'")

    assert answer == ["/v1/history/sql", "select 1 + 1 & '%'", "Bearer inner"]


def test_the_client_follows_no_redirect():
    paths = []

    async def redirect(request):
        paths.append(request.path)
        return web.Response(status=307, headers={"Location": "/elsewhere"})

    with answering(redirect) as port, pytest.raises(RefusedError, match="not followed"):
        Client(f"http://127.0.0.1:{port}", "secret").identity()
    assert paths == ["/v1/identity"]


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("http://gateway.example", "unencrypted"),
        ("https://me:secret@gateway.example", "no password"),
        ("gateway.example:8470", "not a gateway's address"),
        ("http://127.0.0.1:port", "not a URL"),
    ],
)
def test_the_client_is_not_made_for_an_unsafe_or_malformed_address(url, words):
    with pytest.raises(TroddenError, match=words) as raised:
        Client(url, "secret")
    assert "secret" not in str(raised.value)


def test_over_tls_the_client_trusts_only_what_it_is_told_to(tmp_path, tokens):
    files = write_certificate(tmp_path)
    with gateway(tokens_file=tokens, **files) as door:
        token = door.token(*AGENT_RIGHTS)
        assert Client(door.url, token, files["certificate_file"]).identity().agent == "desk"
        with pytest.raises(TroddenError, match="not trusted"):
            Client(door.url, token).identity()
