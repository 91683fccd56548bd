"""All that the promoter has been told of one version."""

from msgspec.structs import replace

from trodden.events import Approved, Checked, Observed, State, StateChanged
from trodden.evidence import Observation
from trodden_services.promoter.editions import Editions
from trodden_services.promoter.evidence_set import EvidenceSet, Tally
from trodden_services.promoter.gates import look_up_gate, writer_gate
from trodden_services.promoter.lifecycle import Fact, Facts

_MOST_EARLY_ANSWERS = 4096


class Version:
    def __init__(self) -> None:
        self.checked: Checked | None = None
        self.recorded: StateChanged | None = None
        self.approval: Approved | None = None
        self.editions = Editions()
        self._evidence = EvidenceSet()
        self._unanswered: dict[str, set[str]] = {}
        """By the id of the `Checked` that awaits them."""
        self._sandbox_checks: set[str] = set()
        self._recent_answers: dict[str, None] = {}
        """An answer may overtake the `Checked` that awaits it."""
        self._assessment: tuple[Tally, Facts] | None = None

    @property
    def state(self) -> State:
        return self.recorded.state if self.recorded else "candidate"

    def record(self, change: StateChanged) -> None:
        if not self.recorded or (change.sequence, change.id) > (self.recorded.sequence, self.recorded.id):
            self.recorded = change

    def learn(self, event: Checked | Observed | Approved) -> None:
        self._assessment = None
        if isinstance(event, Observed):
            for observation in event.observations:
                self._observe(observation)
            if event.answers:
                self._note_answer(event.answers)
        elif isinstance(event, Checked):
            self._unanswered.setdefault(event.id, set(event.awaits).difference(self._recent_answers))
            if event.sandbox and not event.problems:
                self._sandbox_checks.add(event.id)
            if not self.checked or (event.at, event.id) > (self.checked.at, self.checked.id):
                self.checked = event
        elif not self.approval or (event.at, event.id) < (self.approval.at, self.approval.id):
            self.approval = event

    def assess(self) -> tuple[Tally, Facts]:
        """Its evidence, and the facts that follow from it without regard to its family."""
        if self._assessment is None:
            tally = self._evidence.tally(self.checked.built_from if self.checked else ())
            if all(self._unanswered[check] for check in self._sandbox_checks):
                # A sandbox has confirmed nothing until it has been through every case of one check.
                tally = tally._replace(confirmed=False)
            self._assessment = tally, self._facts(self.checked, tally) if self.checked else {}
        return self._assessment

    def _observe(self, seen: Observation) -> None:
        if seen.edition:
            self.editions.add(seen)
        self._evidence.add(
            replace(seen, verdict="nothing") if seen.edition and seen.verdict == "wrong" else seen
        )

    def _facts(self, checked: Checked, tally: Tally) -> Facts:
        if checked.procedure.writes:
            facts = writer_gate(checked.procedure, tally, checked.policy, self.approval is not None)
        else:
            facts = look_up_gate(tally, checked.policy)
        facts[Fact.MALFORMED] = "; ".join(checked.problems)
        if self._unanswered[checked.id]:
            facts[Fact.WAITING] = "the answers of its replays"
        return facts

    def _note_answer(self, request: str) -> None:
        for awaited in self._unanswered.values():
            awaited.discard(request)
        self._recent_answers[request] = None
        if len(self._recent_answers) > _MOST_EARLY_ANSWERS:
            del self._recent_answers[next(iter(self._recent_answers))]
