#!/usr/bin/python3
"""usage: vendors.py LAB [FILE LINE]     Run as root in a lab's network namespace "far". Prints "ready", then serves.

Stands in for the model and login servers of four agents, under their own names, which only the lab's hosts file
knows. LAB/vendors.pem vouches for them. The model has the agent write FILE and run the command in LAB/command,
and then says "All done". Every real secret holds "marker". A refresh token is good once, and so an access token
that begins as "expired" is refused. Requests are noted in LAB/vendors.log as "STATUS HOST PATH".
"""
import base64
import http.server
import itertools
import json
import pathlib
import ssl
import subprocess
import sys
import time
import urllib.parse

LAB = pathlib.Path(sys.argv[1])
FILE, LINE = sys.argv[2:] or ("by-agent", "edited")
ADDRESS = "203.0.113.11"
NAMES = ["api.anthropic.com", "platform.claude.com", "api.openai.com", "auth.openai.com", "chatgpt.com",
         "generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "gateway.test"]
good = {"sk-ant-api03-marker-0123456789abcdefghij", "key-marker"}
refresh_tokens = {"refresh-marker-0"}
serial = itertools.count(1)


def jwt(signature):
    claims = {"exp": int(time.time()) + 3600, "email": "me@example.com",
              "https://api.openai.com/auth": {"chatgpt_account_id": "account", "chatgpt_plan_type": "plus"}}
    parts = [base64.urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "RS256"}, claims)]
    return ".".join([*(part.decode().rstrip("=") for part in parts), signature])


def next_call(tools, results):
    """The tool to call after so many results, with its arguments; None when the task is done."""
    path, command = str(LAB / "home/work" / FILE), (LAB / "command").read_text()
    text = LINE + "\n"
    patch = f"apply_patch <<'END'\n*** Begin Patch\n*** Add File: {FILE}\n+{LINE}\n*** End Patch\nEND"
    steps = [{"Write": {"file_path": path, "content": text}, "write": {"filePath": path, "content": text},
              "write_file": {"file_path": path, "content": text}, "exec_command": {"cmd": patch},
              "bash": {"command": f"echo '{LINE}' >{FILE}", "description": "Edit"}},
             {"Bash": {"command": command}, "bash": {"command": command, "description": "Run"},
              "run_shell_command": {"command": command}, "exec_command": {"cmd": command, "yield_time_ms": 30000}}]
    step = steps[results] if results < len(steps) else {}
    return next(((name, given) for name, given in step.items() if name in tools), None)


def anthropic(request):
    results = json.dumps(request["messages"]).count('"type": "tool_result"')
    call = next_call([tool["name"] for tool in request.get("tools", [])], results)
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "All done"}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{results}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    return [{"type": "message_start", "message": {"id": f"msg_{next(serial)}", "type": "message", "role": "assistant",
                                                  "model": request["model"], "content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta}, {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
            {"type": "message_stop"}]


def responses(request):
    results = sum(item.get("type") == "function_call_output" for item in request["input"])
    call = next_call([tool.get("name") for tool in request.get("tools", [])], results)
    item = {"id": f"item_{next(serial)}", "status": "completed"}
    if call:
        item.update(type="function_call", call_id=f"call_{results}", name=call[0], arguments=json.dumps(call[1]))
    else:
        item.update(type="message", role="assistant",
                    content=[{"type": "output_text", "text": "All done", "annotations": []}])
    response = {"id": "response", "created_at": 1, "model": request["model"]}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    text = {"type": "response.output_text.delta", "item_id": item["id"], "output_index": 0, "delta": "All done"}
    return [{"type": "response.created", "response": response},
            {"type": "response.output_item.added", "output_index": 0, "item": item}, *([] if call else [text]),
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": {**response, "usage": usage}}]


def gemini(request):
    results = json.dumps(request["contents"]).count('"functionResponse"')
    tools = [one["name"] for tool in request.get("tools", []) for one in tool.get("functionDeclarations", [])]
    call = next_call(tools, results)
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "All done"}
    return {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


class Vendor(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def reply(self, status, value):
        with open(LAB / "vendors.log", "a") as log:
            print(status, self.headers["Host"], self.path, file=log)
        is_stream = isinstance(value, list)
        events = (("event: %s\n" % one["type"] if "type" in one else "") + f"data: {json.dumps(one)}\n\n"
                  for one in value)
        body = ("".join(events) if is_stream else json.dumps(value)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def refresh(self, body):
        given = json.loads(body) if body.startswith(b"{") else dict(urllib.parse.parse_qsl(body.decode()))
        if given.get("refresh_token") not in refresh_tokens:
            return self.reply(400, {"error": "invalid_grant"})
        number = next(serial)
        access = jwt(f"access-marker-{number}") if "openai" in self.headers["Host"] else f"access-marker-{number}"
        tokens = {"access_token": access, "id_token": jwt(f"id-marker-{number}"), "token_type": "Bearer",
                  "expires_in": 3600}
        if "google" not in self.headers["Host"]:
            refresh_tokens.remove(given["refresh_token"])
            refresh_tokens.add(tokens.setdefault("refresh_token", f"refresh-marker-{number}"))
        good.add(access)
        self.reply(200, tokens)

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.split("?")[0]
        keys = {self.headers[name].split()[-1] for name in ("Authorization", "X-Api-Key", "X-Goog-Api-Key")
                if self.headers[name]}
        if path.endswith("/token"):
            self.refresh(body)
        elif not keys & good:
            self.reply(401, {"error": {"type": "authentication_error", "message": "bad key"}})
        elif self.headers["Upgrade"]:
            self.reply(426, {})
        elif path.endswith("/messages"):
            self.reply(200, anthropic(json.loads(body)))
        elif path.endswith("/responses"):
            self.reply(200, responses(json.loads(body)))
        elif path == "/v1internal:streamGenerateContent":
            self.reply(200, [{"response": gemini(json.loads(body)["request"])}])
        elif path.endswith(":streamGenerateContent"):
            self.reply(200, [gemini(json.loads(body))])
        elif path.endswith("/accounts/check"):
            account = {"id": "account", "workspace_backend_origin": "https://chatgpt.com",
                       "account_routing_override": "NO_CONSTRAINT"}
            self.reply(200, {"accounts": [account]})
        elif path.endswith(":loadCodeAssist"):
            self.reply(200, {"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "project"})
        else:
            self.reply(200 if path in ("/tokeninfo", "/hello") else 404, {"expires_in": 3600, "scope": "all"})

    do_GET = do_HEAD = do_POST

    def log_message(self, *_):
        pass


def main():
    subprocess.run(["sh", "-ec", f"""
        ip address add {ADDRESS}/24 dev far
        echo {ADDRESS} {" ".join(NAMES)} >>etc/hosts
        openssl req -x509 -subj /CN=vendors -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -noenc \
            -addext subjectAltName={",".join("DNS:" + name for name in NAMES)} \
            -keyout vendors.key -out vendors.pem 2>/dev/null
        """], cwd=LAB, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(LAB / "vendors.pem", LAB / "vendors.key")
    server = http.server.ThreadingHTTPServer((ADDRESS, 443), Vendor)
    server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    print("ready", flush=True)
    server.serve_forever()


main()
