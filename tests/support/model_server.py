#!/usr/bin/env python3
"""usage: model_server.py SCRIPT LOG [CERTIFICATE]

A strict, scripted model server on loopback; model_server.h describes scripts and the log. It prints its base
URL, reads SCRIPT anew for each line of input, and ends with its input. With a certificate and its key in one
PEM file, it speaks TLS.
"""
import http.server
import itertools
import json
import os
import select
import socket
import ssl
import sys
import threading
import time

import model_replies
from model_requests import Rejected, Request, require

APIS = {"/v1/responses": "responses", "/v1/chat/completions": "chat", "/v1/messages": "anthropic"}
REPLY_KEYS = {"times", "text", "calls", "reasoning", "verdict", "reason", "risk", "usage", "stop",
              "hold_at", "until", "delay",
              "status", "message", "code", "headers", "overflow", "error_at", "cut_at", "raw", "bytewise"}


def listed(value):
    return value if isinstance(value, list) else [value]


def holds(text, wanted):
    return all(part in text for part in listed(wanted))


def runs(request):
    """The texts of the conversation's runs of messages, each with whether it is a reply."""
    grouped = itertools.groupby(request.messages, lambda message: message["role"] not in ("user", "result"))
    return [(is_reply, "\n".join(message["text"] for message in run)) for is_reply, run in grouped]


CONDITIONS = {
    "model": lambda request, name: request.model == name,
    "api": lambda request, name: request.api == name,
    "system": lambda request, wanted: holds(request.system, wanted),
    "first": lambda request, wanted: holds(runs(request)[0][1], wanted),
    "last": lambda request, wanted: not runs(request)[-1][0] and holds(runs(request)[-1][1], wanted),
    "has": lambda request, wanted: holds(request.text, wanted),
    "lacks": lambda request, unwanted: not any(part in request.text for part in listed(unwanted)),
    "round": lambda request, count: sum(is_reply for is_reply, _ in runs(request)) == count,
    "tools": lambda request, wanted: wanted in request.tools or wanted == bool(request.tools),
    "longer_than": lambda request, length: len(request.text) > length,
}


def call(tool, /, **arguments):
    return {"name": tool, "arguments": arguments}


SCRIPT_NAMES = {
    "true": True, "false": False, "null": None,
    "call": call,
    "shell": lambda command: call("shell", command=command),
    "spawn": lambda name, task: call("spawn_agent", name=name, task=task),
    "send": lambda agent, text: call("send_message", agent=agent, text=text),
    "wait": lambda **more: call("wait_agent", **more),
    "close": lambda agent: call("close_agent", agent=agent),
}


