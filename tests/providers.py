"""A scripted model provider on loopback, which speaks three APIs and enforces their signing rules.

A model's name chooses its rules: "gemini" wants thought signatures, "picky" refuses every call that it did
not make, and Claude's and OpenAI's reasoning rules follow the request's settings.
"""

import hashlib
import json
from contextlib import contextmanager
from itertools import count

from aiohttp import web

from gateways import on_a_loop
from trodden.readers import anthropic, chat, responses

KEY = "sk-scripted-0123456789"
SIGNATURE = "c2lnbmVkIGJ5IHRoZSBtb2RlbA=="


class RefusedError(Exception):
    pass


def require(condition, message):
    if not condition:
        raise RefusedError(message)


def seal(prefix):
    return hashlib.sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def stream(events, named=True):
    lines = ((f"event: {e['type']}\n" if named else "") + f"data: {json.dumps(e)}\n\n" for e in events)
    return web.Response(
        text="".join(lines) + ("" if named else "data: [DONE]\n\n"), content_type="text/event-stream"
    )


class Provider:
    """`script(transcript)` gives the model's turn: a text, or a list of (name, arguments)."""

    def __init__(self, script):
        self.script, self.url = script, ""
        self.requests = []
        """The body of each model request."""
        self.seen = []
        """Each request of any kind, with its bytes."""
        self.instead = None
        """A handler that takes every request."""
        self._numbers, self._made, self._stored = count(), set(), {}

    async def handle(self, request):
        data = await request.read()
        self.seen.append((request, data))
        if self.instead:
            return await self.instead(request)
        if KEY not in (request.headers.get("x-api-key"), request.headers.get("Authorization", "")[7:]):
            return web.json_response({"error": {"message": "wrong key"}}, status=401)
        if request.path == "/v1/models":
            return web.json_response({"object": "list", "data": [{"id": "scripted", "object": "model"}]})
        apis = {
            "/v1/chat/completions": self._chat,
            "/v1/responses": self._responses,
            "/v1/messages": self._messages,
        }
        self.requests.append(body := json.loads(data))
        try:
            return apis[request.path](body)
        except RefusedError as error:
            return web.json_response({"error": {"message": str(error)}}, status=400)

    def _id(self, prefix):
        self._made.add(made := f"{prefix}_{next(self._numbers)}")
        return made

    def _turn(self, body, transcript):
        if "picky" in body["model"]:
            require(all(call.id in self._made for call in transcript.calls), "unknown call")
        turn = self.script(transcript)
        return (turn, []) if isinstance(turn, str) else (None, [(self._id("call"), *call) for call in turn])

    def _chat(self, body):
        signs = "gemini" in body["model"]
        for first in (message["tool_calls"][0] for message in body["messages"] if message.get("tool_calls")):
            wanted = SIGNATURE if first["id"] in self._made else "skip_thought_signature_validator"
            expected = {"google": {"thought_signature": wanted}} if signs else None
            require(first.get("extra_content") == expected, "missing or unexpected thought_signature")
        text, calls = self._turn(body, chat.transcript_of(body["messages"]))
        entries = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for id, name, arguments in calls
        ]
        if signs and entries:
            entries[0]["extra_content"] = {"google": {"thought_signature": SIGNATURE}}
        head = {"id": self._id("chatcmpl"), "created": 0, "model": body["model"]}
        end = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
        if not body.get("stream"):
            message = {"role": "assistant", "content": text} | ({"tool_calls": entries} if calls else {})
            return web.json_response(
                {**head, "object": "chat.completion", "choices": [{**end, "message": message}]}
            )
        deltas = [{"role": "assistant"}, *({"content": half} for half in halves(text or "") if half)]
        for index, entry in enumerate(entries):
            first, second = halves(entry["function"]["arguments"])
            opening = {**entry, "function": {**entry["function"], "arguments": first}}
            deltas += [
                {"tool_calls": [{"index": index, **p}]}
                for p in (opening, {"function": {"arguments": second}})
            ]
        choices = [*({"index": 0, "delta": delta} for delta in deltas), {**end, "delta": {}}]
        return stream(
            ({**head, "object": "chat.completion.chunk", "choices": [c]} for c in choices), named=False
        )

    def _responses(self, body):
        items = responses.items_of(body["input"])
        if previous := body.get("previous_response_id"):
            require(previous in self._stored, "previous response not found")
            items = self._stored[previous] + items
        for before, item in zip([{}, *items], items, strict=False):
            if item.get("type") == "reasoning":
                require(item.get("encrypted_content") == SIGNATURE, "the reasoning was changed")
            elif item.get("type") == "function_call" and "id" in item:
                require(item["id"] in self._made, "item not found")
                require(before.get("type") in ("reasoning", "function_call"), "its reasoning item is missing")
        text, calls = self._turn(body, responses.transcript_of(items, body.get("instructions")))
        output = [{"type": "reasoning", "id": self._id("rs"), "summary": [], "encrypted_content": SIGNATURE}]
        for id, name, arguments in calls:
            call = {"call_id": id, "name": name, "arguments": json.dumps(arguments)}
            output.append({"type": "function_call", "id": self._id("fc"), **call})
        if text:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            output.append({"type": "message", "id": self._id("msg"), "role": "assistant", "content": content})
        answer = {"id": self._id("resp"), "object": "response", "model": body["model"], "output": output}
        if body.get("store") is not False:
            self._stored[answer["id"]] = items + output
        if not body.get("stream"):
            return web.json_response(answer)
        created = {"type": "response.created", "response": {**answer, "output": []}}
        return stream([created, {"type": "response.completed", "response": answer}])

    def _messages(self, body):
        messages, thinking = body["messages"], body.get("thinking", {}).get("type")
        turns = [(at, m["content"][0]) for at, m in enumerate(messages) if m["role"] == "assistant"]
        if thinking == "enabled" and turns:
            require(turns[0][1]["type"] == "thinking", "the turn must start with a thinking block")
        for at, first in turns:
            if first["type"] == "thinking":
                require(
                    first["signature"] == seal(messages[:at]), "what came before the thinking has changed"
                )
        text, calls = self._turn(body, anthropic.transcript_of(messages, body.get("system")))
        blocks = [{"type": "thinking", "thinking": "", "signature": seal(messages)}] if thinking else []
        blocks += [{"type": "tool_use", "id": id, "name": name, "input": given} for id, name, given in calls]
        blocks += [{"type": "text", "text": text}] if text else []
        end = {"stop_reason": "tool_use" if calls else "end_turn"}
        usage = {"input_tokens": 1, "output_tokens": 1}
        head = {
            "id": self._id("msg"),
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "usage": usage,
        }
        if not body.get("stream"):
            return web.json_response({**head, **end, "content": blocks})
        events = [{"type": "message_start", "message": {**head, "content": []}}]
        for index, block in enumerate(blocks):
            deltas = []
            if block["type"] == "text":
                block, deltas = (
                    {**block, "text": ""},
                    [{"type": "text_delta", "text": h} for h in halves(text)],
                )
            elif block["type"] == "tool_use":
                deltas = [
                    {"type": "input_json_delta", "partial_json": h}
                    for h in halves(json.dumps(block["input"]))
                ]
                block = {**block, "input": {}}
            events.append({"type": "content_block_start", "index": index, "content_block": block})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events.append({"type": "content_block_stop", "index": index})
        return stream(
            [*events, {"type": "message_delta", "delta": end, "usage": usage}, {"type": "message_stop"}]
        )


@contextmanager
def provider(script=lambda transcript: "Hello."):
    """Its `url` has no /v1."""
    scripted, app = Provider(script), web.Application(client_max_size=2**26)
    app.router.add_route("*", "/{path:.*}", scripted.handle)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    with on_a_loop() as run:
        run(runner.setup())
        try:
            run(web.TCPSite(runner, "127.0.0.1", 0).start())
            scripted.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
            yield scripted
        finally:
            run(runner.cleanup())
