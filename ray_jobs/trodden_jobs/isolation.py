"""Replay in a warm child process, so that a sandbox that hangs or crashes costs one case."""

import logging
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, Any, NoReturn, cast

from msgspec.structs import replace

from trodden.errors import TroddenError
from trodden.events import Event, Observed
from trodden.evidence import Case
from trodden_jobs.replay import Replayer

log = logging.getLogger(__name__)

CASE_SECONDS = 60.0
LOAD_SECONDS = 120.0
CRASHED, HUNG = "the sandbox crashed", "the sandbox ran out of time"
_EXIT_SECONDS = 1


class ReplayUnavailable(TroddenError):
    """There is nowhere to replay, which is no fault of any request."""


class _Lost(Exception):
    def __init__(self, reason: str, trace: str | None = None) -> None:
        self.reason, self.trace = reason, trace


class IsolatedReplayer:
    """Answers what a `Replayer` does. After a loss it starts a new process, and goes on without the case."""

    def __init__(self, packed: bytes, case_seconds: float, environment: Mapping[str, str] | None = None):
        self._packed, self._case_seconds, self._environment = packed, case_seconds, environment or {}
        self._tenant: _Tenant | None = None
        self._closed = False

    def warm(self) -> None:
        self._warm_tenant()

    def __call__(self, event: Any) -> Event:
        lost: list[tuple[Case, str]] = []
        remaining = event
        while True:
            try:
                answer = self._ask(remaining)
                break
            except _Lost as loss:
                cases: tuple[Case, ...] = getattr(remaining, "cases", ())
                charged = [case for case in cases if loss.trace in (case.trace.id, None)]
                log.warning("%s, so %d of a request's cases count as nothing", loss.reason, len(charged))
                lost += [(case, loss.reason) for case in charged]
                if not charged:
                    answer = _without_sandbox(remaining)
                    break
                remaining = replace(remaining, cases=tuple(case for case in cases if case not in charged))
        if not lost or not isinstance(answer, Observed):
            return answer
        nothing = [
            replace(seen, verdict="nothing", sandboxed=True, run="", reason=reason)
            for case, reason in lost
            for seen in cast(Observed, _without_sandbox(replace(event, cases=(case,)))).observations
        ]
        return replace(answer, observations=(*answer.observations, *nothing))

    def close(self) -> None:
        """Any thread may call it. A request in hand then fails."""
        self._closed = True
        if tenant := self._tenant:
            tenant.end(_EXIT_SECONDS)

    def _ask(self, event: Event) -> Event:
        tenant = self._warm_tenant()
        tenant.send(event)
        spent: defaultdict[str | None, float] = defaultdict(float)
        trace: str | None = None
        while True:
            began = time.monotonic()
            try:
                kind, content = tenant.receive(self._case_seconds - spent[trace])
            except _Lost as loss:
                self._check_open()
                raise _Lost(loss.reason, trace) from None
            spent[trace] += time.monotonic() - began
            if kind == "answer":
                return cast(Event, content)
            if kind == "error":
                raise content
            trace = content

    def _warm_tenant(self) -> "_Tenant":
        self._check_open()
        if self._tenant and self._tenant.is_alive():
            return self._tenant
        if self._tenant:
            self._tenant.end()
        tenant = self._tenant = _Tenant(self._environment)
        tenant.send((self._packed, tenant.scratch, LOAD_SECONDS, self._case_seconds))
        try:
            kind, cause = tenant.receive(LOAD_SECONDS)
        except _Lost as loss:
            kind, cause = "refusal", loss.reason
        if kind == "refusal":
            tenant.end()
            raise ReplayUnavailable(f"a worker could not load the sandbox: {cause}")
        return tenant

    def _check_open(self) -> None:
        if self._closed:
            raise ReplayUnavailable("replay has been stopped")


def _without_sandbox(event: Any) -> Event:
    def no_world() -> NoReturn:
        raise TroddenError("there is no sandbox")

    return Replayer(no_world)(event)


class _Tenant:
    """One child process. It is started afresh, since a fork would inherit locks, threads and sockets."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.scratch = tempfile.mkdtemp(prefix="trodden-sandbox-")
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "trodden_jobs.tenant"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **environment},
            start_new_session=True,
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies: SimpleQueue[tuple[str, Any] | None] = SimpleQueue()
        self._ending = threading.Lock()
        threading.Thread(target=self._listen, name="trodden-sandbox", daemon=True).start()

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send(self, message: object) -> None:
        data = pickle.dumps(message)
        with suppress(OSError, ValueError):  # It has ended, as `receive` will find.
            self._requests.write(data)
            self._requests.flush()

    def receive(self, seconds: float) -> tuple[str, Any]:
        try:
            if reply := self._replies.get(timeout=max(seconds, 0)):
                return reply
            reason = CRASHED
        except Empty:
            reason = HUNG
        self.end()
        raise _Lost(reason)

    def end(self, patience: float = 0) -> None:
        """With whatever it started."""
        with self._ending:
            if self._requests.closed:
                return
            with suppress(OSError):
                self._requests.close()
            if patience:
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(patience)
            if hasattr(os, "killpg"):
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()
            self._process.wait()
            shutil.rmtree(self.scratch, ignore_errors=True)

    def _listen(self) -> None:
        with cast(IO[bytes], self._process.stdout) as replies, suppress(Exception):
            while True:
                self._replies.put(pickle.load(replies))
        self._replies.put(None)
