"""Both sides of sockets_test.c: `serve FOLDER...` on the host, and the other roles in a sandbox."""
import array
import ctypes
import errno
import os
import select
import signal
import socket
import struct
import sys
import threading
import time
from socket import AF_UNIX, SOCK_DGRAM, SOCK_SEQPACKET, SOCK_STREAM

KINDS = {"stream": SOCK_STREAM, "packets": SOCK_SEQPACKET, "datagrams": SOCK_DGRAM}
libc = ctypes.CDLL(None, use_errno=True)


def bound(path, kind, backlog=128):
    server = socket.socket(AF_UNIX, kind)
    server.bind(path)
    if kind != SOCK_DGRAM:
        server.listen(backlog)
    return server


def send_many(sender, path):
    data = ctypes.create_string_buffer(b"x", 1)
    name = ctypes.create_string_buffer(struct.pack("H", AF_UNIX) + path.encode())
    part = ctypes.create_string_buffer(struct.pack("PN", ctypes.addressof(data), 1))
    header = ctypes.create_string_buffer(
        struct.pack("PIPNPNi4xI4x", ctypes.addressof(name), len(name), ctypes.addressof(part), 1, 0, 0, 0, 0))
    if libc.sendmmsg(sender.fileno(), header, 1, 0) != 1:
        raise OSError(ctypes.get_errno(), "sendmmsg")
    assert struct.unpack_from("I", header, 56) == (1,)


WAYS = [
    *((name, kind, lambda client, path: (client.connect(path), client.send(b"x"))) for name, kind in KINDS.items()),
    ("datagrams", SOCK_DGRAM, lambda client, path: client.sendto(b"x", path)),
    ("datagrams", SOCK_DGRAM, lambda client, path: client.sendmsg([b"x"], [], 0, path)),
    ("datagrams", SOCK_DGRAM, send_many),
    ("datagrams", SOCK_DGRAM, lambda _, path: socket.socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b"x", path)),
]


def serve(*folders):
    """Prints how often it was reached, once its input ends."""
    servers = [bound(f"{folder}/{name}", kind) for folder in folders for name, kind in KINDS.items()]
    clients, reached = [], 0
    print("up", flush=True)
    while (ready := select.select(servers + [sys.stdin], [], [])[0]) != [sys.stdin]:
        for server in set(ready) - {sys.stdin}:
            clients.append(server.recv(9) if server.type == SOCK_DGRAM else server.accept())
            reached += 1
    print(reached)


def reach(*folders):
    """Prints how many of the ways work."""
    worked = 0
    for folder in folders:
        for name, kind, way in WAYS:
            try:
                way(socket.socket(AF_UNIX, kind), f"{folder}/{name}")
                worked += 1
            except OSError as error:
                assert error.errno in (errno.EACCES, errno.ECONNREFUSED), error
    print(worked)


def own(*folders):
    servers = [bound(f"{folder}/{name}", kind) for folder in folders for name, kind in KINDS.items()]
    reach(*folders)
    for server in servers:
        assert (server if server.type == SOCK_DGRAM else server.accept()[0]).recv(9) == b"x"
        os.unlink(server.getsockname())


def swapped(folder):
    """Another thread swaps a link, and a descriptor, while the calls are being judged."""
    server = bound("/tmp/own", SOCK_DGRAM)
    sockets = socket.socket(AF_UNIX, SOCK_DGRAM), socket.socket(socket.AF_INET, SOCK_DGRAM)
    changing = sockets[0].dup()
    done = threading.Event()

    def swap():
        while not done.is_set():
            for target, source in zip((f"{folder}/datagrams", server.getsockname()), sockets):
                os.symlink(target, "/dev/shm/new")
                os.rename("/dev/shm/new", "/dev/shm/link")
                os.dup2(source.fileno(), changing.fileno())

    threading.Thread(target=swap).start()
    for _ in range(500):
        for sender in changing, sockets[0]:
            try:
                sender.sendmsg([b"x"], [], socket.MSG_DONTWAIT, "/dev/shm/link")
            except OSError:
                pass
    done.set()


def passes_descriptors():
    for kind in KINDS.values():
        near, far = socket.socketpair(AF_UNIX, kind)
        reading, writing = os.pipe()
        near.sendmsg([b"a", b"b"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [writing]))])
        data, (passed,), _, _ = socket.recv_fds(far, 9, 1)
        os.write(passed, data)
        assert os.read(reading, 9) == b"ab"


def sends_more_than_fits():
    near, far = socket.socketpair()
    data, got = os.urandom(3 << 20), []
    reader = threading.Thread(target=lambda: got.append(far.makefile("rb").read()))
    reader.start()
    assert near.sendmsg([data[:999], data[999:]]) == len(data)
    near.close()
    reader.join()
    assert got == [data]


def waits_for_room():
    server = bound("\0abstract", SOCK_STREAM, 0)
    socket.socket(AF_UNIX).connect("\0abstract")
    signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
    signal.setitimer(signal.ITIMER_REAL, .2)
    try:
        socket.socket(AF_UNIX).connect("\0abstract")
        assert False
    except ZeroDivisionError:
        pass
    threading.Timer(.1, server.accept).start()
    socket.socket(AF_UNIX).connect("\0abstract")


def uses_the_loopback():
    server = socket.create_server(("127.0.0.1", 0))
    address = server.getsockname()
    socket.create_connection(address).sendmsg([b"tcp"])
    assert server.accept()[0].recv(9) == b"tcp"
    server.close()
    assert socket.socket().connect_ex(address) == errno.ECONNREFUSED
    receiver = socket.socket(socket.AF_INET, SOCK_DGRAM)
    receiver.bind(address)
    socket.socket(socket.AF_INET, SOCK_DGRAM).sendto(b"udp", address)
    assert receiver.recv(9) == b"udp"
    assert socket.if_nameindex() == [(1, "lo")]
    assert socket.socket(AF_UNIX).connect_ex("/tmp/absent") == errno.ENOENT


def ordinary():
    for _ in "alone", "beside another thread":
        passes_descriptors()
        uses_the_loopback()
        threading.Thread(target=time.sleep, args=[600], daemon=True).start()
    sends_more_than_fits()
    waits_for_room()
    print("fine")


globals()[sys.argv[1]](*sys.argv[2:])
