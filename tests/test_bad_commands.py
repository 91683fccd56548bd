"""A mistake on the command line gets one clear line and a non-zero exit, and leaves nothing behind."""

import pytest

from trodden_cli.main import main

MISTAKES = {
    "learn missing.jsonl": "missing.jsonl: no such file",
    "learn traces.jsonl missing.jsonl": "missing.jsonl: no such file",
    "learn traces.jsonl --tools missing.json": "missing.json",
    "learn traces.jsonl --tools traces.jsonl": "traces.jsonl",
    "learn traces.jsonl --policy strict": "no such policy",
    "learn traces.jsonl --sandbox missing.py:World": "missing.py",
    "learn traces.jsonl --tool-file x": "--tool-file",
    "learn": "not a Trodden store",
    "list": "not a Trodden store",
    "show abc": "not a Trodden store",
    "quarantine abc": "--reason",
    "approve abc --reason fine": "not a Trodden store",
    "unlearn": "invalid choice",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "traces.jsonl").write_text('{"messages": [{"role": "user", "content": "hello"}]}\n')
    return tmp_path


def complaint(command, capsys):
    try:
        status = main(command.split())
    except SystemExit as stopped:
        status = stopped.code
    printed = capsys.readouterr()
    assert status != 0 and printed.out == ""
    return printed.err.splitlines()


@pytest.mark.parametrize(("command", "cause"), MISTAKES.items())
def test_a_mistake_gets_one_line_and_leaves_no_store(command, cause, capsys, folder):
    (line,) = complaint(f"{command} --store store", capsys)
    assert cause in line
    assert not (folder / "store").exists()


def test_a_file_without_one_readable_line_leaves_no_store(capsys, folder):
    (folder / "notes.txt").write_text("not a trace\n")
    problem, verdict = complaint("learn notes.txt --store store", capsys)
    assert problem.startswith("notes.txt:1: ") and "no line could be read" in verdict
    assert not (folder / "store").exists()


@pytest.mark.parametrize("store", [".", "traces.jsonl", "traces.jsonl/store"])
def test_a_place_that_cannot_be_a_store_is_left_alone(store, capsys, folder):
    assert len(complaint(f"learn traces.jsonl --store {store}", capsys)) == 1
    assert [path.name for path in folder.iterdir()] == ["traces.jsonl"]


def test_an_unknown_id_is_named(capsys):
    assert main(["learn", "traces.jsonl", "--store", "store"]) == 0
    capsys.readouterr()
    (line,) = complaint("show abc --store store", capsys)
    assert "'abc'" in line
