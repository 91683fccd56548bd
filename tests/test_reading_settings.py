import pytest

from trodden.errors import TroddenError
from trodden.policy import DEFAULT, LAB
from trodden.readers.policy import read_policy
from trodden.readers.tools import catalogue_of, read_catalogue

SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}}
MCP_TOOL = {"name": "track", "inputSchema": SCHEMA}


@pytest.mark.parametrize(
    "document",
    [
        {"tools": [MCP_TOOL]},
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": [MCP_TOOL]}},
        [MCP_TOOL],
        [{"type": "function", "function": {"name": "track", "parameters": SCHEMA}}],
        [{"type": "function", "name": "track", "parameters": SCHEMA}, {"type": "web_search"}],
    ],
)
def test_every_form_of_tool_list_gives_the_same_catalogue(document):
    assert {name: tool.schema for name, tool in catalogue_of(document).tools.items()} == {"track": SCHEMA}


@pytest.mark.parametrize(
    ("annotations", "effect"),
    [
        (None, "destructive"),
        ({"readOnlyHint": False}, "destructive"),
        ({"readOnlyHint": False, "destructiveHint": False}, "write"),
        ({"destructiveHint": False}, "write"),
        ({"readOnlyHint": True}, "read"),
        ({"read_only_hint": True}, "read"),
    ],
)
def test_effects_follow_the_defaults_of_mcp(annotations, effect):
    assert catalogue_of([{**MCP_TOOL, "annotations": annotations}]).effect("track") == effect


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n"tools": [,]}', "not valid JSON: .* at line 2, column 11"),
        ('{"functions": []}', "expected an MCP tools/list result"),
        ('[{"name": "a"}, {}]', "tool 2: it has no `name`"),
        ('[{"name": "a", "annotations": {"readOnlyHint": "false"}}]', "tool 1: `readOnlyHint` must be"),
        ('[{"name": "a"}, {"name": "a", "annotations": {"readOnlyHint": true}}]', "tool 2: .* listed twice"),
    ],
)
def test_a_bad_catalogue_is_refused_with_its_file_and_cause(tmp_path, text, cause):
    (tmp_path / "tools.json").write_text(text)
    with pytest.raises(TroddenError, match=f"tools.json: {cause}"):
        read_catalogue(tmp_path / "tools.json")


def test_missing_files_are_named(tmp_path):
    with pytest.raises(TroddenError, match="typo: No such file"):
        read_catalogue(tmp_path / "typo")
    with pytest.raises(TroddenError, match="strict: no such policy; give default, lab or"):
        read_policy("strict")


def policy_in(tmp_path, text):
    (tmp_path / "ours.toml").write_text(text, encoding="utf-8-sig")
    return read_policy(tmp_path / "ours.toml")


def test_the_built_in_policies_are_known_by_name():
    assert (read_policy("default"), read_policy("lab")) == (DEFAULT, LAB)


def test_a_policy_file_changes_only_what_it_names(tmp_path):
    policy = policy_in(tmp_path, "usefulness = 0.8")
    assert (policy.name, policy.usefulness, policy.confidence) == ("ours", 0.8, DEFAULT.confidence)


def test_a_policy_file_cannot_hide_that_it_is_lab(tmp_path):
    assert policy_in(tmp_path, 'name = "production"\nlab = true').name == "lab (production)"


def test_a_policy_file_cannot_pass_for_the_default(tmp_path):
    assert policy_in(tmp_path, 'name = "default"\nrightness_bound = 0.1').name == "default file"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("usefullness = 0.8", "`usefullness` is not a setting; the settings are .*usefulness"),
        ("confidence = 95", "< 1.0 - at `confidence`"),
        ('lab = "false"', "at `lab`"),
        ("confidence: 0.9", "not valid TOML.*line 1"),
    ],
)
def test_a_bad_policy_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(TroddenError, match=cause):
        policy_in(tmp_path, text)
