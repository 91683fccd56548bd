"""The Avro schemas of Trodden's events: one folder for each released version, none of them ever changed."""

import json
from collections.abc import Iterator
from importlib.resources import files
from typing import Any


def released() -> Iterator[dict[str, Any]]:
    """Every schema that an event may have been written with."""
    for version in files(__name__).iterdir():
        for file in version.iterdir() if version.is_dir() else ():
            if file.name.endswith(".avsc"):
                yield json.loads(file.read_bytes())
