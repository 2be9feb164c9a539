#!/usr/bin/python3
"""usage: servers.py LAB     Run in the lab's namespace "far", beside hosts.py. Prints "ready", then serves.

    7001        speaks first, then echoes
    7002        reads to the end, then answers with the SHA-256 of what came, and notes that in LAB/received
    7003        sends 8 MiB and closes at once
    7004        sends a line, then resets
    7005        echoes, for thousands of clients at once
    7006        as 7002, but it reads little in its first four seconds
    7007        never reads
    8081, 8444  HTTP, and HTTPS:
        /digest     the SHA-256 of the request's body, however it is framed
        /events     two server-sent events, the second once /release has been asked for
        /unframed   a body that ends with the connection
        /broken     half of the body that it announces
        /socket     switches to the protocol asked for, then echoes
        /mirror     repeats the request's Origin and Authorization in the response's head
        /key        notes the request's X-Key and Authorization in LAB/keys
        /reflect    the last of those in a body, as the query says: framing, coding, form, padding
        /raw        the request's body, as the whole response; notes keys too
        /frames     a WebSocket that sends the request's Authorization, split in several ways
        /token      refreshes an OAuth login. Each refresh token is good once
        /git/...    git over HTTP from LAB/git, for the password "real-secret"; anyone may fetch "public"
"""
import base64
import gzip
import hashlib
import http.server
import json
import pathlib
import resource
import selectors
import socket
import socketserver
import ssl
import struct
import subprocess
import sys
import threading
import time
import urllib.parse
import zlib

LAB = pathlib.Path(sys.argv[1])
released = threading.Event()
login = {"generation": 1, "key": ""}


def note(name, line):
    with open(LAB / name, "a") as log:
        print(line, file=log)


def echo(peer):
    while data := peer.recv(1 << 16):
        peer.sendall(data)


def greet(peer, *_):
    peer.sendall(b"welcome\n")
    echo(peer)


def digest(peer, *_):
    answer = hashlib.file_digest(peer.makefile("rb"), "sha256").hexdigest()
    note("received", answer)
    peer.sendall(answer.encode())


def digest_slowly(peer, *_):
    start = b""
    for _ in range(40):
        time.sleep(0.1)
        start += peer.recv(8192)
    note("received", hashlib.sha256(start + peer.makefile("rb").read()).hexdigest())


def slam(peer, *_):
    peer.sendall(b"x" * (8 << 20))


def reset(peer, *_):
    peer.recv(1)
    peer.sendall(b"last words\n")
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    peer.close()


def echo_for_many(listener):
    waiting = selectors.DefaultSelector()
    waiting.register(listener, selectors.EVENT_READ)
    while True:
        for key, _ in waiting.select():
            if key.fileobj is listener:
                waiting.register(listener.accept()[0], selectors.EVENT_READ)
                continue
            try:
                if key.fileobj.send(key.fileobj.recv(100)):
                    continue
            except OSError:
                pass
            waiting.unregister(key.fileobj).fileobj.close()


