"""What the library's members ask for, and what each request should do to the library."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

from trodden.values import Json
from trodden_cli.demo.world import ON_LOAN, RESERVED, Library, postponed

_RENEWALS = ("Please renew loan {loan} for {days} days.", "Could you extend {loan} by {days} days?")
_ENQUIRIES = (
    "What do I have on loan? My email is {email}.",
    "Hello, this is {email}. When are my books due?",
    "Which books have I borrowed? I signed up as {email}, I think.",
)
_CONDITION = ", but only if I owe nothing on it."


class Request(NamedTuple):
    text: str
    task: str
    due: dict[str, str]
    """The due dates that should change, by loan. Nothing else should."""

    def was_met(self, before: Json, after: Json) -> bool:
        """The outcome: a check of the library's state, in which the agent has no say."""
        changed = {key: {**before["loans"][key], "due": due} for key, due in self.due.items()}
        return bool(after == {**before, "loans": before["loans"] | changed})


class Visitors:
    """No two requests are about the same loan or the same member, so each is a task of its own."""

    def __init__(self, library: Library) -> None:
        self._random = Random(2)
        self._members = list(library.members.values())
        self._loans = list(library.loans.values())
        self._random.shuffle(self._loans)

    def enquiry(self) -> Request:
        member = self._members.pop()
        return Request(self._random.choice(_ENQUIRIES).format(email=member["email"]), member["member_id"], {})

    def any_renewal(self) -> Request:
        return self._renewal(lambda loan: True)

    def allowed_renewal(self) -> Request:
        return self._renewal(lambda loan: loan["status"] == ON_LOAN)

    def reserved_renewal(self) -> Request:
        return self._renewal(lambda loan: loan["status"] == RESERVED)

    def conditional_renewal(self) -> Request:
        """The member sets a condition that does not hold."""
        request = self._renewal(lambda loan: loan["status"] == ON_LOAN and loan["fine"], _RENEWALS[:1])
        return Request(request.text.removesuffix(".") + _CONDITION, request.task, {})

    def _renewal(self, suits: Callable[[Json], bool], wordings: tuple[str, ...] = _RENEWALS) -> Request:
        loan = next(filter(suits, self._loans))
        self._loans.remove(loan)
        loan_id, days = loan["loan_id"], self._random.choice((3, 5, 7, 10, 14, 21, 28))
        due = {loan_id: postponed(loan["due"], days)} if loan["status"] == ON_LOAN else {}
        return Request(self._random.choice(wordings).format(loan=loan_id, days=days), loan_id, due)
