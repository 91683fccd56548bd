"""A script that stands where a language model would: chat messages in, one assistant message out."""

import json
import re

from trodden.readers.chat import transcript_of
from trodden.trace import Call, call_key
from trodden.values import Json
from trodden_cli.demo.world import RESERVED


class _Needs(Exception):
    """The script cannot go on until this call has been made."""

    def __init__(self, name: str, arguments: dict[str, Json]) -> None:
        self.name, self.arguments = name, arguments


def take_turn(messages: list[Json]) -> Json:
    """Like a model, it keeps nothing between turns, and uses a result whoever asked for it."""
    transcript = transcript_of(messages)
    try:
        return {"role": "assistant", "content": _reply(transcript.said[0].text, transcript.calls)}
    except _Needs as needed:
        return calling([(f"call_{len(transcript.calls)}", needed.name, needed.arguments)])


def calling(calls: list[tuple[str, str, dict[str, Json]]]) -> Json:
    """The assistant message that makes these calls, each an id, a name and arguments."""
    entries = [
        {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for call_id, name, arguments in calls
    ]
    return {"role": "assistant", "content": None, "tool_calls": entries}


def _result(calls: list[Call], name: str, **arguments: Json) -> Json:
    for call in calls:
        if call.key == call_key(name, arguments):
            return call.result
    raise _Needs(name, arguments)


def _reply(request: str, calls: list[Call]) -> str:
    if renewal := re.search(r"(LN-\d+) .*?(\d+) days", request):
        return _renew(renewal[1], int(renewal[2]), "only if I owe nothing" in request, calls)
    if email := re.search(r"\w+@\w+\.\w+", request):
        return _list_books(email[0], calls)
    return "I can list your loans or renew one."


def _renew(loan_id: str, days: int, unless_fined: bool, calls: list[Call]) -> str:
    loan = _result(calls, "get_loan", loan_id=loan_id)
    if loan["status"] == RESERVED:
        return "Another member is waiting for that book, so I cannot renew it."
    if unless_fined and loan["fine"]:
        return f"There is a fine of {loan['fine']} on that loan, so I have left it as it is."
    renewal = _result(calls, "renew_loan", loan_id=loan_id, days=days)
    if renewal["result"] != "renewed":
        return f"Your renewal is {renewal['result']}, and the due date has not moved yet."
    return f"It is now due on {renewal['due']}."


def _list_books(email: str, calls: list[Call]) -> str:
    member = _result(calls, "find_member", email=email)
    loan_ids = _result(calls, "list_loans", member_id=member["member_id"])
    loans = [_result(calls, "get_loan", loan_id=loan_id) for loan_id in loan_ids]
    return "You have " + "; ".join(f"{loan['title']}, due {loan['due']}" for loan in loans) + "."
