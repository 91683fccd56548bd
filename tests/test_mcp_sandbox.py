"""MCP servers as sandboxes: mcp-server-git as published, and a scripted one that misbehaves."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import pytest

import notes_server
from library_traces import active, write_traces
from shop import Episode, alone
from trodden import Memory
from trodden.errors import TroddenError
from trodden.readers.chat import trace_of
from trodden_cli.main import main
from trodden_jobs.sandbox import ToolFailed, fresh_world, load_sandbox
from trodden_jobs.trial import Trial, Unreproducible

PYTHON = shlex.quote(sys.executable)
NOTES = f"{PYTHON} {shlex.quote(notes_server.__file__)}"
TRACE = trace_of({"messages": [{"role": "user", "content": "Hello"}]})


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Whatever a test does, no world's folder is left."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert list(folder.rglob("trodden-world-*")) == []


@pytest.fixture
def template(tmp_path):
    (folder := tmp_path / "template").mkdir()
    (folder / "old.json").write_text('{"kept": true}')
    return folder


def has_ended(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] in ("", "Z")


def soon(holds):
    deadline = time.monotonic() + 20
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.05)
    return holds()


def test_each_world_is_a_new_server_in_a_new_copy_of_the_template(template):
    sandbox = load_sandbox(f"mcp:--template {template} --state count --ignore '*.log' {NOTES}")
    with fresh_world(sandbox) as world:
        before = world.snapshot()
        assert before == {"reads": {"count {}": 0}, "files": {"old.json": {"kept": True}}}
        assert [tool["name"] for tool in world.tools()] == notes_server.TOOLS
        assert world.call("write_note", {"path": f"{template}/a", "text": "hi"}) == f"Wrote {template}/a."
        world.call("write_note", {"path": "noise.log", "text": "hi"})
        assert world.snapshot() == {"reads": {"count {}": 2}, "files": before["files"] | {"a": "hi"}}
    with fresh_world(sandbox) as world:
        assert world.snapshot() == before
    assert [file.name for file in template.iterdir()] == ["old.json"]


def test_no_shell_reads_the_command_and_only_named_variables_reach_it(tmp_path, monkeypatch):
    monkeypatch.setenv("NOTES_TOKEN", "mine")
    real = tmp_path / "real"
    for option, token in ("", None), ("--env NOTES_TOKEN", "mine"):
        with fresh_world(
            load_sandbox(f"mcp:--recorded-in {real} {option} {NOTES} $HOME ; {{folder}}/x")
        ) as world:
            seen = json.loads(world.call("where", {}))
        assert seen == {"folder": str(real), "given": ["$HOME", ";", f"{real}/x"], "token": token}


def test_a_refusal_is_a_failed_call_in_the_servers_words():
    with fresh_world(load_sandbox(f"mcp:{NOTES}")) as world:
        for name, words in ("refuse", "Not today."), ("absent", "There is no such thing."):
            with pytest.raises(ToolFailed, match=words):
                world.call(name, {})


@pytest.mark.parametrize(("tool", "cause"), [("hang", "did not answer hang within 2 s"), ("crash", "ended")])
def test_a_server_that_hangs_or_crashes_blames_no_procedure_and_leaves_no_process(tool, cause):
    with closing(Trial(load_sandbox(f"mcp:--call-seconds 2 {NOTES}"), TRACE, frozenset())) as trial:
        pids = trial.call("spawn", {}).result
        with pytest.raises(Unreproducible, match=cause):
            trial.call(tool, {})
    assert soon(lambda: all(map(has_ended, pids)))


def test_nothing_is_left_even_if_trodden_is_killed_during_a_call(scratch):
    script = (
        "import sys; from trodden_jobs.sandbox import load_sandbox; world = load_sandbox(sys.argv[1])(); "
        "print(world.call('spawn', {}), flush=True); world.call('hang', {})"
    )
    with subprocess.Popen([sys.executable, "-c", script, f"mcp:{NOTES}"], stdout=subprocess.PIPE) as owner:
        pids = json.loads(owner.stdout.readline())
        assert list(scratch.iterdir())
        owner.kill()
    assert soon(lambda: all(map(has_ended, pids)) and not list(scratch.iterdir()))


@pytest.mark.parametrize(
    ("words", "error"),
    [
        ("", "names no command"),
        ("'open", "no closing quotation"),
        ("no-such-server", "there is no program no-such-server"),
        (f"--call-seconds 0 {NOTES}", "a number above 0"),
        (f"--template nowhere {NOTES}", "there is no folder"),
        (f"--state cuont {NOTES}", "the server's tools are write_note"),
        (f"--state refuse {NOTES}", "failed: Not today"),
        (f"--state count=5 {NOTES}", "must be a JSON object"),
        (f"{PYTHON} -c 'exit(\"no licence\")'", "failed as it started, saying: no licence"),
        (f"--start-seconds 0.2 {PYTHON} -c 'import sys; sys.stdin.read()'", "did not start within 0.2 s"),
    ],
)
def test_a_spec_that_cannot_work_says_why(words, error):
    with pytest.raises(TroddenError, match=f"^sandbox mcp:.*{error}"):
        load_sandbox(f"mcp:{words}")


def test_a_template_may_not_link_out_of_itself(template):
    (template / "out").symlink_to("..")
    with pytest.raises(TroddenError, match="out links to"):
        load_sandbox(f"mcp:--template {template} {NOTES}")


def test_learn_confirms_a_writer_in_mcp_server_git(template, tmp_path):
    author = ["-c", "user.name=Trodden tests", "-c", "user.email=tests@example.invalid"]
    outside = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    for command in ["init", "-b", "main"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Begin"]:
        subprocess.run(["git", *command], cwd=template, env=outside, check=True, capture_output=True)
    spec = f"mcp:--template {template} --ignore .git/logs {PYTHON} -m mcp_server_git --repository ."

    def request(branch):
        return [{"role": "user", "content": f"Start a branch called {branch}"}]

    with fresh_world(load_sandbox(spec)) as world:
        records = []
        for branch in "fix-101", "fix-202", "fix-303":
            episode = Episode(world, request(branch))
            episode.call("git_create_branch", repo_path=str(template), branch_name=branch)
            records.append(episode.record(branch))
        traces, store = write_traces(tmp_path / "traces.jsonl", records), tmp_path / "store"
        assert main(["learn", str(traces), "--store", str(store), "--sandbox", spec, "--policy", "lab"]) == 0
        assert [writer.confirmed for writer in active(store, "write")] == [True]
        assert alone(Memory.open(store), world, request("fix-404"))[0].done
        assert ".git/refs/heads/fix-404" in world.snapshot()["files"]
    assert [head.name for head in Path(template, ".git/refs/heads").iterdir()] == ["main"]
