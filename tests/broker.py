"""Apache Kafka for the tests, started by the script that users get."""

import asyncio
import os
import runpy
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import gettempdir

import pytest
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from filelock import FileLock

from trodden_services.fleet.settings import KafkaSettings

SCRIPT = Path(__file__).parents[1] / "examples" / "fleet" / "broker.py"
free_port, jars = map(runpy.run_path(str(SCRIPT)).get, ("free_port", "jars"))


class Broker:
    def __init__(self, folder: Path, *settings: str, port: int | None = None) -> None:
        if not (shutil.which("java") and shutil.which("mvn")):
            refuse = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            refuse("starting Kafka needs Java 17 and Maven on the PATH")
        with FileLock(
            Path(gettempdir()) / f"trodden-kafka-{os.getuid()}.lock"
        ):  # Tests run in several processes.
            jars()
        port = port or free_port()
        self.address = f"127.0.0.1:{port}"
        self._command = [sys.executable, SCRIPT, folder, f"--port={port}", *(f"--set={s}" for s in settings)]
        self._log = folder / "broker.log"

    def __enter__(self) -> "Broker":
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.kill()

    def start(self) -> None:
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log)
        deadline = time.monotonic() + 120
        while not asyncio.run(self._answers()):
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                pytest.fail(f"Kafka did not start:\n{self._log.read_text()[-4000:]}")
            time.sleep(0.2)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    async def _answers(self) -> bool:
        admin = AIOKafkaAdminClient(**KafkaSettings(servers=(self.address,)).connection())
        try:
            await admin.start()
            return bool((await admin.describe_cluster())["brokers"])
        except KafkaError:
            return False
        finally:
            await admin.close()
