"""Measures Postern beside its peers, interleaved, as medians. docs/benchmarks.md gives the method."""
import os
import subprocess
import sys
import tempfile
import time

import conversation
import credentials
import daily
import logs
import peers
import settings
import writes
from batch import batch
from rig import BUILD, HOME, LAB, PORT, RUN, SOURCE, Mcp, family, name_of, start_server, status_field
from timing import command, compare

URL = f"http://allowed.test:{PORT}"
CURL = ["curl", "--silent", "--fail", "--fail-early", "--output", "/dev/null"]


def start():
    """The pause lets the kernel finish taking the last contender's namespaces down."""
    mcp = Mcp()
    compare("true", 200, {"bubblewrap": command(*peers.BUBBLEWRAP, "true"), "postern run": command(*RUN, "true"),
                          "a call in postern mcp": lambda: mcp.shell("true")}, pause=0.03,
            slow={name: command(*words, "true") for name, words in peers.agent_sandboxes().items()})
    mcp.close()


def compare_routes(title, url):
    others = {"tinyproxy": peers.TINYPROXY, **peers.agent_sandboxes()}
    compare(title, 40, {"direct": command(*CURL, url), "postern, by proxy": command(*RUN, *CURL, url),
                        "postern, by capture": command(*RUN, *CURL, "--noproxy", "*", url)},
            slow={name: command(*words, *CURL, url) for name, words in others.items()})


def download():
    compare_routes("1 GiB download", f"{URL}/{1 << 30}")


def connections():
    compare_routes("2,000 connections in a row", f"{URL}/1?[1-2000]")


def memory():
    print("\nPSS for each of 50 idle runs, without the command's own")
    for name, words in {"postern": RUN, **peers.agent_sandboxes()}.items():
        runs = []
        for _ in range(50):
            runs.append(subprocess.Popen([*words, "sh", "-c", "echo up; exec cat"], stdin=subprocess.PIPE,
                                         stdout=subprocess.PIPE))
            assert runs[-1].stdout.readline() == b"up\n"
        time.sleep(2)
        processes = [pid for run in runs for pid in family(run.pid) if name_of(pid) != "cat"]
        total = sum(status_field(pid, "Pss", "smaps_rollup") for pid in processes)
        print(f"  {name:28} {total / 50 / 1024:10.2f} MiB in {len(processes) // 50} processes", flush=True)
        for run in runs:
            run.stdin.close()
            run.wait()


def scale():
    for name in ("empty", "large"):
        subprocess.run(["git", "init", "-q", HOME / name], check=True)
    for folder in range(2000):
        path = HOME / f"large/part{folder % 20}/module{folder % 200}/folder{folder}"
        path.mkdir(parents=True)
        for file in range(50):
            (path / f"file{file}.c").touch()
    for session in range(10000):
        path = LAB / f"past/postern/sessions/20250101-000000-{session:08x}"
        path.mkdir(parents=True)
        (path / "audit.jsonl").touch()
    os.sync()

    def run_in(workspace, **variables):
        return command("postern", "run", "-C", HOME / workspace, "--", "true", **variables)
    compare("Start-up", 200, {"empty": run_in("empty"), "100,000 files": run_in("large"),
                              "10,000 past sessions": run_in("empty", XDG_STATE_HOME=str(LAB / "past"))}, pause=0.03,
            slow={"empty, never seen": lambda: run_in("empty", XDG_STATE_HOME=tempfile.mkdtemp(dir=LAB))(),
                  "100,000 files, never seen": lambda: run_in("large", XDG_STATE_HOME=tempfile.mkdtemp(dir=LAB))()})


def rules():
    print(flush=True)
    subprocess.run([BUILD / "tests/bench/decide"], check=True)


def resume():
    print(flush=True)
    subprocess.run([sys.executable, SOURCE / "tests/bench/resume.py", BUILD], check=True)


def wrap():
    subprocess.run([sys.executable, SOURCE / "tests/wrap/bench.py"], check=True)


def relay():
    subprocess.run([sys.executable, SOURCE / "tests/acp/bench.py"], check=True)


MEASURES = {measure.__name__: measure
            for measure in (start, download, connections, memory, scale, writes.build, writes.install, writes.unpack,
                            writes.remove, writes.diff, writes.growth, writes.idle, daily.git_over_ssh, daily.terminal,
                            conversation.conversation, conversation.search, rules, resume, relay, wrap, logs.audit,
                            logs.report, batch, logs.programs, credentials.token, credentials.git_over_https,
                            settings.settings)}

if unknown := set(sys.argv[1:]) - set(MEASURES):
    sys.exit(f"no such measure: {', '.join(unknown)}; there are {', '.join(MEASURES)}")
subprocess.run(["git", "init", "-q", "-b", "main"], check=True)
servers = [start_server(), peers.start_tinyproxy()]
print(f"Linux {os.uname().release}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
for chosen in sys.argv[1:] or MEASURES:
    MEASURES[chosen]()
