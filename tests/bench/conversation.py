"""How quickly the agent's conversation starts and echoes, and what its search costs."""
import os
import pty
import select
import statistics
import subprocess
import sys
import time

from rig import HOME, SOURCE, Mcp, family, name_of, status_field
from timing import compare

FLOOD = """import sys, time
start = time.monotonic()
for megabyte in range(10 ** 6):
    sys.stdout.buffer.write((b'%99d\\n' % megabyte) * 10000)
    time.sleep(max(0, start + megabyte / 100 - time.monotonic()))
"""


class Conversation:
    def __init__(self, url):
        self.pid, self.terminal = pty.fork()
        if self.pid == 0:
            os.execvp("postern", ["postern", "agent", "--model", "m", "--base-url", url])

    def seconds_until(self, text, keys=b""):
        start, seen = time.perf_counter(), b""
        os.write(self.terminal, keys)
        while text not in seen:
            assert select.select([self.terminal], [], [], 30)[0], seen[-500:]
            seen += os.read(self.terminal, 65536)
        return time.perf_counter() - start

    def memory_mib(self):
        return sum(status_field(pid, "RssAnon") for pid in family(self.pid) if "postern" in name_of(pid)) / 1024

    def close(self):
        self.seconds_until(b"postern resume", b"\x15\x04")
        os.waitpid(self.pid, 0)
        os.close(self.terminal)


def report(name, seconds):
    seconds = sorted(seconds)
    print(f"  {name:28} {statistics.median(seconds) * 1000:10.1f} ms, 95% within "
          f"{seconds[len(seconds) * 95 // 100] * 1000:.1f} ms", flush=True)


def conversation():
    (HOME / "script").write_text("[{'calls': [shell('python3 flood.py')]}]")
    server = subprocess.Popen([sys.executable, SOURCE / "tests/support/model_server.py", HOME / "script",
                               HOME / "model-log"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    url, starts, echoes = server.stdout.readline().strip(), [], []
    for name, text in {"AGENTS.md": "Be brief.\n", "flood.py": FLOOD}.items():
        with open(name, "w") as file:
            file.write(text)
    print("\nThe conversation")
    for _ in range(21):
        start, talk = time.perf_counter(), Conversation(url)
        talk.seconds_until(b"/help")
        starts.append(time.perf_counter() - start)
        talk.close()
        time.sleep(0.05)
    report("ready for the first message", starts[1:])
    talk = Conversation(url)
    talk.seconds_until(b"(running, 1 s)", b"go\r")
    early = talk.memory_mib()
    for count in range(100):
        time.sleep(0.037)
        echoes.append(talk.seconds_until(b"%cz" % (97 + count % 25), b"\x15%cz" % (97 + count % 25)))
    report("a key, under 100 MB/s", echoes)
    print(f"  {'memory, 1 s in and at the end':28} {early:9.1f} and {talk.memory_mib():.1f} MiB")
    talk.seconds_until(b"/help", b"\x1b")
    talk.close()
    server.communicate()


def search():
    line = "static int value = some_function(argument, other_argument); /* and a remark */\n"
    for folder in range(200):
        os.makedirs(f"searched/{folder}")
        for file in range(100):
            with open(f"searched/{folder}/{file}.c", "w") as source:
                source.write(line * 100 + "needle\n" * (file == 0))
    mcp = Mcp()

    def call():
        mcp.call("search", pattern=r"need\w+", path="searched")
        assert mcp.result()[1].count("\n") == 200

    def outside():
        """The command line that the tool runs, with its output read as the tool's is."""
        found = subprocess.run(["rg", "--no-config", "--line-number", "--with-filename", "--hidden", "--glob=!.git",
                                "--max-columns=400", "--max-columns-preview", r"--regexp=need\w+", "searched"],
                               stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True)
        assert found.stdout.count(b"\n") == 200

    compare("a search of 20,000 files", 40, {"rg": outside, "search": call}, pause=0.03)
    mcp.close()
