"""The process that a sandbox lives in. It answers the pickled events on its standard input."""

import faulthandler
import os
import pickle
import sys
from pathlib import Path
from typing import Any

from trodden.collection import collect_garbage_seldom
from trodden.errors import TroddenError
from trodden.evidence import Case
from trodden_jobs.portable import unpack
from trodden_jobs.replay import Replayer

_GRACE_SECONDS = 5


def main() -> None:
    collect_garbage_seldom()
    # The sandbox may print, or read its input, without getting into the conversation.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(2, 1)

    def reply(kind: str, content: object = None) -> None:
        replies.write(pickle.dumps((kind, content)))
        replies.flush()

    def end_after(seconds: float) -> None:
        """For when the parent has been killed. This timer fires even if the sandbox holds the GIL."""
        faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True, file=nowhere)

    def watch(case: Case) -> None:
        reply("case", case.trace.id)
        end_after(case_seconds)

    def receive() -> Any:
        faulthandler.cancel_dump_traceback_later()
        return pickle.load(requests)

    packed, scratch, load_seconds, case_seconds = receive()
    end_after(load_seconds)
    try:
        replayer = Replayer(unpack(packed, Path(scratch)), watch)
    except Exception as error:
        reply("refusal", str(error) if isinstance(error, TroddenError) else repr(error))
        return
    reply("ready")
    while True:
        event = receive()
        end_after(case_seconds)
        try:
            reply("answer", replayer(event))
        except Exception as error:  # The replayer keeps the sandbox's exceptions in, so this one is its own.
            reply("error", error)


if __name__ == "__main__":
    try:
        main()
    except (EOFError, BrokenPipeError):
        sys.exit()
