"""Writes each event's Avro schema from its type. Run it with `make schemas`."""

import json
from pathlib import Path

from trodden.avro import form_of
from trodden.events import EVENTS

VERSION = "v1"
"""Raise this once it has been released: events that were written with it must stay readable."""

folder = Path(__file__).parent / "trodden_schemas" / VERSION
folder.mkdir(exist_ok=True)
for event in EVENTS:
    schema = json.dumps(form_of(event).schema, indent=2)
    (folder / f"{event.__name__}.avsc").write_text(f"{schema}\n", encoding="utf-8")
