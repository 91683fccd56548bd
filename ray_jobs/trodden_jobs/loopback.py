"""The environment in which a new Ray touches loopback only."""

import os
import secrets
import site
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
NO_TELEMETRY = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": f"http://{HOST}:9/"}
ONE_MACHINE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
"""Read as Ray is imported. Without it, Ray finds its own address by way of a public one."""
_TOKEN = {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
"""One for all the clusters that this process starts, since Ray remembers the first."""


@contextmanager
def private_home() -> Iterator[Path]:
    """For a cluster's logs and sockets. Its name is short, because a socket's path must be."""
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        # Without this file Ray asks cloud metadata addresses where it is, even with usage statistics off.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        yield Path(folder)


def confined(home: Path) -> dict[str, str]:
    """The variables under which to import Ray and start nodes."""
    own = {"HOME": str(home), "PYTHONUSERBASE": site.getuserbase(), "RAY_TMPDIR": str(home)}
    return NO_TELEMETRY | ONE_MACHINE | _TOKEN | own


def node_options() -> dict[str, Any]:
    """Ray would otherwise ask a metadata address about TPUs."""
    return {"resources": {"TPU": 0}, "num_gpus": 0}


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
