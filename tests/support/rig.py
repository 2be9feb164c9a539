"""What the benchmark and the soak run share. They run under tests/support/in-lab, as its scratch user."""
import contextlib
import json
import os
import pathlib
import shutil
import subprocess

LAB, BUILD, SOURCE, HOME = (pathlib.Path(os.environ[name]) for name in ("LAB", "BUILD", "SOURCE", "HOME"))
PORT = 8080
ALLOW = ["--allow-private", f"allowed.test:{PORT}"]
RUN = ["postern", "run", "--ask", "never", *ALLOW, "--"]
LAB_UID = HOME.stat().st_uid

# The saved id is lost at exec, so no program that is started from here has it.
os.setgroups([])
os.setgid(LAB_UID)
os.setresuid(LAB_UID, LAB_UID, 0)


@contextlib.contextmanager
def as_root():
    """Postern's processes hide their descriptors and memory from their own user."""
    os.seteuid(0)
    try:
        yield
    finally:
        os.seteuid(LAB_UID)


def start_server():
    """Serves N bytes for /N, and leaves the client as ./load."""
    shutil.copy(BUILD / "tests/probes/load", "load")
    server = subprocess.Popen(["./load", "serve", str(PORT)], stdout=subprocess.PIPE)
    assert server.stdout.readline() == b"ready\n"
    return server


def family(pid):
    """A process and everything below it."""
    found = [pid]
    for children in pathlib.Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            found += family(int(child))
    return found


def name_of(pid):
    return pathlib.Path(f"/proc/{pid}/comm").read_text().strip()


@as_root()
def descriptor_count(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


@as_root()
def status_field(pid, field, file="status"):
    for line in pathlib.Path(f"/proc/{pid}/{file}").read_text().splitlines():
        if line.startswith(field + ":"):
            return int(line.split()[1])
    return 0


class Mcp:
    def __init__(self, *flags, **options):
        self.server = subprocess.Popen(["postern", "mcp", *ALLOW, *flags], stdin=subprocess.PIPE,
                                       stdout=subprocess.PIPE, text=True, **options)

    def send(self, command, **more):
        self.call("shell", command=command, **more)

    def call(self, tool, **arguments):
        call = {"name": tool, "arguments": arguments}
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}),
              file=self.server.stdin, flush=True)

    def result(self):
        result = json.loads(self.server.stdout.readline())["result"]
        return not result["isError"], result["content"][0]["text"]

    def shell(self, command, **more):
        self.send(command, **more)
        succeeded, text = self.result()
        assert succeeded, text
        return text

    def close(self):
        self.server.stdin.close()
        assert self.server.wait(30) == 0
