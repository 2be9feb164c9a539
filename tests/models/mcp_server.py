#!/usr/bin/env python3
"""usage: mcp_server.py MANNER    A small MCP server on stdio, which logs what it hears to mcp-log."""
import json
import sys

MANNER = sys.argv[1]
NAMES = ["echo", "files.read", "files_read", "n" * 128, "echo"]


def send(**message):
    print(json.dumps(dict(jsonrpc="2.0", **message)), flush=True)


def list_tools(params):
    if MANNER == "blank-cursor":  # Its second page has the empty cursor, which also ends the list.
        return {"tools": [{"name": "second" if "cursor" in params else "first"}], "nextCursor": ""}
    page = 0 if MANNER == "endless" else int(params.get("cursor", 0))
    tools = [{"name": name, "description": "d", "inputSchema": {}} for name in NAMES[page:page + 2]]
    more = {"nextCursor": str(page + 2)} if page + 2 < len(NAMES) else {}
    return {"tools": tools + [{"title": "nameless"}], **more}


def call_tool(request):
    """The arguments say what to do."""
    arguments = request["params"]["arguments"]
    if "exit" in arguments:
        sys.exit(1)
    if "add" in arguments:
        NAMES.append(arguments["add"])
        send(method="notifications/tools/list_changed")
    for method in arguments.get("ask", []):
        send(id=method, method=method)
    sys.stdout.write(arguments.get("print", "") * arguments.get("times", 1))
    if "values" in arguments:
        send(result={"structuredContent": {"zeros": [0] * arguments["values"]}}, id=request["id"])
    elif "hang" not in arguments:
        text = request["params"]["name"] * arguments.get("repeat", 1)
        usual = {"result": {"content": [{"type": "text", "text": text}]}}
        send(id=request["id"], **arguments.get("reply", usual))
    sys.stdout.flush()


for line in sys.stdin:
    with open("mcp-log", "a") as log:
        log.write(line)
    request = json.loads(line)
    method, params = request.get("method"), request.get("params", {})
    if MANNER == "silent" or not method or "id" not in request:
        continue
    if MANNER == "stateless" and "_meta" not in params or MANNER == "refusing":
        send(id=request["id"], error={"code": -32601, "message": "Method not found"})
    elif method == "initialize":
        send(id=request["id"], result={"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}})
    elif method == "server/discover":
        send(id=request["id"], result={"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
    elif method == "tools/list":
        send(id=request["id"], result=list_tools(params))
    else:
        call_tool(request)
