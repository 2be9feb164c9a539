#!/usr/bin/python3
"""usage: hosts.py LAB     Run as root inside a lab. Prints "ready", then serves until the lab ends.

Names, answered on 127.0.0.1:53 and noted in LAB/queries:
    *.private.test    127.0.0.1
    *.v6.test         2001:db8::10, in the network namespace "far"
    *.both.test       203.0.113.10 and 2001:db8::10
    *.mixed.test      127.0.0.1 and 2001:db8::10
    *.missing.test    no such name
    any other *.test  203.0.113.10, in "far"; both of far's addresses count as public

Each address serves HTTP on ports 80 and 8080 and HTTPS on 443 and 8443. LAB/ca.pem vouches for allowed.test,
denied.test, api.test, other.test and *.private.test. Connections are noted in LAB/connections as "ADDRESS PORT",
and requests in LAB/hits as "HOST METHOD PATH".
    /hello            "hello" and a newline
    /echo             the request as JSON: method, path, headers, body
    /redirect/URL     302 to URL
    /bytes/N          N bytes
    /drip             a line every 50 ms, for a minute
    anything else     the file in LAB/www
"""
import ctypes
import http.server
import json
import pathlib
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
import time

LAB = pathlib.Path(sys.argv[1])
FAR, FAR6 = "203.0.113.10", "2001:db8::10"
CERTIFIED = ["allowed.test", "denied.test", "api.test", "other.test", "*.private.test"]


def note(name, line):
    with open(LAB / name, "a") as log:
        print(line, file=log)


class Site(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, *arguments):
        super().__init__(*arguments, directory=LAB / "www")

    def begin(self, status, length, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": length, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def reply(self, text):
        self.begin(200, len(text.encode()))
        self.wfile.write(text.encode())

    def do_GET(self):
        note("hits", f"{self.headers['Host']} {self.command} {self.path}")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        _, route, rest = (self.path + "/").replace("?", "/?", 1).split("/", 2)
        if route == "hello":
            self.reply("hello\n")
        elif route == "echo":
            self.reply(json.dumps({"method": self.command, "path": self.path, "headers": dict(self.headers),
                                   "body": body.decode(errors="replace")}))
        elif route == "redirect":
            self.begin(302, 0, Location=self.path.removeprefix("/redirect/"))
        elif route == "bytes":
            left = int(rest.rstrip("/"))
            self.begin(200, left)
            while left > 0:
                left -= self.wfile.write(b"x" * min(left, 1 << 20))
        elif route == "drip":
            self.begin(200, 1200 * 5)
            for _ in range(1200):
                self.wfile.write(b"drip\n")
                time.sleep(0.05)
        else:
            super().do_GET()

    do_POST = do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass


class WebServer(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 2048

    def __init__(self, address, port, tls):
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self.tls = tls
        super().__init__((address, port), Site)

    def finish_request(self, request, client):
        note("connections", "%s %d" % self.server_address[:2])
        super().finish_request(self.tls.wrap_socket(request, server_side=True) if self.tls else request, client)

    def handle_error(self, *_):
        """Clients that hang up are what many tests are about."""


def addresses_of(name):
    """Maps record types to addresses; None if there is no such name."""
    if name.endswith(".missing.test") or not name.endswith(".test"):
        return None
    if name.endswith(".v6.test"):
        return {28: socket.inet_pton(socket.AF_INET6, FAR6)}
    second = {28: socket.inet_pton(socket.AF_INET6, FAR6)} if name.endswith((".both.test", ".mixed.test")) else {}
    return {1: socket.inet_aton("127.0.0.1" if name.endswith((".private.test", ".mixed.test")) else FAR), **second}


def answer_names(server):
    while True:
        query, client = server.recvfrom(1500)
        labels, rest = [], query[12:]
        while rest[0]:
            labels.append(rest[1:rest[0] + 1])
            rest = rest[rest[0] + 1:]
        name = b".".join(labels).decode(errors="replace").lower()
        note("queries", name)
        known = addresses_of(name)
        address = (known or {}).get(int.from_bytes(rest[1:3], "big"))
        reply = query[:2] + (b"\x81\x83" if known is None else b"\x81\x80") + b"\0\1\0"
        reply += bytes([address is not None]) + bytes(4) + query[12:len(query) - len(rest) + 5]
        if address:
            reply += b"\xc0\x0c" + rest[1:5] + bytes(5) + bytes([len(address)]) + address
        server.sendto(reply, client)


def serve_web(addresses, tls):
    for address in addresses:
        for port in (80, 8080, 443, 8443):
            server = WebServer(address, port, tls if port % 1000 == 443 else None)
            threading.Thread(target=server.serve_forever, args=(60,), daemon=True).start()


def main():
    names = ",".join(f"DNS:{name}" for name in CERTIFIED)
    subprocess.run(["sh", "-ec", f"""
        ip netns add far
        ip link add near type veth peer name far netns far
        printf '%s\\n' 'address add 203.0.113.1/24 dev near' 'address add 2001:db8::1/64 dev near nodad' \
            'link set near up' | ip -batch -
        printf '%s\\n' 'address add {FAR}/24 dev far' 'address add {FAR6}/64 dev far nodad' \
            'link set far up' 'link set lo up' | ip -netns far -batch -
        openssl req -x509 -subj /CN=lab -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -noenc \
            -addext 'subjectAltName={names}' -keyout ca.key -out ca.pem 2>/dev/null
        """], cwd=LAB, check=True)
    for name in ("hits", "queries", "connections"):
        (LAB / name).touch()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(LAB / "ca.pem", LAB / "ca.key")
    resolver = socket.socket(type=socket.SOCK_DGRAM)
    resolver.bind(("127.0.0.1", 53))
    serve_web(["127.0.0.1"], tls)
    with open("/run/netns/far") as far:
        assert ctypes.CDLL(None).setns(far.fileno(), 0) == 0
    serve_web([FAR, FAR6], tls)
    print("ready", flush=True)
    answer_names(resolver)


main()
