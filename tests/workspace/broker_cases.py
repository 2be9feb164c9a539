"""usage: broker_cases.py CASE. Each case asserts what the kernel does, in the current folder."""
import ctypes
import errno
import os
import signal
import socket
import stat
import subprocess
import sys
import threading
from pathlib import Path

LIBC = ctypes.CDLL(None, use_errno=True)
AT_FDCWD, RENAME_EXCHANGE, SYS_OPENAT2, RESOLVE_NO_SYMLINKS, RESOLVE_BENEATH = -100, 2, 437, 4, 8


def error_of(call, *arguments):
    try:
        call(*arguments)
    except OSError as error:
        return error.errno
    return 0


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def missing_parent():
    maker = threading.Thread(target=lambda: [os.mkdir(f"d{i}") for i in range(300)])
    maker.start()
    for i in range(300):
        while error := error_of(os.mkdir, f"d{i}/a"):
            assert error == errno.ENOENT, error
    maker.join()
    assert error_of(open, "none/a", "w") == error_of(os.rename, "d0", "none/a") == errno.ENOENT


def write_then_run():
    program = Path("/bin/true").read_bytes()
    for i in range(100):
        fd = os.open(f"p{i}", os.O_WRONLY | os.O_CREAT, 0o755 if i % 2 else 0o644)
        os.write(fd, program)
        if i % 2 == 0:
            os.fchmod(fd, 0o755)
        os.close(fd)
        subprocess.run(f"./p{i}", check=True)


def signals():
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.siginterrupt(signal.SIGALRM, False)
    signal.setitimer(signal.ITIMER_REAL, 0.0003, 0.0003)
    for _ in range(500):
        os.mkdir("a")
        os.close(os.open("a/b", os.O_WRONLY | os.O_CREAT | os.O_EXCL))
        os.rename("a/b", "c")
        os.unlink("c")
        os.rmdir("a")
    signal.setitimer(signal.ITIMER_REAL, 0)


def umasks():
    for mask in 0o077, 0o002, 0o027:
        # Threads share one, and a child has its own.
        thread = threading.Thread(target=os.umask, args=[mask])
        thread.start()
        thread.join()
        subprocess.run(f"umask 0; touch c{mask}", shell=True, check=True)
        Path(f"f{mask}").touch()
        os.mkdir(f"d{mask}")
        os.mkfifo(f"p{mask}")
        assert [mode(f"{kind}{mask}") for kind in "cfdp"] == [0o666, 0o666 & ~mask, 0o777 & ~mask, 0o666 & ~mask]


def processors():
    every = os.sched_getaffinity(0)
    for allowed in every, {min(every)}, {max(every)}, every:
        os.sched_setaffinity(0, allowed)
        for i in range(100):
            Path(f"f{i}").write_text("a")
            assert os.sched_getaffinity(0) == allowed


def times_by_descriptor():
    """Each process has another file under the same number."""
    fd = os.open("first", os.O_WRONLY | os.O_CREAT)
    for seconds in range(2, 6):
        os.utime(fd, (1, 1))
        if os.fork() == 0:
            os.dup2(os.open(f"f{seconds}", os.O_WRONLY | os.O_CREAT), fd)
            os.utime(fd, (seconds, seconds))
            os._exit(0)
        os.wait()
        assert (os.stat("first").st_mtime, os.stat(f"f{seconds}").st_mtime) == (1, seconds)


def unnamed_file():
    fd = os.open(".", os.O_TMPFILE | os.O_WRONLY, 0o600)
    os.write(fd, b"a")
    os.link(f"/proc/self/fd/{fd}", "named", dst_dir_fd=os.open(".", os.O_PATH))
    os.write(fd, b"b")
    assert Path("named").read_text() == "ab" and mode("named") == 0o600


def fifo():
    os.mkfifo("fifo")
    assert error_of(os.open, "fifo", os.O_WRONLY | os.O_NONBLOCK) == errno.ENXIO
    writer = subprocess.Popen("echo; echo a >fifo", shell=True, stdout=subprocess.PIPE)
    writer.stdout.readline()
    for i in range(100):  # The writer waits, and holds up nobody.
        Path(f"f{i}").touch()
    assert writer.poll() is None and Path("fifo").read_text() == "a\n" and writer.wait() == 0


def unix_socket():
    for path in "relative", os.path.abspath("absolute"):
        server = socket.create_server(path, family=socket.AF_UNIX)
        socket.socket(socket.AF_UNIX).connect(path)
        assert server.getsockname() == path
        assert error_of(socket.socket(socket.AF_UNIX).bind, path) == errno.EADDRINUSE


def exchange():
    Path("file").write_text("a")
    os.makedirs("folder/inner")
    assert LIBC.renameat2(AT_FDCWD, b"file", AT_FDCWD, b"folder", RENAME_EXCHANGE) == 0
    assert Path("folder").read_text() == "a" and os.listdir("file") == ["inner"]


def openat2():
    def create(path, resolve):
        how = (ctypes.c_uint64 * 3)(os.O_WRONLY | os.O_CREAT, 0o600, resolve)
        return ctypes.get_errno() if LIBC.syscall(SYS_OPENAT2, folder, path, how, ctypes.c_size_t(24)) < 0 else 0

    os.mkdir("folder")
    os.symlink("a", "folder/link")
    folder = os.open("folder", os.O_PATH)
    assert create(b"link", RESOLVE_NO_SYMLINKS) == errno.ELOOP
    assert create(b"../a", RESOLVE_BENEATH) == errno.EXDEV
    assert create(b"link", RESOLVE_BENEATH) == 0 and mode("folder/a") == 0o600


def setgid_folder():
    os.mkdir("shared")
    os.chmod("shared", 0o2775)
    os.mkdir("shared/inner")
    assert mode("shared/inner") & stat.S_ISGID


globals()[sys.argv[1]]()