class Site(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def reply(self, status, body, headers=""):
        head = f"HTTP/1.1 {status} So\r\n{headers}Content-Length: {len(body)}\r\n\r\n"
        self.wfile.write(head.encode() + body)

    def git(self, body):
        pair = base64.b64decode(self.headers.get("Authorization", "Basic ").split(" ")[1]).decode()
        note("logins", pair)
        if not pair.endswith(":real-secret") and ("/public" not in self.path or "receive-pack" in self.path):
            return self.reply(401, b"", 'WWW-Authenticate: Basic realm="git"\r\n')
        if "/info/lfs/" in self.path:
            return self.lfs(body)
        path, _, query = self.path.removeprefix("/git").partition("?")
        answer = subprocess.run(["git", "http-backend"], input=body, capture_output=True, env={
            "PATH": "/usr/bin", "GIT_PROJECT_ROOT": LAB / "git", "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "someone", "REQUEST_METHOD": self.command, "PATH_INFO": path,
            "QUERY_STRING": query, "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }, user=(LAB / "git").stat().st_uid).stdout
        head, _, rest = answer.partition(b"\r\n\r\n")
        self.reply(200, rest, head.decode() + "\r\n")

    def lfs(self, body):
        folder, _, name = self.path.rpartition("/")
        stored = LAB / f"lfs-{name}"
        if name == "batch":
            batch = json.loads(body)
            for each in batch["objects"]:
                each["actions"] = {batch["operation"]: {
                    "href": f"https://{self.headers['Host']}{folder}/{each['oid']}",
                    "header": {"Authorization": self.headers["Authorization"]}}}
            answer = json.dumps({"objects": batch["objects"]}).encode()
            self.reply(200, answer, "Content-Type: application/vnd.git-lfs+json\r\n")
        elif self.command == "PUT":
            stored.write_bytes(body)
            self.reply(200, b"")
        else:
            self.reply(*((200, stored.read_bytes()) if stored.exists() else (404, b"")))

    def keep_key(self):
        if key := self.headers["X-Key"] or self.headers["Authorization"]:
            note("keys", key)
            login["key"] = key

    def reflect(self, framing="length", coding="", form="plain", padding="0"):
        self.keep_key()
        forms = {"plain": str, "url": lambda key: urllib.parse.quote(key, safe=""),
                 "json": lambda key: json.dumps(key).replace("/", "\\/"), "none": lambda key: "",
                 "base64": lambda key: " ".join(base64.b64encode(b"x" * n + key.encode()).decode() for n in range(3))}
        noise = hashlib.shake_128().digest(int(padding))
        body = noise + f"<{forms[form](login['key'])}>\n".encode()
        body = {"gzip": lambda data: gzip.compress(data, mtime=0), "deflate": zlib.compress}.get(coding, bytes)(body)
        note("sent", hashlib.sha256(body).hexdigest())
        headers = f"Content-Encoding: {coding}\r\n" if coding else ""
        headers += f"X-Accepted: {self.headers['Accept-Encoding']}\r\n"
        if framing == "length":
            return self.reply(200, body, headers)
        headers += "Transfer-Encoding: chunked\r\n" if framing == "chunks" else ""
        self.wfile.write(f"HTTP/1.1 200 OK\r\n{headers}\r\n".encode())
        start = max(len(body) - 60, 1)
        for piece in [body[:start]] + [body[at:at + 3] for at in range(start, len(body), 3)] + [b""]:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece) if framing == "chunks" else piece)
            time.sleep(0.001)
        self.close_connection = framing == "close"

    def frames(self):
        key = self.headers["Authorization"].encode()
        self.wfile.write(b"HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
                         b"Sec-WebSocket-Accept: x\r\n\r\n")
        for first, payload in ((0x81, key), (0x01, key[:12]), (0x89, key), (0x80, key[12:]), (0x81, b""),
                               (0x81, str(self.headers["Sec-WebSocket-Extensions"]).encode())):
            self.wfile.write(bytes([first, len(payload)]) + payload)
        self.close_connection = True
        self.connection.recv(1)

    def token(self, body):
        fields = json.loads(body) if body.startswith(b"{") else dict(urllib.parse.parse_qsl(body.decode()))
        note("refreshes", fields.get("refresh_token"))
        if fields.get("refresh_token") == "another-account":
            return self.reply(200, b'{"access_token": "theirs", "refresh_token": "theirs"}')
        if fields.get("refresh_token") != f"real-refresh-{login['generation']}":
            return self.reply(400, body)
        number = login["generation"] = login["generation"] + 1
        while self.headers["X-Form"] == "held" and not (LAB / "go").exists():
            time.sleep(0.01)
        answer = {"access_token": f"real-access-{number}", "refresh_token": f"real-refresh-{number}",
                  "id_token": "eyJh.eyJc.real-signature", "expires_in": 3600}
        if "xml" in (self.headers["X-Form"] or self.headers["Accept"]):
            return self.reply(200, "".join(f"<{name}>{value}</{name}>" for name, value in answer.items()).encode())
        if self.headers["X-Form"] == "sloppy":
            text = json.dumps({**answer, "name": "\0", "user": {"accessToken": "real-inner"}})
            return self.reply(200, text.encode("utf-8-sig"), f"Set-Cookie: login={answer['access_token']}\r\n")
        self.reply(200, gzip.compress(json.dumps(answer).encode()), "Content-Encoding: gzip\r\n")

    def do_GET(self):
        note("hits", f"{self.headers['Host']} {self.command} {self.path}")
        body = self.body()
        if self.path == "/digest":
            self.reply(200, hashlib.sha256(body).hexdigest().encode())
        elif self.path == "/events":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n9\r\ndata: 1\n\n\r\n")
            released.wait()
            released.clear()
            self.wfile.write(b"9\r\ndata: 2\n\n\r\n0\r\n\r\n")
        elif self.path == "/release":
            released.set()
            self.reply(200, b"")
        elif self.path in ("/unframed", "/broken"):
            length = "Content-Length: 8\r\n" if self.path == "/broken" else ""
            self.wfile.write(f"HTTP/1.1 200 OK\r\n{length}\r\nall\n".encode())
            self.close_connection = True
        elif self.path == "/socket" and self.headers["Upgrade"]:
            protocol = self.headers["Upgrade"].encode()
            self.wfile.write(b"HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n" % protocol)
            greet(self.connection)
            self.close_connection = True
        elif self.path == "/mirror":
            self.reply(200, b"", "".join(f"X-{name}: {self.headers[name]}\r\n" for name in ("Origin", "Authorization")))
        elif self.path.startswith("/key"):
            self.keep_key()
            self.reply(200, b"")
        elif self.path.startswith("/reflect"):
            self.reflect(**dict(urllib.parse.parse_qsl(self.path.partition("?")[2])))
        elif self.path == "/raw":
            self.keep_key()
            self.wfile.write(body)
            self.close_connection = True
        elif self.path == "/frames":
            self.frames()
        elif self.path == "/token":
            self.token(body)
        elif self.path.startswith("/git/"):
            self.git(body)
        else:
            self.reply(404, b"")

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def handle_error(self, *_):
        """Clients that hang up are what many tests are about."""


def main():
    resource.setrlimit(resource.RLIMIT_NOFILE, 2 * resource.getrlimit(resource.RLIMIT_NOFILE)[1:])
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(LAB / "ca.pem", LAB / "ca.key")
    handlers = {7001: greet, 7002: digest, 7003: slam, 7004: reset, 7006: digest_slowly,
                7007: lambda *_: threading.Event().wait(), 8081: Site,
                8444: lambda peer, *rest: Site(tls.wrap_socket(peer, server_side=True), *rest)}
    for port, handler in handlers.items():
        threading.Thread(target=Server(("", port), handler).serve_forever, args=(60,), daemon=True).start()
    listener = socket.create_server(("", 7005), backlog=4096)
    print("ready", flush=True)
    echo_for_many(listener)


main()
