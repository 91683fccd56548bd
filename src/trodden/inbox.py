"""Events that wait for whoever next holds the store's lock. Any process may add one."""

import logging
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from trodden import wire
from trodden.errors import TroddenError
from trodden.events import Event
from trodden.private_files import FOLDER_MODE, write_atomically

log = logging.getLogger(__name__)


class Inbox:
    """A folder with one file for each event, named so that they sort in order of arrival."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def append(self, event: Event) -> None:
        self._folder.mkdir(mode=FOLDER_MODE, exist_ok=True)
        write_atomically(self._folder / f"{time.time_ns():020}-{event.id}.avro", wire.encode(event))

    def waiting(self) -> list[Path]:
        return sorted(self._folder.glob("*.avro"))

    def read(self, files: Iterable[Path]) -> Iterator[Event]:
        """A file that has been drained meanwhile is passed over. One that is damaged is set aside."""
        for file in files:
            try:
                yield wire.decode(file.read_bytes())
            except FileNotFoundError:
                continue
            except TroddenError as error:
                log.warning("%s was set aside: %s", file, error)
                file.replace(file.with_suffix(".unreadable"))

    def remove(self, files: Iterable[Path]) -> None:
        for file in files:
            file.unlink(missing_ok=True)
