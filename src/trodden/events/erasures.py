"""The permanent record that someone, or one trace, was forgotten."""

from typing import Literal, TypeAlias

from trodden.events.topics import Event, Topic

Target: TypeAlias = Literal["subject", "trace"]


class Forgotten(Event, frozen=True, kw_only=True):
    """A tombstone, and the receipt for it. Of what was forgotten it holds digests only."""

    topic = Topic.ERASURES
    by: str
    kind: Target
    target: str
    """The subject, or the trace's id."""
    episodes: tuple[str, ...]
    """The agent and id of each trace that was found."""
    transcripts: tuple[str, ...]
    """What was said and done in each, by which a copy under another id is known."""
    versions: tuple[str, ...]
    """The procedures that held its values."""
    values: tuple[str, ...]
    """Those values, which no procedure may hold again."""
