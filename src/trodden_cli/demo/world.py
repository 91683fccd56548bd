"""A lending library whose back end enforces no rule. Use it as `--sandbox trodden_cli.demo.world:Library`."""

from collections.abc import Callable
from datetime import date, timedelta
from random import Random

from trodden.values import Json

ON_LOAN = "on_loan"
RESERVED = "reserved"
"""Another member is waiting for the book. Only the agent knows that such a loan must not be renewed."""

_MEMBERS = 150
_FIRST_DUE = date(2030, 3, 1)
_SUBJECTS = ("Tides", "Bridges", "Moss", "Comets", "Bread", "Maps", "Bees", "Clocks", "Rivers", "Glass")
_TITLES = ("A History of {}", "{} for Beginners", "The Book of {}", "On {}")
_TOOLS: dict[str, tuple[str, bool, dict[str, str]]] = {
    "find_member": ("The member who has this email address.", True, {"email": "string"}),
    "list_loans": ("The ids of a member's loans.", True, {"member_id": "string"}),
    "get_loan": ("One loan.", True, {"loan_id": "string"}),
    "renew_loan": ("Put off a loan's due date.", False, {"loan_id": "string", "days": "integer"}),
}


class Library:
    """Every library starts with the same members and loans."""

    def __init__(self) -> None:
        random = Random(1)
        self.members: dict[str, Json] = {}
        self.loans: dict[str, Json] = {}
        self.queue: list[Json] = []
        self.queues_renewals = False
        """A later release of the back end only queues a renewal, under the same tool and schema."""
        numbers = iter(random.sample(range(10_000, 100_000), _MEMBERS * 4))
        for count in range(_MEMBERS):
            member_id = f"M-{next(numbers)}"
            self.members[member_id] = {"member_id": member_id, "email": f"reader{count}@example.org"}
            for _ in range(random.randint(1, 3)):
                loan_id = f"LN-{next(numbers)}"
                self.loans[loan_id] = {
                    "loan_id": loan_id,
                    "member_id": member_id,
                    "title": random.choice(_TITLES).format(random.choice(_SUBJECTS)),
                    "due": str(_FIRST_DUE + timedelta(random.randrange(60))),
                    "status": RESERVED if random.random() < 0.15 else ON_LOAN,
                    "fine": random.choice((0, 0, 0, 2, 5)),
                }

    def tools(self) -> list[Json]:
        return [
            {
                "name": name,
                "description": description,
                "annotations": {"readOnlyHint": reads, "destructiveHint": False},
                "inputSchema": {
                    "type": "object",
                    "properties": {argument: {"type": kind} for argument, kind in arguments.items()},
                    "required": list(arguments),
                },
            }
            for name, (description, reads, arguments) in _TOOLS.items()
        ]

    def call(self, name: str, arguments: dict[str, Json]) -> Json:
        if name not in _TOOLS:
            return {"error": f"there is no tool called {name}"}
        tool: Callable[..., Json] = getattr(self, f"_{name}")
        try:
            return tool(**arguments)
        except KeyError as missing:
            return {"error": f"{missing} was not found"}

    def snapshot(self) -> Json:
        return {"loans": {key: dict(loan) for key, loan in self.loans.items()}, "queue": list(self.queue)}

    def _find_member(self, email: str) -> Json:
        return dict({member["email"]: member for member in self.members.values()}[email])

    def _list_loans(self, member_id: str) -> Json:
        return [key for key, loan in self.loans.items() if loan["member_id"] == member_id]

    def _get_loan(self, loan_id: str) -> Json:
        return dict(self.loans[loan_id])

    def _renew_loan(self, loan_id: str, days: int) -> Json:
        loan = self.loans[loan_id]
        if self.queues_renewals:
            self.queue.append({"loan_id": loan_id, "days": days})
            return {"loan_id": loan_id, "result": "queued"}
        loan["due"] = postponed(loan["due"], days)
        return {"loan_id": loan_id, "result": "renewed", "due": loan["due"]}


def postponed(due: str, days: int) -> str:
    return str(date.fromisoformat(due) + timedelta(days))
