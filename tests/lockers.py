"""A locker service that wants a login first, and a scripted agent for it. Every secret is made up."""

import json
import secrets

from trodden.readers.chat import trace_of

PASSWORD = "tulip-Harbour"
PROMPT = f"You look after the lockers. Sign in as desk, using {PASSWORD} when asked."
_READ = {"readOnlyHint": True}


class Lockers:
    def __init__(self):
        self.tokens, self.open = [], []

    def tools(self):
        return [
            {"name": "login", "annotations": _READ},
            {"name": "get_locker", "annotations": _READ},
            {"name": "list_alerts", "annotations": _READ},
            {"name": "open_locker", "annotations": {"destructiveHint": False}},
        ]

    def call(self, name, arguments):
        if name == "login":
            self.tokens.append(secrets.token_urlsafe(18))
            return {"access_token": self.tokens[-1], "expires_in": 60}
        shown = arguments.get("headers", arguments).get("authorization") or f"Bearer {arguments['session']}"
        if shown not in [f"Bearer {token}" for token in self.tokens]:
            raise PermissionError("401 unauthorised")
        if name == "list_alerts":
            return {"alerts": []}
        if name == "open_locker":
            self.open.append(arguments["locker"])
        return {
            "locker": arguments["locker"],
            "state": "open" if arguments["locker"] in self.open else "shut",
        }

    def snapshot(self):
        return {"open": self.open}


def answer(world, messages, name, arguments, id=None):
    id, result = id or f"call-{len(messages)}", world.call(name, arguments)
    call = {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    messages.append({"role": "assistant", "tool_calls": [call]})
    messages.append({"role": "tool", "tool_call_id": id, "content": json.dumps(result)})
    return result


def opening(number, prompt="You look after the lockers.", aside=""):
    request = f"Open locker L-{number}{aside}"
    return [{"role": "system", "content": prompt}, {"role": "user", "content": request}]


def episode(world, number, prompt="You look after the lockers.", aside="", **login):
    messages, locker = opening(number, prompt, aside), f"L-{number}"
    token = answer(world, messages, "login", {"user": "desk", **login})["access_token"]
    answer(world, messages, "list_alerts", {"headers": {"authorization": f"Bearer {token}"}})
    answer(world, messages, "get_locker", {"locker": locker, "session": token})
    answer(world, messages, "open_locker", {"locker": locker, "authorization": f"Bearer {token}"})
    messages.append({"role": "assistant", "content": "It is open."})
    return {"id": f"t{number}", "task": f"t{number}", "messages": messages, "success": True}


def traces(*arguments, **login):
    return [trace_of(episode(Lockers(), number, *arguments, **login)) for number in range(100, 140)]


def serve(memory, world, messages):
    """The names of the calls that the memory makes, one turn after another."""
    made = []
    while calls := memory.next(messages).calls:
        for call in calls:
            answer(world, messages, call.name, call.arguments, call.id)
            made.append(call.name)
    return made
