"""Run Apache Kafka on 127.0.0.1, with no container. It needs Java 17 and Maven.

This process becomes the broker, so Ctrl-C stops it. Its data stays in the folder for the next run.
"""

import argparse
import hashlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

POM = Path(__file__).with_name("pom.xml")
COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
CLUSTER_ID = "dHJvZGRlbi1sb2NhbC0wMQ"
JVM = (
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
)


def jars() -> Path:
    """Kafka and all that it needs. Maven fetches them the first time."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "trodden"
    folder = cache / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not folder.exists():
        print("Fetching Apache Kafka with Maven", flush=True)
        cache.mkdir(parents=True, exist_ok=True)
        fetched = tempfile.mkdtemp(dir=cache)
        subprocess.run(
            ["mvn", "-q", "-B", "-f", POM, COPY_DEPENDENCIES, f"-DoutputDirectory={fetched}"], check=True
        )
        os.rename(fetched, folder)
    return folder


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        port: int = server.getsockname()[1]
    return port


def configure(folder: Path, port: int, extra: list[str]) -> Path:
    controller = f"127.0.0.1:{free_port()}"
    settings = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": f"1@{controller}",
        "controller.listener.names": "CONTROLLER",
        "listeners": f"CLIENTS://127.0.0.1:{port},CONTROLLER://{controller}",
        "listener.security.protocol.map": "CLIENTS:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "CLIENTS",
        "log.dirs": (folder / "data").resolve().as_posix(),
        "auto.create.topics.enable": "false",
        "offsets.topic.replication.factor": 1,
        "offsets.topic.num.partitions": 1,
        "group.initial.rebalance.delay.ms": 0,
        "group.min.session.timeout.ms": 1000,
    }
    lines = [*(f"{name}={value}" for name, value in settings.items()), *extra]
    path = folder / "server.properties"
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the broker keeps its data")
    parser.add_argument("--port", type=int, default=9092)
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="a broker setting")
    arguments = parser.parse_args()
    if missing := [program for program in ("java", "mvn") if not shutil.which(program)]:
        sys.exit(f"{' and '.join(missing)} not found; install Java 17 or newer, and Maven")
    java = ["java", *JVM, "-cp", str(jars() / "*")]
    arguments.folder.mkdir(parents=True, exist_ok=True)
    properties = str(configure(arguments.folder, arguments.port, arguments.set))
    if not (arguments.folder / "data" / "meta.properties").exists():
        subprocess.run(
            [*java, "kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", properties], check=True
        )
    print(f"Starting Kafka on 127.0.0.1:{arguments.port}", flush=True)
    os.execvp("java", [*java, "kafka.Kafka", properties])


if __name__ == "__main__":
    main()
