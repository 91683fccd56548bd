"""A fleet of real processes, started with `trodden serve`."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, TypeVar

from broker import free_port
from trodden.client import Client, UnavailableError
from trodden.status import FleetStatus
from trodden_services.fleet.settings import KafkaSettings

T = TypeVar("T")

PATIENCE_SECONDS = 120


def eventually(found: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := found()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return result


class Process:
    def __init__(self, log: Path, *arguments: str) -> None:
        self.log = log
        command = [sys.executable, "-m", "trodden_cli", "serve", *arguments]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("TRODDEN_")}
        with log.open("wb") as output:
            self.popen = subprocess.Popen(command, stderr=output, cwd=log.parent, env=environment)

    def logged(self, message: str) -> list[dict[str, Any]]:
        lines = map(json.loads, self.log.read_text().split("\n")[:-1])
        return [line for line in lines if line["message"] == message]

    def get(self, path: str) -> tuple[int, str]:
        port = eventually(lambda: self.logged("starting"))[0]["monitoring_port"]
        connection = HTTPConnection("127.0.0.1", port, timeout=30)
        connection.request("GET", path)
        with connection.getresponse() as response:
            return response.status, response.read().decode()

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()

    def stop(self) -> int:
        self.popen.terminate()
        return self.popen.wait(PATIENCE_SECONDS)


class Fleet:
    def __init__(self, folder: Path, kafka: KafkaSettings, more_settings: str = "") -> None:
        self.folder, self.config, self.processes = folder, folder / "fleet.toml", list[Process]()
        gateway, historian = free_port(), free_port()
        self.config.write_text(
            f"""
            kafka.servers = {json.dumps(kafka.servers)}
            kafka.prefix = "{kafka.prefix}"
            kafka.partitions = {kafka.partitions}
            kafka.session_seconds = {kafka.session_seconds}
            monitoring.first_port = 0
            historian.port = {historian}
            gateway.port = {gateway}
            gateway.historian_url = "http://127.0.0.1:{historian}"
            {more_settings}
            """
        )
        self.client = Client(f"http://127.0.0.1:{gateway}")

    def __enter__(self) -> "Fleet":
        return self

    def __exit__(self, *error: object) -> None:
        for process in self.processes:
            process.popen.terminate()
        for process in self.processes:
            process.popen.wait()
            print(process.log.name, process.log.read_text()[-3000:], sep="\n")

    def start(self, service: str, *arguments: str) -> Process:
        log = self.folder / f"{len(self.processes)}-{service}.log"
        self.processes.append(Process(log, service, "--config", str(self.config), *arguments))
        return self.processes[-1]

    def status(self) -> FleetStatus | None:
        try:
            return self.client.get("/v1/history/status", FleetStatus)
        except UnavailableError:
            return None

    def settle(self) -> None:
        eventually(lambda: (status := self.status()) and status.caught_up)
