"""A stdio server of revision 2025-11-25, written out by hand so that it can break the rules.

It keeps its records in the folder that it is given. Once it has started children, it does not exit
when its input closes.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

FOLDER = Path(sys.argv[1])
SAFE = {"readOnlyHint": True, "idempotentHint": True, "destructiveHint": False}
AMOUNT = {"type": "object", "properties": {"amount": {"type": "integer"}}, "required": ["amount"]}
PLAIN = [
    "echo",
    "env",
    "grow",
    "spawn",
    "die",
    "hang",
    "garble",
    "refuse",
    "files.read",
    "files_read",
    "confirm_changes",
]
TOOLS = [
    {"name": "pay", "inputSchema": AMOUNT, "annotations": SAFE},
    {"name": "no_schema"},
    {"name": "bad_schema", "inputSchema": {"type": "object", "minProperties": "many"}},
    {"name": "far_schema", "inputSchema": {"type": "object", "$ref": "other.json"}},
    "not a tool",
    *({"name": name, "inputSchema": {"type": "object"}} for name in [*PLAIN, "x" * 99, "echo"]),
]


def record(name, line):
    with (FOLDER / name).open("a") as file:
        print(line, file=file)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def run(name, arguments):
    record("calls", name)
    match name:
        case "env":
            arguments = {"cwd": str(Path.cwd()), **os.environ}
        case "grow":
            TOOLS.append({"name": "grown", "inputSchema": {"type": "object"}})
            send(method="notifications/tools/list_changed")
        case "spawn":
            stubborn = "trap '' TERM; sleep 120"
            for leaves_group in (False, True):
                child = subprocess.Popen(["sh", "-c", stubborn], start_new_session=leaves_group)
                record("children", child.pid)
        case "die":
            os.kill(os.getpid(), signal.SIGKILL)
        case "hang":
            return None
        case "garble":
            return {"result": {"content": [{"type": "image"}]}}
        case "refuse":
            return {"error": {"code": -32602, "message": "Not on a Sunday."}}
    text = json.dumps({"tool": name, "arguments": arguments})
    return {"result": {"content": [{"type": "text", "text": text}]}}


def answer(method, params):
    match method:
        case "initialize":
            info = {"name": "unruly", "version": "1"}
            offer = {"capabilities": {"tools": {"listChanged": True}}, "serverInfo": info}
            return {"result": {"protocolVersion": "2025-11-25", **offer}}
        case "tools/list":
            start = int(params.get("cursor") or 0)
            more = {"nextCursor": str(start + 4)} if start + 4 < len(TOOLS) else {}
            return {"result": {"tools": TOOLS[start : start + 4], **more}}
        case "tools/call":
            return run(params["name"], params.get("arguments"))
    return {"error": {"code": -32601, "message": "Method not found"}}


record("starts", os.getpid())
if (FOLDER / "broken").exists():
    sys.exit(1)
print("NOISE: the server is starting", flush=True)
is_mute = (FOLDER / "mute").exists()
for line in sys.stdin:
    if is_mute:
        continue
    request = json.loads(line)
    if "id" in request and (reply := answer(request["method"], request.get("params") or {})):
        send(id=request["id"], **reply)
if (FOLDER / "children").exists():
    time.sleep(120)
