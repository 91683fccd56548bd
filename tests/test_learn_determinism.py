"""Killed at any moment and run again, under any hash seed, `learn` ends in the same place."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest

from library_traces import SANDBOX, TRODDEN, active, records, standings, write_traces
from trodden import Memory
from trodden.store import Store

# Dies just before the store's n-th rename or removal of a file: the moments around the commit.
DIE_AT_A_FILE = """
import os, signal, sys
from trodden_cli.main import main
left, store = int(sys.argv[1]), sys.argv[-1]
def watch(event, details):
    global left
    path = str(details[0]) if event in ("os.rename", "os.remove") else ""
    if path.startswith(store) and os.path.exists(path):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(watch)
sys.exit(main(sys.argv[2:]))
"""


def start(traces, store, hash_seed, launcher=TRODDEN):
    command = [*launcher, "learn", traces, "--sandbox", SANDBOX, "--store", store]
    environment = os.environ | {"PYTHONHASHSEED": str(hash_seed)}
    return subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def dying_at(moment):
    return [sys.executable, "-c", DIE_AT_A_FILE, str(moment)]


def result(store):
    """Everything that can be seen of a store, except the times."""
    states = [[(change.state, change.reason) for change in entry.changes] for entry in Store(store).entries()]
    grants = {agent: authority.grants() for agent, authority in Store(store).authorities().items()}
    return standings(store), states, grants


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    return write_traces(tmp_path_factory.mktemp("traces") / "traces.jsonl", records())


@pytest.fixture(scope="module")
def undisturbed(traces):
    """The result of a run that is left alone, and how long it took."""
    store, began = traces.parent / "store", time.monotonic()
    assert start(traces, store, hash_seed=0).wait() == 0
    assert active(store, "read") and active(store, "write")
    return result(store), time.monotonic() - began


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_killed_at_seeded_moments(seed, traces, undisturbed, tmp_path):
    expected, duration = undisturbed
    draw = random.Random(seed)
    for _ in range(2):
        process = start(traces, tmp_path, draw.randrange(1000))
        time.sleep(duration * draw.uniform(0.15, 0.95))
        process.kill()
        process.wait()
    assert start(traces, tmp_path, draw.randrange(1000)).wait() == 0
    assert result(tmp_path) == expected


@pytest.mark.parametrize("moment", [1, 2, 3, 4], ids=["stamp", "history", "authority", "status"])
def test_killed_as_each_file_is_put_in_place(moment, traces, undisturbed, tmp_path):
    assert start(traces, tmp_path, moment, dying_at(moment)).wait() == -signal.SIGKILL
    assert start(traces, tmp_path, moment + 10).wait() == 0
    assert result(tmp_path) == undisturbed[0]


def test_killed_while_emptying_the_inbox(tmp_path):
    killed, spared = tmp_path / "killed", tmp_path / "spared"
    traces, memory = (
        write_traces(tmp_path / "traces.jsonl", records()[:100]),
        Memory.open(killed, create=True),
    )
    for record in records()[100:]:
        trace_id = memory.record(record["messages"], task=record["task"])
        memory.record_outcome(trace_id, record["success"])
    shutil.copytree(killed, spared)
    assert start(traces, killed, 1, dying_at(25)).wait() == -signal.SIGKILL
    assert 0 < len(Store(killed).episodes.waiting()) < 120
    assert [start(traces, store, 2).wait() for store in (killed, spared)] == [0, 0]
    assert result(killed) == result(spared)


def test_two_runs_at_once_take_turns(traces, undisturbed, tmp_path):
    runs = [start(traces, tmp_path, hash_seed) for hash_seed in (5, 6)]
    assert [run.wait() for run in runs] == [0, 0]
    assert result(tmp_path) == undisturbed[0]
