"""A real gateway on loopback, over a backend that keeps its events in a list."""

import asyncio
import json
import threading
import time
from contextlib import AsyncExitStack, contextmanager

from trodden import wire
from trodden.catalogue import Catalogue, Tool
from trodden.client import Client
from trodden.errors import TroddenError
from trodden.events import Configured, StateChanged, Terms
from trodden.policy import DEFAULT
from trodden.procedures.expressions import Const, Get, Ref, apply
from trodden.procedures.model import Ensure, Invoke, Permit, Phrasing, Procedure, Slot
from trodden.tokens import issue
from trodden_services.fleet.settings import GatewaySettings, HistorianSettings, Settings
from trodden_services.gateway.backend import BackendUnavailableError
from trodden_services.gateway.grants import FollowedGrants
from trodden_services.gateway.server import listening

LARGEST_EVENT = 100_000
CLOSE = [{"role": "user", "content": "close ticket 7"}]
SHOW = [{"role": "user", "content": "show ticket 7"}]


def _procedure(agent, tool, effect, *checks):
    return Procedure(
        agent=agent,
        triggers=(Phrasing((f"{tool} ticket ", Slot("ticket", "number"))),),
        inputs={"ticket": "number"},
        steps=(Invoke("result", tool, {"ticket": Ref("ticket")}), *checks),
        tools={tool: Permit(effect, "")},
    )


def writer(agent="desk"):
    closed = Ensure(apply("equals", Get(Ref("result"), ("state",)), Const("closed")))
    return _procedure(agent, "close", "write", closed)


def reader(agent="desk"):
    return _procedure(agent, "show", "read")


def change(procedure, state="active", sequence=1, policy=DEFAULT):
    return StateChanged(
        id=f"{procedure.id}-{sequence}",
        agent=procedure.agent,
        at=0.0,
        family=procedure.family,
        version=procedure.id,
        sequence=sequence,
        state=state,
        reason="",
        procedure=procedure,
        triggers=(0,),
        policy=policy,
        sandbox=True,
    )


def configured(agent="desk", policy=DEFAULT, at=0.0):
    terms = Terms(Catalogue({"show": Tool("show", "read")}), policy)
    return Configured(id=f"terms-{agent}-{at}", agent=agent, at=at, terms=terms)


def line(id, **fields):
    return json.dumps({"id": id, "messages": CLOSE, **fields}).encode()


def eventually(condition):
    deadline = time.monotonic() + 20
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.01)
    return result


class ListBackend:
    def __init__(self):
        self.grants, self.events = FollowedGrants(), []
        self.trouble = ""
        self.refuses = ()
        """The kinds of event that cannot be published for now."""
        self.put_off = 0

    def doubt(self):
        return self.trouble

    def check(self, event):
        if len(wire.encode(event)) > LARGEST_EVENT:
            raise TroddenError("it is too large")

    async def pause(self, order):
        self.grants.evolve(order)
        return ""

    async def publish(self, events):
        if self.trouble or any(isinstance(event, self.refuses) for event in events):
            self.put_off += 1
            raise BackendUnavailableError(self.trouble or "not now")
        self.events += [wire.decode(wire.encode(event)) for event in events]


@contextmanager
def on_a_loop():
    """Yields a function that runs a coroutine on another thread's event loop."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield lambda coroutine: asyncio.run_coroutine_threadsafe(coroutine, loop).result(30)
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


class Gateway:
    def __init__(self, run, backend, port, settings):
        self.run, self.backend, self.port, self._tokens = run, backend, port, settings.tokens_file
        self.url = f"{'https' if settings.certificate_file else 'http'}://127.0.0.1:{port}"

    def hear(self, *events):
        async def evolve():
            for event in events:
                self.backend.grants.evolve(event)

        self.run(evolve())

    def token(self, *rights, agent="desk", holder="holder"):
        return issue(self._tokens, holder, agent, rights)

    def client(self, *rights, **whose):
        return Client(self.url, self.token(*rights, **whose) if rights else None)


@contextmanager
def gateway(historian=HistorianSettings(), **settings):  # noqa: B008
    """Agent "desk" starts with one active writer and one active reader."""
    backend, own, stack = ListBackend(), GatewaySettings(**{"port": 0, **settings}), AsyncExitStack()
    if own.tokens_file:
        own.tokens_file.touch()
    with on_a_loop() as run:
        port = run(stack.enter_async_context(listening(Settings(gateway=own, historian=historian), backend)))
        try:
            running = Gateway(run, backend, port, own)
            running.hear(configured(), change(writer()), change(reader()))
            yield running
        finally:
            run(stack.aclose())
