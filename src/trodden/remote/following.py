"""Keeps one agent's authority current, and lets its writers lapse when it cannot."""

import logging
import threading
from time import monotonic
from typing import NamedTuple

from trodden.api import Lease
from trodden.authority import Authority
from trodden.client import Client, RefusedError, UnavailableError
from trodden.errors import TroddenError
from trodden.remote.pauses import pause

log = logging.getLogger(__name__)

_NOTHING = Authority()
_POLLS_A_LEASE = 3
"""A lease runs from when it was asked for, so it must outlast its own poll and the next."""


class Tenure(NamedTuple):
    """One value, so that threads never pair one answer's authority with another's term."""

    lapsed: str
    """What to say once `expires` has passed."""
    granted: Authority = _NOTHING
    readers: Authority = _NOTHING
    etag: str = ""
    seconds: float = 0.0
    expires: float = float("-inf")

    def authority(self) -> Authority:
        return self.granted if monotonic() < self.expires else self.readers

    def caveat(self) -> str:
        return "" if monotonic() < self.expires else self.lapsed


def _tenure_of(lease: Lease, etag: str) -> Tenure:
    writers = {change.family for change in lease.authority.active if change.procedure.writes}
    lapsed = f"writers are off, because the gateway has not renewed the lease of {lease.seconds:g} s"
    return Tenure(lapsed, lease.authority, lease.authority.without(writers), etag, lease.seconds)


class Follower:
    def __init__(self, client: Client, agent: str, tenure: Tenure) -> None:
        self._client, self._agent = client, agent
        self.tenure = tenure
        self._stopping = threading.Event()

    def renew(self, wait: float = 0.0) -> None:
        asked, tenure = monotonic(), self.tenure
        lease, etag = self._client.lease(self._agent, tenure.etag, wait)
        if lease:
            tenure = _tenure_of(lease, etag)
        self.tenure = tenure._replace(expires=asked + tenure.seconds)

    def start(self) -> None:
        threading.Thread(target=self._follow, name="trodden-authority", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _follow(self) -> None:
        failures = 0
        while not self._stopping.is_set():
            try:
                # A short lease is renewed at once, and not at the end of a long poll.
                left = self.tenure.expires - monotonic()
                self.renew(0.0 if failures else max(0.0, min(self.tenure.seconds / _POLLS_A_LEASE, left / 2)))
            except TroddenError as error:
                if isinstance(error, RefusedError):
                    self.tenure = Tenure(f"nothing is served, because {error}")
                if not failures and not self._stopping.is_set():
                    log.warning("the authority of agent %r cannot be followed: %s", self._agent, error)
                failures += 1
                asked = error.retry_after if isinstance(error, UnavailableError) else 0.0
                self._stopping.wait(pause(failures, asked))
            else:
                if failures:
                    log.info("the authority of agent %r is being followed again", self._agent)
                failures = 0
