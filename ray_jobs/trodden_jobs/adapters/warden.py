"""Runs a command, and ends all that it started once it ends or its owner does, even if that was killed.

Run as a script: warden.py OWNER_PID SCRATCH COMMAND... The scratch folder goes if the owner has gone.
"""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

_LOOK_EVERY_SECONDS = 0.05


def guard(owner: int, scratch: str, command: list[str]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    ward = subprocess.Popen(command, process_group=0)
    try:
        while os.getppid() == owner and ward.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                ward.wait(_LOOK_EVERY_SECONDS)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(ward.pid, signal.SIGKILL)
        ward.wait()
        if scratch and os.getppid() != owner:
            shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    guard(int(sys.argv[1]), sys.argv[2], sys.argv[3:])