class Script:
    def __init__(self, path, log_path):
        with open(path, encoding="utf-8") as source:
            self.rules = eval(f"({source.read()})", SCRIPT_NAMES)
        for rule in self.rules:
            if unknown := set(rule) - set(CONDITIONS) - REPLY_KEYS:
                sys.exit(f"unknown keys in the script: {unknown}")
        if os.path.exists(log_path):
            os.unlink(log_path)  # Streams of the script before keep writing to the old file.
        self.log_file = open(log_path, "ab", buffering=0)
        self.folder = os.path.dirname(log_path)
        self.uses = [0] * len(self.rules)
        self.numbers = itertools.count()
        self.lock = threading.Lock()

    def choose(self, request):
        with self.lock:
            for index, rule in enumerate(self.rules):
                if self.uses[index] != rule.get("times") and \
                        all(test(request, rule[key]) for key, test in CONDITIONS.items() if key in rule):
                    self.uses[index] += 1
                    return index
        return None


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def record(self, event, **fields):
        line = json.dumps(dict(event=event, request=self.number, time=time.monotonic(), **fields))
        self.script.log_file.write(line.encode() + b"\n")

    def do_POST(self):
        self.close_connection = True
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.script, self.sent = self.server.script, 0
        self.number = next(self.script.numbers)
        try:
            self.serve(APIS.get(self.path.partition("?")[0]))
        except OSError:
            self.record("closed", sent=self.sent)

    def serve(self, api):
        length = int(self.headers.get("content-length", 0))
        data = self.rfile.read(length)
        if len(data) < length:
            raise ConnectionResetError()
        try:
            require(api, f"unknown path {self.path}", status=404)
            request = Request(api, {name.lower(): value for name, value in self.headers.items()}, data)
            index = self.script.choose(request)
            self.record("request", rule=index, path=self.path, **{name: getattr(request, name) for name in (
                "api", "model", "system", "tools", "schema", "text", "messages", "headers", "body",
                "effort", "images")})
            require(index is not None, f"no rule fits the request that ends with {request.text[-300:]!r}")
        except Rejected as fault:
            self.record("rejected", reason=str(fault))
            self.send_error_body(fault.status, model_replies.error_body(api, str(fault), fault.code))
            return
        self.answer(request, self.script.rules[index])

    def answer(self, request, rule):
        api, message, code = request.api, rule.get("message", "scripted failure"), rule.get("code")
        if "raw" in rule:
            parts = [part if isinstance(part, bytes) else part.encode() for part in listed(rule["raw"])]
            self.stream([bytes([byte]) for byte in b"".join(parts)] if rule.get("bytewise") else parts, rule)
        elif "status" in rule or rule.get("overflow"):
            status = rule.get("status", 400)
            if "hold_at" in rule or "until" in rule:
                self.hold(rule, 1)
            body = (model_replies.overflow_body(api) if rule.get("overflow") else
                    model_replies.error_body(api, message, code, status))
            self.send_error_body(status, body, rule.get("headers"))
        else:
            events = model_replies.Reply(rule, request, self.number).events()
            if "error_at" in rule:
                events[min(rule["error_at"], len(events) - 1):] = [
                    model_replies.error_event(api, message, code)]
            self.stream([event.encode() for event in events], rule)

    def send_head(self, status, headers):
        self.send_response(status)
        for name, value in {"Connection": "close", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def send_error_body(self, status, body, headers=None):
        data = json.dumps(body).encode()
        self.send_head(status, {"Content-Type": "application/json", "Content-Length": len(data),
                                **(headers or {})})
        self.wfile.write(data)

    def stream(self, events, rule):
        def position(key, absent):
            return min(rule[key], len(events) - 1) if key in rule else absent

        self.send_head(rule.get("status", 200), {
            "Content-Type": "text/event-stream", "Transfer-Encoding": "chunked", **rule.get("headers", {})})
        for self.sent, event in enumerate(events):
            if self.sent == position("hold_at", 0 if "until" in rule else None):
                self.hold(rule, len(events))
            if self.sent == position("cut_at", None):
                return
            self.pause(rule.get("delay", 0))
            last = b"0\r\n\r\n" if self.sent == len(events) - 1 else b""
            self.wfile.write(b"%x\r\n%s\r\n%s" % (len(event), event, last))
        self.record("done", events=len(events))

    def hold(self, rule, event_count):
        self.record("held", at=self.sent, events=event_count)
        while not ("until" in rule and os.path.exists(os.path.join(self.script.folder, rule["until"]))):
            self.pause(0.01)

    def pause(self, seconds):
        """Raises if the client leaves, which is all that can make its socket readable."""
        poller = select.poll()
        poller.register(self.connection, select.POLLIN)
        if poller.poll(seconds * 1000):
            raise ConnectionResetError()


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 512

    def server_bind(self):
        self.socket.bind(self.server_address)  # The inherited one also looks up this machine's name.


def main(script_path, log_path, certificate=None):
    server = Server(("127.0.0.1", 0), Handler)
    url = f"http{'s' if certificate else ''}://127.0.0.1:{server.socket.getsockname()[1]}/v1"
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for _ in itertools.chain(["start"], sys.stdin):
        server.script = Script(script_path, log_path)
        print(url, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) in (3, 4) else sys.exit(__doc__)
