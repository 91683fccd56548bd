"""The manual's examples run, its tables match the code, and its links lead somewhere."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from library_traces import SANDBOX, records, write_tools, write_traces
from scripted_models import ChatModel, pydantic_model
from trodden.events import EVENTS
from trodden.policy import DEFAULT
from trodden.readers.chat import trace_of
from trodden.readers.tools import catalogue_of
from trodden_cli.demo.agent import take_turn
from trodden_cli.demo.world import Library
from trodden_cli.main import main

CHECKOUT = Path(__file__).parents[1]
README, DOCS = CHECKOUT / "README.md", CHECKOUT / "docs"
PAGES = [README, *sorted(DOCS.glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    return [(kind, code) for kind, code in FENCE.findall(page.read_text("utf-8")) if kind in languages]


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        file, _, anchor = target.partition("#")
        yield (page.parent / file).resolve() if file else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def run_python(code, names, capsys):
    """A comment at the start of a line is what the example prints."""
    capsys.readouterr()
    exec(code, names)
    assert capsys.readouterr().out.splitlines() == re.findall(r"^# (.*)$", code, re.MULTILINE)


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    traces = write_traces(folder / "traces.jsonl", records())
    write_tools(folder / "tools.json")
    assert main(["learn", str(traces), "--store", str(folder / "store"), "--sandbox", SANDBOX]) == 0
    return folder


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python", "sh")], ids=lambda page: page.name)
def test_the_examples_run_in_order(page, learned, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(learned, tmp_path / "reader"))
    names = {
        "ask_model": lambda messages, note: take_turn(messages),
        "call_tool": Library().call,
        "pydantic_model": pydantic_model([]),
        "chat_model": ChatModel(asked=[]),
        "check_outcome": lambda messages: True,
    }
    for kind, code in blocks(page, "python", "sh", "toml"):
        if kind == "python":
            run_python(code, names, capsys)
        elif kind == "toml":
            Path("careful.toml").write_text(code)
        else:
            for command in re.findall(r"^trodden (.*)$", code, re.MULTILINE):
                assert main(shlex.split(command, comments=True)) == 0, command


def test_the_readme_example_runs_on_the_store_that_the_demo_leaves(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["demo", "--store", "store"]) == 0
    for _, code in blocks(README, "python"):
        run_python(code, {}, capsys)


def test_the_sample_trace_catalogue_and_sandbox_fit_together():
    trace, tools = (json.loads(blocks(DOCS / page, "json")[0][1]) for page in ("traces.md", "learning.md"))
    [(_, sandbox)], names = blocks(DOCS / "learning.md", "python"), {}
    exec(sandbox, names)
    [call] = trace_of(trace).transcript.calls

    assert names["Loans"]().call(call.name, call.arguments) == call.result
    assert catalogue_of(tools).reads == {"get_loan"}


def test_every_json_field_setting_and_event_is_described(learned, capsys):
    store = ["--store", str(learned / "store"), "--json"]
    main(["list", *store])
    main(["show", json.loads(capsys.readouterr().out)[0]["id"], *store])
    named = {
        "learning.md": json.loads(capsys.readouterr().out),
        "policy.md": DEFAULT.__struct_fields__,
        "architecture.md": [event.__name__ for event in EVENTS],
    }
    for page, names in named.items():
        assert [name for name in names if f"`{name}`" not in prose(DOCS / page)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file)


def test_the_readme_lists_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {file for file, _ in links(README)}
