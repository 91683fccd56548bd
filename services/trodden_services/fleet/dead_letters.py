"""Listing dead letters, and sending them again."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from trodden.errors import TroddenError
from trodden.events import Event, Topic
from trodden.wire import decode
from trodden_services.fleet.follower import Reader, partitions_of, readable
from trodden_services.fleet.publisher import Publisher
from trodden_services.fleet.records import DeadLetter, Part, Resent
from trodden_services.fleet.settings import KafkaSettings
from trodden_services.fleet.topics import DEAD_LETTERS, expect_topics
from trodden_services.tombstones import Tombstones

_ENTRY: msgspec.msgpack.Decoder[Part | Resent] = msgspec.msgpack.Decoder(Part | Resent)


class Waiting(NamedTuple):
    letter: DeadLetter
    offset: int
    """Where its latest copy ends on the dead-letter topic."""


async def waiting_letters(kafka: KafkaSettings) -> list[Waiting]:
    """Those that have not been sent again since they last failed."""
    await expect_topics(kafka)
    pieces: defaultdict[str, dict[int, bytes]] = defaultdict(dict)
    waiting: dict[bytes, Waiting] = {}
    async with Reader(kafka, partitions_of(kafka, [DEAD_LETTERS])) as reader:
        async for records in reader.backlog():
            for record in records:
                try:
                    entry = _ENTRY.decode(record.value)
                except msgspec.DecodeError:
                    continue  # Something else wrote it, and it must not hide the letters.
                if isinstance(entry, Resent):
                    if record.key in waiting and waiting[record.key].offset <= entry.up_to:
                        del waiting[record.key]
                    continue
                pieces[entry.copy][entry.number] = entry.data
                if len(pieces[entry.copy]) == entry.total:
                    whole = b"".join(data for _, data in sorted(pieces.pop(entry.copy).items()))
                    waiting[record.key] = Waiting(
                        msgspec.msgpack.decode(whole, type=DeadLetter), record.offset
                    )
    return sorted(waiting.values(), key=lambda each: (each.letter.topic, each.letter.id))


def event_of(letter: DeadLetter) -> Event | None:
    try:
        return decode(letter.value)
    except TroddenError:
        return None


async def _tombstones(kafka: KafkaSettings) -> Tombstones:
    async with Reader(kafka, partitions_of(kafka, [Topic.ERASURES])) as reader:
        return Tombstones([event async for records in reader.backlog() for event in readable(records)])


async def resend(kafka: KafkaSettings, chosen: Iterable[Waiting]) -> None:
    tombstones = await _tombstones(kafka)
    async with Publisher(kafka, "dead-letters") as publisher:
        for letter, offset in chosen:
            if (event := event_of(letter)) and tombstones.left_of(event) is not event:
                raise TroddenError(
                    f"{letter.id} holds what was forgotten; the historian's sweep will erase it"
                )
            if (size := len(letter.key) + len(letter.value)) > kafka.max_event_bytes:
                raise TroddenError(f"{letter.id} is {size} bytes; raise max_event_bytes to send it again")
            await publisher.send([(letter.topic, letter.key, letter.value)])
            await publisher.send([(DEAD_LETTERS, letter.id.encode(), msgspec.msgpack.encode(Resent(offset)))])
