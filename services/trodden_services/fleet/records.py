"""What is read from Kafka, and the dead letter that it becomes if it cannot be used."""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec import Struct

from trodden.errors import TroddenError
from trodden.events import Event
from trodden.wire import decode

_LONGEST_CAUSE = 1000


class Partition(NamedTuple):
    topic: str
    """Without the fleet's prefix, so that it equals a `Topic`."""
    number: int


class Record(NamedTuple):
    topic: str
    partition: int
    offset: int
    key: bytes
    value: bytes

    def event(self) -> Event:
        """Raises `TroddenError` if it is unreadable."""
        event = decode(self.value)
        if event.topic != self.topic:
            raise TroddenError(f"a {type(event).__name__} event does not belong on {self.topic}")
        return event


class DeadLetter(Struct, frozen=True, kw_only=True):
    topic: str
    partition: int | None = None
    offset: int | None = None
    """None for an event that never reached its topic."""
    key: bytes
    value: bytes
    service: str
    cause: str

    @classmethod
    def of(cls, record: Record, service: str, cause: str) -> "DeadLetter":
        return cls(**record._asdict(), service=service, cause=cause[:_LONGEST_CAUSE])

    @property
    def id(self) -> str:
        """The same for every service that meets the event."""
        return hashlib.sha256(self.topic.encode() + self.value).hexdigest()[:12]

    def parts(self, size: int) -> Iterator[bytes]:
        """In pieces, so that an event which is too large for Kafka is still kept whole."""
        whole = msgspec.msgpack.encode(self)
        starts = range(0, len(whole), size)
        copy = hashlib.sha256(whole).hexdigest()[:12]
        for number, start in enumerate(starts):
            yield msgspec.msgpack.encode(Part(copy, number, len(starts), whole[start : start + size]))


class Part(Struct, frozen=True, tag="part"):
    """A record of the dead-letter topic. Its key is the letter's id."""

    copy: str
    """Keeps apart the pieces of two services' letters about one event."""
    number: int
    total: int
    data: bytes


class Resent(Struct, frozen=True, tag="resent"):
    """A record of the dead-letter topic: the copies of the letter up to this offset were sent again."""

    up_to: int
