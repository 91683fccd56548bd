"""What stands behind the model proxy: episodes, modes, the share, the cap, and doubt."""

import asyncio
import json
import logging
from contextlib import asynccontextmanager
from functools import wraps

import pytest
from msgspec.structs import replace

from gateways import CLOSE, SHOW, ListBackend, change, configured, reader, writer
from trodden.errors import TroddenError
from trodden.events import CallsReported, PauseOrdered, QuarantineOrdered, TraceArrived
from trodden.evidence import is_drawn
from trodden.policy import DEFAULT, LAB
from trodden.procedures.expressions import Ref
from trodden.procedures.model import Invoke
from trodden.readers.chat import transcript_of
from trodden_cli.demo.agent import calling
from trodden_services.fleet.settings import ServingSettings, Settings, read_settings
from trodden_services.gateway.proxy import episodes
from trodden_services.gateway.proxy.allowance import Allowance
from trodden_services.gateway.proxy.deputy import Deputy

HELLO, GREETING = [{"role": "user", "content": "hello"}], {"role": "assistant", "content": "Hello!"}
NO_HOLDOUT = replace(DEFAULT, holdout=0)


def on_a_loop(test):
    return wraps(test)(lambda *given, **named: asyncio.run(test(*given, **named)))


class Desk:
    def __init__(self, backend, deputy):
        self.backend, self.deputy = backend, deputy

    async def turn(self, messages, reply=GREETING, result=None, **headers):
        """One request, as the proxy handles it. `reply` is the model's, if it is asked."""
        labels = {f"Trodden-{name.title()}": value for name, value in headers.items()}
        asked = self.deputy.consider("desk", transcript_of(messages), None, labels)
        if (calls := asked.decision.calls) and await self.deputy.issued(asked, calls):
            reply = calling([(call.id, call.name, call.arguments) for call in calls])
        self.deputy.saw(asked, lambda: transcript_of([*messages, reply]), "scripted")
        await asyncio.sleep(0)
        text = json.dumps(result or {"state": "closed"})
        results = [
            {"role": "tool", "tool_call_id": c["id"], "content": text} for c in reply.get("tool_calls", ())
        ]
        return asked, [*messages, reply, *results]

    async def answers(self, messages, **headers):
        return bool((await self.turn(messages, **headers))[0].decision.calls)

    def stored(self, kind):
        return [event for event in self.backend.events if isinstance(event, kind)]


@asynccontextmanager
async def desk_with(policy=NO_HOLDOUT, closing=None, **serving):
    backend = ListBackend()
    for event in configured(policy=policy), change(closing or writer()), change(reader()):
        backend.grants.evolve(event)
    deputy = Deputy(backend, Settings(agents={"desk": ServingSettings(**serving)}))
    async with asynccontextmanager(deputy.running)(None):
        yield Desk(backend, deputy)


@on_a_loop
async def test_a_conversation_is_published_once_whole_and_redacted_under_the_id_that_was_told():
    async with desk_with(replace(NO_HOLDOUT, redact=("pin",))) as desk:
        labels = {"task": "T", "subject": "S", "scopes": "b, a", "time": "2030-01-02T03:04:05"}
        first, messages = await desk.turn(SHOW, result={"pin": "918273"}, **labels)
        last, _ = await desk.turn(messages, **labels)

    [trace] = [event.trace for event in desk.stored(TraceArrived)]
    assert first.headers == last.headers == {"Trodden-Conversation": trace.id}
    assert (trace.task, trace.subject, trace.scopes, trace.model) == ("T", "S", ["a", "b"], "scripted")
    assert (trace.timestamp, trace.transcript.turns) == ("2030-01-02T03:04:05", 2)
    assert "918273" not in trace.transcript.calls[0].text
    assert [(event.trace, len(event.calls)) for event in desk.stored(CallsReported)] == [(trace.id, 1)] * 2


@on_a_loop
async def test_two_users_who_open_alike_stay_two_episodes():
    async with desk_with() as desk:
        opened = [await desk.turn(HELLO) for _ in range(2)]
        for name, (_, messages) in zip("AB", opened, strict=True):
            await desk.turn([*messages, {"role": "user", "content": name}])

    said = {event.trace.id: event.trace.transcript.said[-1].text for event in desk.stored(TraceArrived)}
    assert said.keys() == {asked.episode.id for asked, _ in opened}
    assert sorted(said.values()) == ["A", "B"]


@on_a_loop
async def test_a_request_that_got_no_reply_is_no_episode():
    async with desk_with() as desk:
        asked = desk.deputy.consider("desk", transcript_of(HELLO), None, {})
        desk.deputy.saw(asked, lambda: transcript_of(HELLO), "scripted")
        await asyncio.sleep(0)
    assert not desk.backend.events


@on_a_loop
async def test_replicas_agree_on_the_id_of_a_conversation_that_began_elsewhere():
    async with desk_with() as first, desk_with() as second, desk_with() as third:
        _, messages = await first.turn(HELLO, calling([("call_8d1f0c2b7a4e9356", "show", {})]))
        told = {(await desk.turn(messages))[0].episode.id for desk in (second, third)}
    assert len(told) == 1


@on_a_loop
async def test_the_holdout_and_the_share_are_drawn_apart_for_each_conversation():
    async with desk_with(replace(DEFAULT, holdout=0.5), share=0.5) as desk:
        turns = [(await desk.turn(SHOW))[0] for _ in range(200)]

    held_out = [asked for asked in turns if "held out" in asked.decision.reason]
    assert held_out == [asked for asked in turns if is_drawn(asked.episode.id, 0.5)]
    assert any(asked.decision.calls for asked in turns)
    assert any("share of traffic" in asked.decision.reason for asked in turns)


