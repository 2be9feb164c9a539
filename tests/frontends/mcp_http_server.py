#!/usr/bin/env python3
"""usage: mcp_http_server.py PORT    An MCP server over streamable HTTP, whose tool `act` does as it is told.

/mcp/ has sessions, and /mcp redirects there. /stateless speaks 2026-07-28, and wants a query. Both want a token.
"""
import http.server
import json
import sys

sessions, later = [], []


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body="", kind="application/json", **headers):
        self.send_response(status)
        for name, value in {"Content-Type": kind, **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self):
        if self.headers["Last-Event-ID"] == "e1":
            self.answer(200, f"data: {later.pop()}\n\n", "text/event-stream")
        else:
            self.answer(405)

    def objection(self, method):
        if self.headers["Authorization"] != "Bearer token-marker":
            return 401
        if self.path == "/stateless?k=query-marker":
            return 400 if self.headers["Mcp-Method"] != method else None
        if method == "initialize":
            return None
        if self.headers["MCP-Protocol-Version"] != "2025-06-18":
            return 400
        return 404 if self.headers["Mcp-Session-Id"] != sessions[-1] else None

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        method, act = request["method"], request.get("params", {}).get("arguments", {}).get("how")
        if self.path == "/mcp":
            return self.answer(307, Location="/mcp/")
        if status := self.objection(method):
            return self.answer(status, "Not so.")
        act = self.headers["Mcp-Param-How"] if "stateless" in self.path else act
        if "id" not in request:
            return self.answer(202)
        reply = json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": {
            "protocolVersion": "2025-06-18", "supportedVersions": ["2026-07-28"],
            "tools": [{"name": "act", "inputSchema": {"properties": {"how": {"x-mcp-header": "How"}}}}],
            "content": [{"type": "text", "text": f"did {act} in session {len(sessions)}"}]}}, indent=1)
        if method == "initialize" or act == "expire":
            sessions.append(f"s{len(sessions)}")
        if act == "fail":
            self.answer(500, "Broken.")
        elif act == "break off":
            later.append(reply.replace("\n", "\r\ndata: "))
            self.answer(200, "id: e1\nretry: 1\ndata:\n\n", "text/event-stream")
        else:
            self.answer(200, reply, **({"Mcp_Session_Id": sessions[-1]} if method == "initialize" else {}))


server = http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
print("ready", flush=True)
server.serve_forever()
