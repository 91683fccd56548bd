"""An operator's rules and scopes: how they are read, and that they bind alike wherever a procedure runs."""

import subprocess
import sys
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from gateways import SHOW, configured, eventually, gateway
from refunds import CANCEL, CATALOGUE, READ, REFUND, procedure
from shop import CANCEL as WORDINGS
from shop import NOW, SCOPES, Episode, Shop, alone, answer, cancellations, learned, may_cancel, opening
from trodden import Memory, link
from trodden.errors import TroddenError
from trodden.events import ReplayRequested
from trodden.evidence import Case
from trodden.policy import DEFAULT, Policy, Rule
from trodden.procedures.expressions import Const, Ref, get
from trodden.procedures.model import Finder, Invoke, Mention
from trodden.readers.chat import trace_of, transcript_of
from trodden.readers.policy import read_policy
from trodden.recall import Grant, Library
from trodden.replay.judge import Judge
from trodden.rule_checks import check_against
from trodden_cli.demo.agent import calling
from trodden_cli.main import main
from trodden_jobs.replay import Replayer

WRITER = procedure()
LOOK_UP = procedure((READ,), triggers=(Mention((Finder(WRITER.triggers[0].parts[1:]),)),))
ORDER = next(order for order in Shop().orders.values() if may_cancel(order) and order["total"] > 100)
REQUEST = f"Cancel order {ORDER['id']}"
WHOLE = ["get_order", "refund", "cancel_order"]


def ruling(require, *tools, name="mine"):
    return Policy(rules=(Rule(name, tools or ("refund",), require),))


def served(policy, made=WRITER, scopes=SCOPES, now=NOW, world=None):
    library = Library([Grant(made, (0,))], CATALOGUE.reads, policy)
    memory = SimpleNamespace(
        next=lambda messages, now, scopes: library.decide(
            transcript_of(messages), now and datetime.fromisoformat(now), None, scopes
        )
    )
    decision, calls = alone(memory, world or Shop(), opening(REQUEST), scopes, now=now)
    return decision, [call.name for call in calls]


def recorded():
    episode = Episode(Shop(), opening(REQUEST))
    episode.call("get_order", order_id=ORDER["id"])
    episode.call("refund", order_id=ORDER["id"], amount=ORDER["total"])
    episode.call("cancel_order", order_id=ORDER["id"], reason="asked")
    return episode.record("task", scopes=SCOPES)


def written(tmp_path, text):
    (file := tmp_path / "shop.toml").write_text(text)
    return file


def rule_text(require, tool="refund"):
    return f"[[rules]]\nname = 'cap'\ntools = ['{tool}']\nrequire = '''{require}'''\n"


@pytest.mark.parametrize(
    "require",
    [
        "args.amount <= 500 && tool == 'refund'",
        "results.get_order.exists(o, o.id == args.order_id && args.amount + o.refunded <= o.total)",
        "'orders:write' in scopes",
        "now.getHours() == 9 && now < timestamp('2031-01-01T00:00:00Z')",
        "type(args.amount) == double && 'results.none' != \"args.none\" // args.neither",
    ],
)
def test_a_rule_sees_the_arguments_earlier_results_scopes_and_time(require):
    check_against(ruling(require), CATALOGUE)
    assert served(ruling(require))[1] == WHOLE
    assert served(ruling(f"!({require}\n)"))[1] == ["get_order"]


@pytest.mark.parametrize(
    ("require", "why"),
    [
        ("args.reason == 'fraud'", "does not allow this cancel_order"),
        ("args.reason", "neither true nor false"),
        ("args.reason < 5", "types do not fit"),
        ("results.find_customer.all(c, c.id != '')", "is missing"),
        ("{'a': true}[args.order_id]", "is missing"),
        ("args.reason <", "could not be checked"),
    ],
)
def test_a_rule_on_the_last_write_stops_the_first_and_is_named(require, why):
    decision, calls = served(ruling(require, "cancel_order"))
    assert (calls, decision.done, decision.note, decision.broken) == (["get_order"], False, "", None)
    assert '"mine"' in decision.reason and why in decision.reason
    assert ORDER["id"] not in decision.reason


