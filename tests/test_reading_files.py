import gzip
import json

import pytest

from trodden.errors import TroddenError
from trodden.readers import opening
from trodden.readers.files import read_traces
from trodden.readers.tools import catalogue_of


def line(id, **fields):
    return json.dumps({"id": id, "messages": [{"role": "user", "content": "Hi"}], **fields}).encode() + b"\n"


def read(*paths, offered=None):
    problems = []
    return [trace.id for trace in read_traces(paths, problems.append, offered)], problems


def test_a_folder_is_read_in_order_at_any_depth_plain_or_gzipped(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "b.jsonl").write_bytes(line("2") + line("3"))
    (tmp_path / "a" / "z.jsonl.gz").write_bytes(gzip.compress(line("1")))
    (tmp_path / "tools.json").write_text("{}")
    (tmp_path / "._b.jsonl").write_bytes(b"\x00\x05")
    assert read(tmp_path) == (["1", "2", "3"], [])


def test_a_byte_order_mark_windows_line_ends_and_blank_lines_change_nothing(tmp_path):
    file = tmp_path / "traces.txt"
    file.write_bytes(b"\xef\xbb\xbf" + (line("1") + b" \n" + line("2")).replace(b"\n", b"\r\n").rstrip())
    assert read(file) == (["1", "2"], [])


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (b'{"messages": [', "not valid JSON: Expecting value at column 15"),
        (b'{"id": "caf\xe9"}', "byte 12 is not UTF-8"),
        (b"{}", "it has no `messages`"),
        pytest.param(b"[" * 100_000, "it is nested more than 100 levels deep", id="deep"),
    ],
)
def test_a_broken_line_is_reported_with_its_place_and_the_rest_is_read(tmp_path, broken, cause):
    file = tmp_path / "traces.jsonl"
    file.write_bytes(line("1") + broken + b"\n" + line("3"))
    ids, [problem] = read(file)
    assert ids == ["1", "3"]
    assert str(problem).startswith(f"{file}:2: {cause}")


@pytest.mark.parametrize("indent", [None, 2])
def test_a_bad_entry_of_an_array_is_named_and_the_rest_is_read(tmp_path, indent):
    entries = [json.loads(line("1")), {"messages": 5}, json.loads(line("3"))]
    (tmp_path / "traces.json").write_text(json.dumps(entries, indent=indent))
    ids, [problem] = read(tmp_path)
    assert ids == ["1", "3"]
    assert problem.cause.startswith("entry 2: `messages` must be a list")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_indented_documents_may_follow_each_other(tmp_path, encoding):
    text = "\n".join(json.dumps(json.loads(line(id)), indent=2, ensure_ascii=False) for id in "é2")
    (tmp_path / "traces.json").write_text(text, encoding, newline="\r\n")
    assert read(tmp_path) == (["é", "2"], [])


def test_a_broken_first_line_costs_only_itself_and_a_broken_document_is_one_problem(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(line("1")[:-9] + b"\n" + line("2") + line("3"))
    (tmp_path / "b.json").write_text(json.dumps(json.loads(line("4")), indent=2)[:-9])
    ids, problems = read(tmp_path)
    assert (ids, [problem.line for problem in problems]) == (["2", "3"], [1, 1])


def test_a_line_over_the_limit_is_skipped_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "LARGEST_RECORD", 100)
    file = tmp_path / "traces.jsonl"
    file.write_bytes(line("1", padding="x" * 1000) + line("2") + b"{")
    ids, problems = read(file)
    assert ids == ["2"]
    assert [problem.line for problem in problems] == [1, 3]
    assert "longer than" in problems[0].cause


def test_a_cut_off_gzip_gives_what_it_has_and_later_files_are_read(tmp_path):
    whole = gzip.compress(b"".join(line(str(number)) for number in range(2000)))
    (tmp_path / "a.jsonl.gz").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "b.jsonl").write_bytes(line("last"))
    (*ids, last), [problem] = read(tmp_path)
    assert len(ids) > 500
    assert (last, problem.line) == ("last", len(ids) + 1)
    assert "cut off" in problem.cause


def test_a_missing_path_or_an_empty_folder_is_refused_before_anything_is_read(tmp_path):
    file = tmp_path / "traces.jsonl"
    file.write_bytes(line("1"))
    (tmp_path / "empty").mkdir()
    with pytest.raises(TroddenError, match="typo: no such file or folder"):
        read_traces([file, tmp_path / "typo"], print)
    with pytest.raises(TroddenError, match="holds no trace files"):
        read_traces([file, tmp_path / "empty"], print)


def test_a_records_own_tools_are_offered_and_bad_ones_do_not_cost_the_trace(tmp_path):
    file = tmp_path / "traces.jsonl"
    file.write_bytes(line("1", agent="desk", tools=[{"name": "f"}]) + line("2", tools=[7]) + line("3"))
    seen = []
    ids, [problem] = read(file, offered=lambda agent, tools: seen.append((agent, *catalogue_of(tools).tools)))
    assert (ids, seen, problem.line) == (["1", "2", "3"], [("desk", "f")], 2)
