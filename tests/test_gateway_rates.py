"""The gateway's limit on requests, and how its clients wait it out."""

from itertools import count

import pytest

from gateways import CLOSE, gateway, line, writer
from trodden import Memory
from trodden.client import Client, UnavailableError
from trodden.tokens import RIGHTS
from trodden_cli.commands import send
from trodden_cli.main import main
from trodden_services.gateway import rates


@pytest.mark.parametrize("guarded", [True, False])
def test_a_caller_over_the_limit_is_put_off_on_that_route_only(guarded, tmp_path, monkeypatch):
    monkeypatch.setattr(rates, "monotonic", lambda: 1.0)
    with gateway(requests_per_second=2, tokens_file=tmp_path / "tokens" if guarded else None) as door:
        hasty = Client(door.url, door.token(*RIGHTS) if guarded else None, timeout=1)
        hasty.send_episodes([line("a")])
        hasty.send_episodes([line("b")])
        with pytest.raises(UnavailableError, match=r"429.*requests_per_second") as raised:
            hasty.send_episodes([line("c")])
        assert (raised.value.retry_after, len(door.backend.events)) == (1, 2)

        _, etag = hasty.lease("desk")
        assert hasty.lease("desk", etag) == (None, etag)
        assert hasty.order("quarantine", writer().id, "why").agent == "desk"
        if guarded:
            assert door.client("traces").send_episodes([line("d")]).accepted == 1
        monkeypatch.setattr(rates, "monotonic", lambda: 2.0)
        assert hasty.send_episodes([line("c")]).accepted == 1


def test_a_client_send_and_a_memory_wait_and_lose_nothing(tmp_path, monkeypatch):
    # Two requests to each second, so that every other one is put off.
    seconds = (number // 2 for number in count())
    monkeypatch.setattr(rates, "monotonic", lambda: next(seconds))
    monkeypatch.setattr(send, "BATCH_LINES", 1)
    (tmp_path / "traces.jsonl").write_bytes(b"\n".join(map(line, "bc")))
    with gateway(requests_per_second=1) as door:
        assert door.client().send_episodes([line("a")]).accepted == 1
        assert main(["send", str(tmp_path), "--url", door.url]) == 0
        memory = Memory.connect(door.url, "desk")
        for name in "def":
            memory.record(CLOSE, id=name)
            assert memory.flush(20)
        memory.close(0)
    assert [event.trace.id for event in door.backend.events] == list("abcdef")