def test_a_covered_write_that_depends_on_an_earlier_one_stops_the_first():
    reason = get(Ref("paid"), ("state",))
    late = procedure((READ, REFUND, Invoke("end", CANCEL.tool, CANCEL.arguments | {"reason": reason})))
    assert served(ruling("true", "refund"), late)[1] == WHOLE
    decision, calls = served(ruling("true", "cancel_order"), late)
    assert calls == ["get_order"] and "before the first write" in decision.reason


def test_a_rule_does_not_turn_against_a_run_because_of_the_runs_own_writes():
    again = Invoke("again", "refund", REFUND.arguments | {"amount": Const(1)})
    decision, calls = served(ruling("!has(results.refund)"), procedure((READ, REFUND, again)))
    assert decision.done and calls == ["get_order", "refund", "refund"]


def test_a_rule_that_comes_in_half_way_stops_the_run_with_a_note():
    episode = Episode(Shop(), opening(REQUEST))
    free, bound = (
        Library([Grant(WRITER, (0,))], CATALOGUE.reads, p) for p in (DEFAULT, ruling("false", *WHOLE))
    )
    for _ in range(2):
        (call,) = free.decide(transcript_of(episode.messages)).calls
        episode.messages.append(calling([(call.id, call.name, call.arguments)]))
        answer(episode.messages, call.id, episode.world.call(call.name, call.arguments))
    decision = bound.decide(transcript_of(episode.messages))
    assert not decision.calls and not decision.broken
    assert "do not repeat: refund" in decision.note and "Not done: cancel_order" in decision.note


@pytest.mark.parametrize("scopes", [None, [], ["orders:write"]])
def test_a_caller_without_every_scope_of_every_tool_gets_no_call(scopes):
    policy = Policy(scopes={"cancel_order": ("orders:write", "orders:cancel")})
    decision, calls = served(policy, scopes=scopes)
    assert not calls and "orders:cancel" in decision.reason and "cancel_order" in decision.reason
    assert served(policy, scopes=["orders:cancel", *SCOPES])[1] == WHOLE


@pytest.mark.parametrize("policy", [ruling("false", "get_order"), Policy(scopes={"get_order": ("audit",)})])
def test_look_ups_are_bound_too_when_served_and_when_shadowed(policy):
    decision, calls = served(policy, LOOK_UP)
    assert not calls and "get_order" in decision.reason
    assert served(DEFAULT, LOOK_UP)[1] == ["get_order"]
    case = Case(trace_of(recorded()))
    assert [len(list(Judge([LOOK_UP], CATALOGUE.reads, p).observe(case))) for p in (DEFAULT, policy)] == [
        1,
        0,
    ]


def test_shadow_and_sandbox_count_what_the_policy_stops_as_nothing():
    case, replayer, reads = Case(trace_of(recorded())), Replayer(Shop), tuple(CATALOGUE.reads)
    for policy, verdict in [
        (ruling("args.amount <= 500"), "right"),
        (ruling("args.amount <= 100"), "nothing"),
        (ruling("now.getHours() >= 10"), "nothing"),
        (Policy(scopes={"refund": ("till",)}), "nothing"),
        (DEFAULT, "right"),
    ]:
        ((_, shadowed),) = Judge([WRITER], reads, policy).observe(case)
        request = ReplayRequested(
            id="r", agent="default", at=0.0, procedure=WRITER, reads=reads, cases=(case,), policy=policy
        )
        replayed = replayer(request)
        assert [shadowed.verdict, replayed.observations[0].verdict] == [verdict, verdict]
        assert replayed.policy == policy.stamp


