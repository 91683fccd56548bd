"""What `Memory.run` adds to a guarded procedure of four calls, whose tools answer at once."""

import asyncio
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from trodden import Memory
from trodden.authority import Authority
from trodden.events import StateChanged
from trodden.policy import Policy
from trodden.procedures.expressions import Const, Get, Ref, apply
from trodden.procedures.model import Ensure, Invoke, Permit, Phrasing, Procedure, Require, Slot
from trodden.store import Store

RUNS = 300
READS = ("find", "owner", "team")
PROCEDURE = Procedure(
    agent="default",
    triggers=(Phrasing(("close ticket ", Slot("ticket", "number"))),),
    inputs={"ticket": "number"},
    steps=(
        Invoke("found", "find", {"ticket": Ref("ticket")}),
        Require(apply("equals", Get(Ref("found"), ("state",)), Const("open"))),
        Invoke("owned", "owner", {"user": Get(Ref("found"), ("owner",))}),
        Invoke("led", "team", {"team": Get(Ref("owned"), ("team",))}),
        Invoke("closed", "close", {"ticket": Ref("ticket"), "by": Get(Ref("led"), ("lead",))}),
        Ensure(apply("equals", Get(Ref("closed"), ("state",)), Const("closed"))),
    ),
    tools={name: Permit("read", "") for name in READS} | {"close": Permit("write", "")},
)
RESULTS = {
    "find": {"state": "open", "owner": "u1"},
    "owner": {"team": "t1"},
    "team": {"lead": "u2"},
    "close": {"state": "closed"},
}


def serving(folder: Path) -> Memory:
    policy = Policy()
    about = {"agent": "default", "at": 0.0, "family": PROCEDURE.family, "version": PROCEDURE.id}
    grant = {"procedure": PROCEDURE, "triggers": (0,), "policy": policy, "sandbox": True}
    change = StateChanged(id="change", sequence=1, state="active", reason="", **grant, **about)
    Store.create(folder).write_snapshots({"default": Authority((change,), reads=READS, policy=policy)}, [])
    return Memory.open(folder)


async def answer(name: str, arguments: object) -> object:
    return RESULTS[name]


async def median_microseconds(memory: Memory, way: str, record: bool, report: bool) -> float:
    spent = []
    for number in range(RUNS):
        request, began = f"close ticket {number}", time.perf_counter()
        if way == "run":
            run = memory.run(request, lambda name, _: RESULTS[name], record=record, report=report)
        else:
            run = await memory.arun(request, answer, record=record, report=report)
        spent.append(time.perf_counter() - began)
        assert run.done and len(run.calls) == 4, run.reason
    return 1e6 * statistics.median(spent)


def main() -> None:
    with TemporaryDirectory() as folder:
        memory = serving(Path(folder))
        for record, report in (False, False), (True, False), (False, True), (True, True):
            for way in "run", "arun":
                median = asyncio.run(median_microseconds(memory, way, record, report))
                print(f"{way} record={record} report={report}: {median:.0f} µs")


if __name__ == "__main__":
    main()
