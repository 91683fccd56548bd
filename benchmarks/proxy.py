"""What the gateway adds to a request that it passes on: python benchmarks/proxy.py

The provider is a stub that answers at once. It, the gateway and the client are three processes on loopback.
The gateway serves the demo's store, so it looks for a procedure and records each request. Direct and proxied
requests take turns on open connections, and each is a conversation that the gateway has not seen.
"""

import argparse
import json
import multiprocessing
import socket
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from tempfile import TemporaryDirectory

from aiohttp import web

from trodden.values import Json
from trodden_cli.demo.agent import calling
from trodden_cli.demo.world import Library

TRODDEN = [sys.executable, "-m", "trodden_cli"]
TARGET_MS, WARM_UP = 2.0, 50
ANSWER = json.dumps({"choices": [{"index": 0, "message": {"role": "assistant", "content": "Hello."}}]})
TOOLS = [
    {"type": "function", "function": {"name": tool["name"], "parameters": tool["inputSchema"]}}
    for tool in Library().tools()
]


def provide(listener: socket.socket) -> None:
    async def answer(request: web.Request) -> web.Response:
        await request.read()
        return web.json_response(text=ANSWER)

    app = web.Application()
    app.router.add_post("/v1/chat/completions", answer)
    web.run_app(app, sock=listener, print=None, access_log=None)


@contextmanager
def provider() -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = multiprocessing.Process(target=provide, args=(listener,))
        process.start()
        try:
            yield listener.getsockname()[1]
        finally:
            process.terminate()
            process.join()


@contextmanager
def gateway(upstream: int) -> Iterator[int]:
    with TemporaryDirectory() as folder, open(f"{folder}/log", "w") as log, open(log.name) as lines:
        store = f"--store={folder}/store"
        subprocess.run([*TRODDEN, "demo", store], check=True, stdout=subprocess.DEVNULL)
        command = [*TRODDEN, "serve", "gateway", store, "--port=0", f"--upstream=http://127.0.0.1:{upstream}"]
        with subprocess.Popen(command, stdout=log, stderr=log) as process:
            try:
                while '"listening"' not in (line := lines.readline()):
                    if process.poll() is not None:
                        sys.exit(f"the gateway did not start: {line}{lines.read()}")
                    time.sleep(0.05)
                yield json.loads(line)["port"]
            finally:
                process.terminate()


def conversation(turns: int) -> bytes:
    """A 4 kB system prompt, and one call with a 1 kB result for each earlier turn."""
    messages: list[Json] = [
        {"role": "system", "content": "Be brief and kind. " * 215},
        {"role": "user", "content": f"Is the reading room open today? My note is {uuid.uuid4().hex}."},
    ]
    result = json.dumps([{"room": f"room {number}", "open": "from 09:00 to 17:00"} for number in range(20)])
    for turn in range(turns):
        call_id = f"call_{uuid.uuid4().hex}"
        messages.append(calling([(call_id, "opening_hours", {"floor": turn})]))
        messages.append({"role": "tool", "tool_call_id": call_id, "content": result})
    return json.dumps({"model": "stub", "messages": messages, "tools": TOOLS}).encode()


def milliseconds(connection: HTTPConnection, body: bytes) -> float:
    began = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body, {"Content-Type": "application/json"})
    answer = connection.getresponse().read()
    elapsed = time.perf_counter() - began
    assert answer == ANSWER.encode(), answer
    return elapsed * 1000


def measure(ports: tuple[int, int], turns: int, requests: int) -> float:
    connections, pairs = [HTTPConnection("127.0.0.1", port) for port in ports], []
    for _ in range(WARM_UP + requests):
        body = conversation(turns)
        pairs.append([milliseconds(connection, body) for connection in connections])
        # Stays under the gateway's rate limit.
        time.sleep(0.002)
    direct, proxied = (statistics.quantiles(times, n=100) for times in zip(*pairs[WARM_UP:], strict=True))
    added = proxied[49] - direct[49]
    print(
        f"{turns:3} earlier turns, {len(body) / 1000:3.0f} kB: median {direct[49]:.2f} ms direct, "
        f"{proxied[49]:.2f} ms proxied, {added:.2f} ms added; p99 {direct[98]:.2f} and {proxied[98]:.2f} ms"
    )
    return added


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--turns", type=int, nargs="+", default=[0, 10, 40])
    given = parser.parse_args()
    with provider() as upstream, gateway(upstream) as port:
        added = [measure((upstream, port), turns, given.requests) for turns in given.turns]
    met = max(added) < TARGET_MS
    print(f"under {TARGET_MS} ms at every size: {'yes' if met else 'no'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
