"""The manual's command and example, on the store that the demo leaves."""

import shlex

from library_traces import write_tools
from providers import KEY, provider
from proxied import chat_agent
from test_docs import DOCS, blocks, run_python
from test_gateway_store import serving
from trodden_cli.demo.world import Library
from trodden_cli.main import main

PAGE = DOCS / "proxy.md"


def test_the_example_is_answered_without_the_model_and_small_talk_by_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert main(["demo", "--store", "store"]) == 0
    write_tools(tmp_path / "tools.json")
    tools = [{"name": tool["name"], "parameters": tool["inputSchema"]} for tool in Library().tools()]
    [(_, command), *_], [(_, example), *_] = blocks(PAGE, "console"), blocks(PAGE, "py")

    with provider() as model:
        command = command.removeprefix("$ trodden serve gateway").replace("8470", "0")
        with serving(tmp_path, *shlex.split(command.replace("https://api.openai.com", model.url))) as gateway:
            # By chance, a conversation could be among those that are held out.
            example = example.replace('/v1")', '/v1", default_headers={"Trodden-Conversation": "one"})')
            run_python(example.replace("8470", str(gateway.port)), {"tools": tools}, capsys)
            assert model.requests == []
            assert chat_agent(gateway.url, "Good morning", [], None) == "Hello."
