"""A fleet's settings, and what a service shows of itself."""

import json
import logging
import re
import time
from http.client import HTTPConnection
from math import inf
from pathlib import Path

import msgspec
import pytest

from trodden.errors import TroddenError
from trodden_services.fleet.observability import Health, JsonLines, Repeats, monitoring
from trodden_services.fleet.settings import KafkaSettings, MonitoringSettings, read_settings

MANUAL = (Path(__file__).parents[1] / "docs" / "fleet.md").read_text("utf-8")


def settings_of(tmp_path, text, **environment):
    (tmp_path / "fleet.toml").write_text(text)
    return read_settings(None, {"TRODDEN_CONFIG": str(tmp_path / "fleet.toml"), **environment})


def test_the_environment_overrides_the_file(tmp_path):
    overrides = {
        "TRODDEN_KAFKA_SERVERS": "a:1,b:2",
        "TRODDEN_KAFKA_PARTITIONS": "4",
        "TRODDEN_KAFKA_TLS": "true",
    }
    kafka = settings_of(tmp_path, '[kafka]\nprefix = "shop"\npartitions = 2', **overrides).kafka
    assert kafka == KafkaSettings(servers=("a:1", "b:2"), prefix="shop", partitions=4, tls=True)


def test_a_password_reaches_kafka_and_is_never_shown(tmp_path):
    text = '[kafka]\nsasl_mechanism = "PLAIN"\nusername = "fleet"'
    settings = settings_of(tmp_path, text, TRODDEN_KAFKA_PASSWORD="open sesame")
    assert settings.kafka.connection()["sasl_plain_password"] == "open sesame"
    assert "sesame" not in f"{settings} {settings.kafka.password}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[kafka]\npartitons = 2", "unknown field `partitons`"),
        ("[kafka]\npartitions = 0", "kafka.partitions"),
        ('[kafka]\nca_file = "ca.pem"', "`tls` is not true"),
        ('[kafka]\nusername = "fleet"', "go together"),
        ("[kafka]\npassword = 7", "kafka.password"),
        ("kafka = 7", "Expected `object`"),
        ("[kafka", "line 1|end of document"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, text, cause):
    with pytest.raises(TroddenError, match=rf"fleet\.toml: .*({cause})"):
        settings_of(tmp_path, text)


def test_the_manual_has_a_valid_example_and_names_every_setting(tmp_path):
    assert settings_of(tmp_path, re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1]).kafka.tls
    fields = (*msgspec.structs.fields(KafkaSettings), *msgspec.structs.fields(MonitoringSettings))
    assert [field.name for field in fields if f"`{field.name}`" not in MANUAL] == []


def test_health_follows_the_slowest_part():
    def ask():
        connection = HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/healthz")
        with connection.getresponse() as response:
            return response.status, json.load(response)["problems"]

    health = Health(stall_seconds=600)
    with monitoring("127.0.0.1", 0, health) as port:
        assert ask() == (503, ["starting"])
        health.progressed("consumer")
        assert ask() == (200, [])
        health.watch("follower", lambda: -inf)
        assert ask() == (503, ["follower: starting"])
        health.watch("follower", lambda: time.monotonic() - 700)
        assert ask() == (503, ["follower: no progress for 700 s"])


def test_a_log_line_is_one_json_object_with_its_extra_fields():
    record = logging.makeLogRecord(
        {"msg": "two\n%s", "args": ("lines",), "levelname": "INFO", "topic": "cases"}
    )
    (line,) = JsonLines("promoter").format(record).splitlines()
    assert (
        json.loads(line).items() >= {"service": "promoter", "message": "two\nlines", "topic": "cases"}.items()
    )


@pytest.mark.parametrize(("logger", "kept"), [("aiokafka.conn", [0, 11]), ("trodden_services", [0, 1, 11])])
def test_only_the_kafka_clients_repeated_lines_are_dropped(logger, kept):
    lines = [logging.makeLogRecord({"name": logger, "created": second}) for second in (0, 1, 11)]
    assert [line.created for line in filter(Repeats().filter, lines)] == kept
