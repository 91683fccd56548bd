"""What is taken for a secret, and what stands in its place. Every secret is made up."""

import json

import pytest

from lockers import PASSWORD, PROMPT, Lockers, episode
from trodden.catalogue import Tool
from trodden.readers.chat import record_of, trace_of
from trodden.redaction import redact_text, redact_trace, redact_value
from trodden.redaction.names import marked_fields
from trodden.redaction.placeholders import PLACEHOLDER

S = "Zq81mKp4Xw72LbN5vTc9"


@pytest.mark.parametrize(
    "value",
    [
        *({name: S} for name in ("password", "newPassword", "X-Api-Key", "client_secret", "token", "pin")),
        {"http.request.header.authorization": [f"Bearer {S}"]},
        {"Set-Cookie": f"sid={S}; Path=/"},
        {"cookies": {"sid": S}},
        {"headers": [{"name": "Authorization", "value": S}]},
        {"headers": [["x-api-key", S]]},
        {"body": json.dumps({"text": json.dumps({"refresh_token": S})})},
        {"token": S, "by_session": {S: 1}, "url": f"/a/x{S}y"},
        f'{{"access_token": "{S}", "cut off',
        f"{{'password': '{S}'}}",
        f"Error: rejected Bearer {S}.",
        f"sent Basic {S}",
        f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{S}",
        *(f"use {prefix}{S}{S}" for prefix in ("sk-", "ghp_", "xoxb-", "sk_live_", "AIza", "glpat-")),
        f"-----BEGIN RSA PRIVATE KEY-----\n{S}\n-----END RSA PRIVATE KEY-----",
        f"postgres://app:{S}@db/main",
        f"https://example.com/a?page=2&api_key={S}&b=1",
        f"https://example.com/a?sig={S}",
        f"Note: password: {S}",
        f"I want my password to be {S}",
        f"my password is {S}, thanks",
        f"The API key is {S}.",
        f"export DB_PASSWORD={S}",
        f"login --password {S}",
        f"curl -u me:{S} example.com",
        f"<password>{S}</password>",
        *({name: S} for name in ("pagerduty_token", "page_access_token", "preview_api_key", "REDIS_PASS")),
        repr({"name": "DB_PASSWORD", "value": S}),
        repr({"api_keys": [S]}),
        {"Name": "DB_PASSWORD", "Value": S},
        {"args": ["app.py", "--api-key", S]},
        {"secrets": {"billing": S}},
        f"API_KEY    = {S}",
        f"The password for my account is {S}!",
    ],
)
def test_a_secret_is_known_by_its_name_or_its_form(value):
    redacted = redact_value(value)
    assert S not in json.dumps(redacted)
    assert redact_value(redacted) == redacted


@pytest.mark.parametrize(
    "value",
    [
        *({name: S} for name in ("next_page_token", "nextToken", "key", "idempotency_key", "passenger")),
        {"max_tokens": 4096, "prompt_tokens": 123456, "token_type": "Bearer", "token": "USDC"},
        {"password": "", "has_password": True, "api_key": None, "secret": "****"},
        {"properties": {"password": {"type": "string", "description": "The password of the user"}}},
        "I forgot my password. The password is incorrect. Invalid token: expired",
        "Basic Economy, or Basic Subscription, for the bearer of this pass",
        "password: must be longer",
        "https://example.com:8080/a?page_token=abcdef123456 task-1234567890123456789012",
    ],
)
def test_what_only_looks_like_one_is_left_alone(value):
    assert redact_value(value) is value


def test_a_secret_goes_also_where_it_is_escaped_or_a_number():
    value = {"password": 'p@ss "wörd"', "pin": 4821, "log": "a=p%40ss%20%22w%C3%B6rd%22 4821 148210"}
    redacted = redact_value(value)
    assert redacted["log"] == f"a={redacted['password']} {redacted['pin']} 148210"


def test_pieces_agree_under_one_key_and_the_trace_then_forgets_the_key():
    record = episode(Lockers(), 1, password=PASSWORD)
    messages = [message for message in record["messages"] if "session" not in repr(message)]
    messages = [message for message in messages if message.get("tool_call_id") != "call-6"]
    whole = redact_trace(trace_of(record | {"messages": messages}))
    for key in (b"one", b"other"):
        pieces = [redact_value(message, key=key) for message in messages]
        assert redact_trace(trace_of(record | {"messages": pieces})) == whole


def test_neither_placeholders_nor_a_derived_id_depend_on_the_secret():
    def redacted(password, badge):
        messages = episode(Lockers(), 1, password=password, badge=badge)["messages"]
        return redact_trace(redact_trace(trace_of({"messages": messages})), ["badge"])

    assert redacted("first-guess", "B-1111") == redacted("other-guess", "B-2222")


def test_redacting_again_or_a_longer_recording_changes_no_placeholder():
    record = episode(Lockers(), 1, PROMPT, password=PASSWORD)
    whole = redact_trace(trace_of(record))
    start = redact_trace(trace_of(record | {"messages": record["messages"][:6]}))
    assert redact_trace(trace_of(record_of(whole))) == whole
    assert start.transcript.calls == whole.transcript.calls[:2]
    assert len(set(PLACEHOLDER.findall(repr(whole)))) == 2


def test_a_schema_marks_a_field_of_its_own_tool_only():
    schema = {"properties": {"word": {"anyOf": [{"format": "password"}]}, "user": {"type": "string"}}}
    calls = [{"name": "login", "arguments": json.dumps({"word": S})}, {"name": "define", "word": "walrus"}]
    redacted = redact_value(calls, marked_fields([Tool("login", schema=schema)]))
    assert S not in repr(redacted)
    assert redacted[1] == calls[1]


def test_a_named_field_goes_with_all_that_it_holds():
    value = {"homeAddress": {"street": "12 Mill Lane", "floor": 3}, "note": "Send it to 12 Mill Lane."}
    redacted = redact_value(value, ["home_address"])
    assert redacted["note"] == f"Send it to {redacted['homeAddress']['street']}."
    assert PLACEHOLDER.fullmatch(redacted["homeAddress"]["floor"])


def test_text_for_showing_keeps_all_but_the_secret():
    assert redact_text(f"refused ?token={S}&page=2") == "refused ?token=redacted_000000000000&page=2"


def test_words_about_a_password_and_paging_tokens_stay():
    record = {"has_password": "enabled", "status": "enabled", "start_token": S, "nextPageToken": S}
    assert redact_value(record) == record


def test_a_repr_is_still_data_once_redacted():
    assert json.loads(redact_value("{'pin': 48213, 'ok': True}"))["ok"] is True
