"""Raw clients for the tests' Python snippets, which run inside a sandbox and begin `from client import *`."""
import os
import resource
import socket
import struct
import urllib.parse

TUNNELS = ("capture", "connect", "socks")


def proxy():
    url = urllib.parse.urlsplit(os.environ["http_proxy"])
    return socket.create_connection((url.hostname, url.port), 60)


def read_until(peer, end):
    data = b""
    while not data.endswith(end) and (byte := peer.recv(1)):
        data += byte
    return data


def read_all(peer):
    return peer.makefile("rb").read()


def tunnel(route, host, port):
    """A socket that leads to the host. `host` is sent as it is spelt."""
    if route == "capture":
        return socket.create_connection((host.strip("[]"), port), 60)
    peer = proxy()
    if route == "connect":
        peer.sendall(f"CONNECT {host}:{port} HTTP/1.1\r\n\r\n".encode())
        answer = read_until(peer, b"\r\n\r\n")
        if not answer.startswith(b"HTTP/1.1 200"):
            raise ConnectionRefusedError((answer + read_all(peer)).decode())
    else:
        name = host.encode()
        peer.sendall(b"\5\1\0" + b"\5\1\0\3" + bytes([len(name)]) + name + struct.pack(">H", port))
        answer = b"".join(peer.recv(1) for _ in range(12))
        if answer[3] != 0:
            raise ConnectionRefusedError(answer[3])
    return peer


def response(peer):
    """The status and the body of one response that has a length."""
    head = read_until(peer, b"\r\n\r\n").decode().lower()
    length = int(head.partition("content-length:")[2].split()[0])
    return int(head.split()[1]), b"".join(peer.recv(1) for _ in range(length)).decode()


def ask(peer, request):
    peer.sendall(request if isinstance(request, bytes) else request.encode())
    return response(peer)


def is_cut(peer):
    """Waits for the end of a connection on which nothing is due."""
    peer.settimeout(15)
    try:
        return not peer.recv(1)
    except OSError as error:
        return isinstance(error, ConnectionResetError)


def allow_many_sockets():
    resource.setrlimit(resource.RLIMIT_NOFILE, 2 * resource.getrlimit(resource.RLIMIT_NOFILE)[1:])
