"""An operator's commands against a running fleet."""

import json

import pytest

from fleet import Fleet
from library_traces import records, write_tools, write_traces
from trodden_cli.main import main


@pytest.mark.kafka
def test_an_operator_configures_reads_approves_and_quarantines(kafka, tmp_path, capsys):
    def trodden(*arguments, status=0):
        capsys.readouterr()
        assert main([*map(str, arguments), "--url", fleet.client.url]) == status, capsys.readouterr()
        return capsys.readouterr().out

    with Fleet(tmp_path, kafka) as fleet:
        fleet.start("all")
        trodden("status", "--wait", 120)
        tools = write_tools(tmp_path / "tools.json")
        assert "no sandbox" in trodden("configure", "--tools", tools, "--policy", "default")
        trodden("send", write_traces(tmp_path / "traces.jsonl", records()))
        assert "has caught up" in trodden("status", "--wait", 120)

        listed = json.loads(trodden("list", "--json"))
        [writer] = [each["id"] for each in listed if each["effect"] == "write" and each["state"] == "shadow"]
        assert "approval" in trodden("show", writer[:8])
        assert "is active" in trodden("approve", writer, "--reason", "read it", "--by", "desk")
        assert "is quarantined" in trodden("quarantine", writer, "--reason", "odd", "--by", "desk")
        trodden("approve", writer, "--reason", "please", status=1)

        told = [moment["what"] for moment in json.loads(trodden("history", writer, "--json"))]
        assert told[-4:] == ["ordered", "active", "ordered", "quarantined"]
        orders = json.loads(trodden("history", "--sql", "SELECT kind, operator FROM orders", "--json"))
        assert orders["rows"] == [["approve", "desk"], ["quarantine", "desk"]]
        trodden("history", "--sql", "DELETE FROM orders", status=1)