def test_a_new_rule_binds_an_open_memory_and_lifting_it_restores_the_writer(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(link, "LOOK_EVERY_SECONDS", 0)
    quick = Policy(name="quick", rightness_bound=0.7)
    store = learned(tmp_path / "store", cancellations(50), policy=quick)
    memory, shop = Memory.open(store), Shop()
    order = next(
        each for each in list(shop.orders.values())[200:] if may_cancel(each) and 100 < each["total"] < 400
    )
    email = shop.email_of(order)

    def decision():
        return alone(memory, Shop(), opening(WORDINGS[0].format(email=email, order=order["id"]), email))[0]

    def says(*command):
        capsys.readouterr()
        main([*command, "--store", str(store)])
        return " ".join(capsys.readouterr().out.split())

    assert decision().done
    policy = read_policy(
        written(tmp_path, "version = '2030-05'\nrightness_bound = 0.7\n" + rule_text("args.amount <= 50"))
    )
    learned(store, [], policy=policy)
    stopped = decision()
    assert 'the rule "cap" does not allow' in stopped.reason
    assert policy.stamp.startswith("shop 2030-05 #")
    for command in ["list"], ["list", "--json"], ["show", stopped.version], ["history", stopped.version]:
        assert policy.stamp in says(*command)
    assert quick.stamp in says("history", "--sql", "SELECT DISTINCT policy FROM observations")
    with pytest.raises(TroddenError, match="`refnud` is not a tool"):
        learned(store, [], policy=ruling("true", "refnud"))
    assert not decision().done
    learned(store, [], policy=quick)
    assert decision().done


def test_a_fleets_new_rule_binds_before_any_procedure_is_judged_again():
    with gateway() as door, Memory.connect(door.url, "desk") as memory:
        assert memory.next(SHOW).calls
        door.hear(configured(policy=ruling("args.ticket != 7", "show"), at=1.0))
        eventually(lambda: 'the rule "mine"' in memory.next(SHOW).reason)
        assert memory.next([{"role": "user", "content": "show ticket 8"}]).calls
        with pytest.raises(TroddenError, match="`shwo` is not a tool"):
            door.client().configure("desk", configured(policy=ruling("true", "shwo")).terms)
        assert door.backend.events == []


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (rule_text("args.amount <"), 'shop.toml: rule "cap" is not valid CEL: 1:14'),
        (rule_text("arg.amount < 5"), "`arg` is not a variable; did you mean `args`"),
        (rule_text("sum([1]) < 5"), "`sum` is not a function"),
        (rule_text("true") * 2, 'two rules are called "cap"'),
        (rule_text("true") + "unless = 'x'", "unknown field `unless`"),
        ("[[rules]]\nname = 'cap'\ntools = []\nrequire = 'true'", r"rules\[0\].tools"),
        ("[scopes]\nrefund = 'till'", "Expected `array`"),
        (rule_text("true", "refnud"), "`refnud` is not a tool in the catalogue; did you mean `refund`"),
        ("[scopes]\nrefnud = ['till']", "scopes: `refnud` is not a tool"),
        (rule_text("!has(results.get_ordr)"), "`get_ordr` is not a tool"),
        (rule_text("size(results['get_ordr']) > 0"), "`get_ordr` is not a tool"),
        (rule_text("!has(args.amuont) || args.amuont < 5"), "`amuont` is not an argument of refund"),
    ],
)
def test_a_slip_in_the_file_is_an_error_and_not_a_rule_that_never_applies(tmp_path, text, error):
    with pytest.raises(TroddenError, match=error):
        check_against(read_policy(written(tmp_path, text)), CATALOGUE)


def test_the_manuals_example_is_a_working_policy(tmp_path):
    manual = (Path(__file__).parents[1] / "docs/policy.md").read_text()
    example = manual.partition("### Rules and scopes")[2].partition("```toml")[2].partition("```")[0]
    policy = read_policy(written(tmp_path, example))
    check_against(policy, CATALOGUE)
    assert served(policy)[1] == WHOLE
    shop = Shop()
    shop.orders[ORDER["id"]]["total"] = 501
    assert "no refund above 500" in served(policy, world=shop)[0].reason


def test_the_stamp_follows_the_content_and_a_procedure_only_its_own_part():
    policy = ruling("args.amount <= 500")
    relabelled = replace(ruling("args.amount <= 500", name="other"), name="new", version="2", holdout=0.5)
    assert policy.stamp != ruling("args.amount <= 50").stamp
    assert policy.stamp[-9:] == replace(policy, name="new", version="2").stamp[-9:]

    def touched(other):
        return [made for made in (WRITER, LOOK_UP) if other.part_for(made) != policy.part_for(made)]

    assert touched(relabelled) == touched(replace(policy, scopes={"send_receipt": ("mail",)})) == []
    assert touched(ruling("args.amount <= 50")) == touched(replace(policy, rightness_bound=0.9)) == [WRITER]
    assert touched(replace(policy, usefulness=0.9)) == [LOOK_UP]
    assert touched(replace(policy, scopes={"get_order": ("audit",)})) == [WRITER, LOOK_UP]


def test_an_agent_with_no_rules_never_imports_cel(tmp_path):
    script = (
        "import sys; from trodden import Memory; "
        "Memory.open(sys.argv[1], create=True).next([{'role': 'user', 'content': 'Hi'}]); "
        "print('cel' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "False\n"
