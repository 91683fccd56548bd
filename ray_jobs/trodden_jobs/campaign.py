"""Many requests through a pool, with a journal from which a run that was killed goes on."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import suppress
from pathlib import Path

import msgspec

from trodden.events import Observed, ReplayRequested
from trodden.private_files import FILE_MODE, FOLDER_MODE
from trodden_jobs.pool import Pool


class Journal:
    """A line for each answer. Answers hold digests and verdicts, and no trace content."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self.answers = {answer.answers: answer for answer in self._read()}
        """By the id of the request."""

    def add(self, answer: Observed) -> None:
        self._file.parent.mkdir(mode=FOLDER_MODE, parents=True, exist_ok=True)
        self._file.touch(FILE_MODE)
        with self._file.open("ab") as file:
            # The break comes first, to end any line that a kill cut short.
            file.write(b"\n" + msgspec.json.encode(answer))
        self.answers[answer.answers] = answer

    def remove(self) -> None:
        self._file.unlink(missing_ok=True)

    def _read(self) -> Iterator[Observed]:
        for line in self._file.read_bytes().splitlines() if self._file.exists() else ():
            with suppress(ValueError):
                yield msgspec.json.decode(line, type=Observed)


def answer_all(
    requests: Sequence[ReplayRequested], pool: Pool, journal: Journal, progress: Callable[[int, int], None]
) -> list[Observed]:
    """In the order of the requests. `progress` hears how many cases are done, and how many there are."""
    total = sum(len(request.cases) for request in requests)
    asked = {pool.submit(each): len(each.cases) for each in requests if each.id not in journal.answers}
    done = total - sum(asked.values())
    progress(done, total)
    for finished in as_completed(asked):
        answer = finished.result()
        assert isinstance(answer, Observed)
        journal.add(answer)
        done += asked[finished]
        progress(done, total)
    return [journal.answers[request.id] for request in requests]
