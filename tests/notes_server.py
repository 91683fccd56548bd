"""An MCP server that keeps notes in its folder, lists its tools two to a page, and can be made to fail."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

TOOLS = ["write_note", "where", "count", "refuse", "hang", "crash", "spawn"]
counted = []


def call(name, arguments):
    if name == "write_note":
        Path(arguments["path"]).write_text(arguments["text"])
        counted.append(name)
        return f"Wrote {arguments['path']}."
    if name == "hang":
        time.sleep(120)
    if name == "crash":
        os._exit(1)
    if name == "spawn":
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
        return json.dumps([os.getpid(), child.pid])
    if name == "where":
        return json.dumps(
            {"folder": os.getcwd(), "given": sys.argv[1:], "token": os.environ.get("NOTES_TOKEN")}
        )
    return str(len(counted)) if name == "count" else "Not today."


def answer(method, given):
    if method == "initialize":
        about = {"name": "notes", "version": "1"}
        return {
            "result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
        }
    if method == "tools/list":
        first = int(given.get("cursor") or 0)
        tools = [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS[first : first + 2]]
        return {"result": {"tools": tools} | ({"nextCursor": str(first + 2)} if TOOLS[first + 2 :] else {})}
    if method == "tools/call" and given["name"] in TOOLS:
        content = [{"type": "text", "text": call(given["name"], given.get("arguments"))}]
        return {"result": {"content": content, "isError": given["name"] == "refuse"}}
    return {"error": {"code": -32601, "message": "There is no such thing."}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            reply = answer(request["method"], request.get("params") or {})
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