@pytest.mark.parametrize(
    ("serving", "answered"),
    [({}, [True, False]), ({"mode": "all"}, [True, True]), ({"mode": "observe"}, [False, False])],
)
@on_a_loop
async def test_the_mode_says_what_is_answered(serving, answered):
    async with desk_with(**serving) as desk:
        assert [await desk.answers(SHOW), await desk.answers(CLOSE)] == answered


@on_a_loop
async def test_observing_reports_what_it_would_have_saved_and_no_call(caplog):
    caplog.set_level(logging.INFO)
    async with desk_with(mode="observe") as desk:
        await desk.turn(SHOW, calling([("1", "show", {"ticket": 7})]))
        await desk.turn(CLOSE, calling([("2", "close", {"ticket": 7})]))
        await desk.turn(CLOSE, calling([("3", "close", {"ticket": 8})]))
        await desk.turn(HELLO)

    [line] = [record for record in caplog.records if "model turns" in record.message]
    assert (line.would_save_in_reads, line.would_save_in_all, line.would_differ, line.passed) == (1, 1, 1, 1)
    assert not desk.stored(CallsReported)


@on_a_loop
async def test_the_cap_stops_new_writers_but_no_read_and_no_run_that_has_written():
    once = writer()
    steps = (once.steps[0], Invoke("again", "close", {"duplicate_of": Ref("ticket")}))
    async with desk_with(closing=replace(once, steps=steps), mode="all", writes_per_hour=1) as desk:
        assert desk.deputy.consider("desk", transcript_of(CLOSE), None, {}).decision.calls
        first, messages = await desk.turn(CLOSE)
        assert first.decision.calls
        assert "cap of 1 writes" in (await desk.turn(CLOSE))[0].decision.reason
        assert await desk.answers(SHOW)
        assert await desk.answers(messages)


@on_a_loop
async def test_a_write_is_on_record_before_it_is_issued_or_else_left_to_the_model():
    async with desk_with(mode="all") as desk:
        assert await desk.answers(CLOSE)
        assert [event.announces_a_write for event in desk.stored(CallsReported)] == [True]
        desk.backend.refuses = CallsReported
        assert [await desk.answers(SHOW), await desk.answers(CLOSE)] == [True, False]


@on_a_loop
async def test_a_pause_stops_every_call_and_no_recording():
    async with desk_with(mode="all") as desk:
        desk.backend.grants.evolve(
            PauseOrdered(id="p", agent="desk", at=1.0, paused=True, by="me", reason="")
        )
        assert [await desk.answers(SHOW), await desk.answers(CLOSE)] == [False, False]
    assert len(desk.stored(TraceArrived)) == 2


def test_a_write_counts_for_an_hour():
    clock, serving = [0.0], ServingSettings(writes_per_hour=1)
    allowance = Allowance(lambda: clock[0])
    allowance.spend("desk", 1)
    clock[0] = 3599
    assert allowance.refusal("desk", serving, "a", writer=True)
    assert not allowance.refusal("other", serving, "a", writer=True)
    clock[0] = 3600
    assert not allowance.refusal("desk", serving, "a", writer=True)


@on_a_loop
async def test_a_failed_postcondition_quarantines():
    async with desk_with(mode="all") as desk:
        _, messages = await desk.turn(CLOSE, result={"state": "open"})
        await desk.turn(messages)
        assert not await desk.answers(CLOSE)

    assert [order.version for order in desk.stored(QuarantineOrdered)] == [writer().id]
    still = desk.backend.grants.authority("desk").active
    assert [each.version for each in still] == [reader().id]


@on_a_loop
async def test_in_doubt_no_writer_is_used_and_episodes_wait():
    async with desk_with(mode="all") as desk:
        assert await desk.answers(CLOSE)
        desk.backend.trouble = "Kafka is away"
        assert [await desk.answers(SHOW), await desk.answers(CLOSE)] == [True, False]
        while not desk.backend.put_off:
            await asyncio.sleep(0.01)
        desk.backend.trouble = ""
        assert await desk.answers(CLOSE)
    assert len(desk.stored(TraceArrived)) == 4


@on_a_loop
async def test_nothing_is_used_before_the_lifecycle_is_read_or_under_the_lab_policy():
    async with desk_with() as starting, desk_with(replace(LAB, holdout=0)) as lab:
        starting.backend.trouble = "still reading"
        assert not await starting.answers(SHOW)
        assert not await lab.answers(SHOW)


@on_a_loop
async def test_while_nothing_can_be_stored_the_oldest_episodes_are_dropped(monkeypatch):
    monkeypatch.setattr(episodes, "MOST_HELD_CHARACTERS", 5000)
    monkeypatch.setattr(episodes, "MOST_KNOWN", 3)
    async with desk_with() as desk:
        desk.backend.trouble = "Kafka is away"
        told = [(await desk.turn(HELLO))[0].episode.id for _ in range(50)]
        desk.backend.trouble = ""

    kept = [event.trace.id for event in desk.stored(TraceArrived)]
    assert 0 < len(kept) < 10
    assert kept == told[-len(kept) :]


@pytest.mark.parametrize("header", [{"time": "noon"}, {"conversation": "x" * 257}])
@on_a_loop
async def test_a_header_that_makes_no_sense_is_named(header):
    async with desk_with() as desk:
        with pytest.raises(TroddenError, match="the header Trodden-"):
            await desk.turn(SHOW, **header)


def test_an_agent_with_no_table_takes_the_one_for_all(tmp_path):
    (file := tmp_path / "gateway.toml").write_text('agents."*".mode = "observe"\nagents.desk.share = 0.5')
    settings = read_settings(file, {})
    assert settings.serving("other").mode == "observe"
    assert settings.serving("desk") == ServingSettings(share=0.5)
