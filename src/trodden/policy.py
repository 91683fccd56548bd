"""How much evidence earns authority, and what an operator allows at all."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict

from trodden.procedures.model import Procedure
from trodden.values import digest

Share = Annotated[float, Meta(gt=0, lt=1)]
Count = Annotated[int, Meta(ge=1)]
Days = Annotated[float, Meta(gt=0, le=3650)]
Name = Annotated[str, Meta(min_length=1)]
Names = Annotated[tuple[Name, ...], Meta(min_length=1)]

_LABELS = ("name", "version")
_TIMING = ("revalidate_read_days", "revalidate_write_days", "revalidate_destructive_days", "quarantine_days")
_LISTS = ("redact", "never_ahead")
_KEEPING = ("retention_days",)
_ONLY_FOR_LOOK_UPS = ("usefulness", "usefulness_bound")
_ONLY_FOR_WRITERS = ("rightness_bound", "phrasing_tasks")


class Rule(Struct, frozen=True, forbid_unknown_fields=True):
    name: Name
    tools: Names
    require: str
    """A CEL expression that must be true of every call of those tools."""


class Policy(Struct, frozen=True, forbid_unknown_fields=True):
    name: str = "default"
    version: str = ""
    """The operator's label for it. `stamp` tells two policies apart even where this was left as it was."""
    confidence: Share = 0.95
    usefulness: Share = 0.6
    """The least share of a look-up's reads that the agent must have gone on to make."""
    usefulness_bound: Share = 0.3
    """What the lower bound on that share must exceed."""
    rightness_bound: Share = 0.95
    """What the lower bound on a writer being right must reach."""
    phrasing_tasks: Count = 3
    """Right tasks that each phrasing needs before it may start a writer."""
    edition_tasks: Count = 10
    """Agreeing tasks that a procedure needs before it may run under changed instructions."""
    constant_tasks: Count = 5
    """Tasks that must share a value before a procedure may hold it."""
    holdout: Annotated[float, Meta(ge=0, le=1)] = 0.02
    """The share of recorded conversations that go to the agent, to keep the comparison alive."""
    revalidate_read_days: Days = 30.0
    revalidate_write_days: Days = 7.0
    revalidate_destructive_days: Days = 3.0
    """How long a check lasts, by worst effect. It lasts half as long in a family that was quarantined."""
    quarantine_days: Days = 1.0
    """How long a quarantine that no operator ordered lasts before it is revalidated."""
    retention_days: Days = 30.0
    """How long a trace's content is kept after it first arrived."""
    lab: bool = False
    """For benchmarks: one task confirmed in a sandbox makes a writer active, without approval."""
    rules: tuple[Rule, ...] = ()
    scopes: dict[Name, Names] = {}
    """By tool, the scopes that the caller must all hold."""
    redact: tuple[Name, ...] = ()
    """Fields to take out of arriving traces, besides credentials: `field`, or `tool:field`."""
    never_ahead: tuple[Name, ...] = ()
    """Read tools that no look-up may call, such as those that are billed or audited."""

    @property
    def stamp(self) -> str:
        """Its name, its version and a digest of what it says, as outputs and verdicts give them."""
        unused = [name for name in _LISTS if not getattr(self, name)]
        content = digest(self._settings_without(*_LABELS, *unused))[:8]
        return " ".join(filter(None, (self.name, self.version, f"#{content}")))

    @property
    def retention_seconds(self) -> float:
        return self.retention_days * 86_400

    def part_for(self, procedure: Procedure) -> str:
        """A digest of all that bears on this procedure: its gates, and the rules and scopes of its tools."""
        others = _ONLY_FOR_LOOK_UPS if procedure.writes else _ONLY_FOR_WRITERS
        gates = self._settings_without(
            *_LABELS, *_TIMING, *_KEEPING, *others, "holdout", "rules", "scopes", *_LISTS
        )
        if not procedure.writes and (barred := sorted(procedure.tools.keys() & set(self.never_ahead))):
            gates["never_ahead"] = barred
        rules = {
            (tool, rule.require) for rule in self.rules for tool in rule.tools if tool in procedure.tools
        }
        scopes = {(tool, scope) for tool in procedure.tools for scope in self.scopes.get(tool, ())}
        return digest(gates, sorted(rules), sorted(scopes))

    def _settings_without(self, *names: str) -> dict[str, object]:
        return {name: value for name, value in asdict(self).items() if name not in names}


DEFAULT = Policy()
LAB = Policy(name="lab", phrasing_tasks=1, edition_tasks=1, constant_tasks=2, lab=True)
