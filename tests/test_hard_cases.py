import pytest
from msgspec.structs import replace

from help_desk import AGENT, CATALOGUE, CLOSE, HelpDesk, episode, writer
from library_traces import standings
from shop import Shop, cancellations, learned, receipts
from trodden.events import ReplayRequested, Terms, Tick
from trodden.evidence import Case
from trodden.procedures.expressions import Const, Ref, apply, names
from trodden.procedures.model import Branch, Ensure, Require
from trodden.readers.chat import trace_of
from trodden.readers.tools import catalogue_of
from trodden_cli.main import main
from trodden_jobs.replay import Replayer
from trodden_services.verifier.replays import replay

RECORDS = cancellations(60) + receipts(30)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return learned(tmp_path_factory.mktemp("shop") / "store", RECORDS)


def verified(procedure, cases, catalogue=CATALOGUE, world=HelpDesk):
    """What the verifier comes to, with this world as its sandbox or with none."""
    terms = Terms(catalogue, sandbox=bool(world))
    events = replay(Tick(id="t", agent=AGENT, at=0), [procedure], cases, terms, hard=True)[procedure.id]
    answers = [Replayer(world)(event) if isinstance(event, ReplayRequested) else event for event in events]
    return [seen for answer in answers for seen in answer.observations]


def faults(observations):
    return {seen.reason for seen in observations if seen.hard_cases and seen.verdict == "wrong"}


def without(steps, unwanted):
    kept = (step for step in steps if not (isinstance(step, Require) and unwanted(step.condition)))
    return tuple(replace(s, steps=without(s.steps, unwanted)) if hasattr(s, "steps") else s for s in kept)


def test_learned_writers_pass_and_show_says_how_many_were_tried(store, capsys):
    writers = [each for each in standings(store) if each.effect == "write"]
    assert len(writers) == 2
    for each in writers:
        assert each.state == "shadow" and each.hard_cases >= 20
        main(["show", each.id, "--store", str(store)])
        assert f"{each.hard_cases} hard cases tried" in capsys.readouterr().out


@pytest.mark.parametrize("world", [Shop, None])
@pytest.mark.parametrize(
    ("tool", "unwanted", "kind"),
    [
        ("refund", lambda guard: len(names(guard)) > 1, "another principal"),
        ("refund", lambda guard: len(names(guard)) == 1, "a changed type"),
        ("send_receipt", lambda guard: "count" in repr(guard), "an empty page"),
        ("send_receipt", lambda guard: guard.function == "shaped", "a full page"),
    ],
)
def test_a_writer_stripped_of_a_guard_fails_the_case_that_it_was_for(store, tool, unwanted, kind, world):
    [sound] = [each.procedure for each in standings(store) if tool in each.procedure.tools]
    cases, catalogue = [Case(trace_of(record)) for record in RECORDS], catalogue_of(Shop().tools())
    reckless = replace(sound, steps=without(sound.steps, unwanted))
    assert not faults(verified(sound, cases, catalogue, world))
    [reason] = faults(verified(reckless, cases, catalogue, world))
    assert f"a hard case, {kind}:" in reason


CLOSINGS = [episode(number, ("close_ticket", {})) for number in range(1, 21)]


def test_taking_an_absent_field_as_leave_to_write_something_else_fails():
    read, _, *closing = CLOSE.steps
    noting = writer(("add_note", {"text": "no team"}))
    guess = Branch(apply("lacks", Ref("ticket"), Const(["team"])), noting.steps[2:], tuple(closing))
    [reason] = faults(
        verified(replace(CLOSE, steps=(read, guess), tools=CLOSE.tools | noting.tools), CLOSINGS)
    )
    assert "an absent field" in reason


def test_a_postcondition_that_a_refusal_would_meet_fails():
    vacuous = Ensure(apply("is_a", Ref("write0"), Const(["object", "string"])))
    [reason] = faults(verified(replace(CLOSE, steps=(*CLOSE.steps[:-1], vacuous)), CLOSINGS))
    assert "a failure at a step: it said done, after a refusal in plain words at close_ticket" in reason


def test_a_worse_effect_gets_more_hard_cases_and_none_adds_a_task():
    permit = replace(CLOSE.tools["close_ticket"], effect="destructive")
    destructive = replace(CLOSE, tools=CLOSE.tools | {"close_ticket": permit})
    mild, grave = verified(CLOSE, CLOSINGS), verified(destructive, CLOSINGS)
    assert sum(seen.hard_cases for seen in grave) == 3 * sum(seen.hard_cases for seen in mild) > 0
    assert {seen.verdict for seen in grave} == {"right"}
    assert len({seen.task for seen in grave}) == len(CLOSINGS)


def test_a_read_that_changes_the_state_is_outside_the_declared_effects_even_if_the_agent_made_it_too():
    class Marking(HelpDesk):
        def get_ticket(self, number):
            self.notes.append({"seen": number})
            return super().get_ticket(number)

    judged = [seen for seen in verified(CLOSE, CLOSINGS[:2], world=Marking) if seen.sandboxed]
    assert [seen.verdict for seen in judged] == ["wrong", "wrong"]
    assert "declared effects: get_ticket" in judged[0].reason and not judged[0].run
