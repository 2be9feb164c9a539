"""Audit logs: reading a long one, a report over many, and what recording programs costs."""
import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

from rig import HOME, LAB, RUN, SOURCE
from timing import command, compare


def write_log(state, session, records):
    path = state / f"postern/sessions/{session}/audit.jsonl"
    path.parent.mkdir(parents=True)
    head = "0" * 64
    with path.open("w") as log:
        for seq, (event, fields) in enumerate(records):
            record = {"v": 1, "seq": seq, "time": "2026-01-01T00:00:00.000Z", "session": session, "event": event,
                      "prev": head, **fields}
            line = json.dumps(record, separators=(",", ":"))
            head = hashlib.sha256(line.encode()).hexdigest()
            print(line, file=log)
    return path


def decision(number):
    return "net.decision", {"environment": "main", "call": "call-1", "host": f"host{number % 1000}.example.com",
                            "port": 443, "via": "connect", "decision": "allow", "by": "rule",
                            "reason": "allowed by a rule", "rule": "*.example.com"}


def audit():
    log = write_log(LAB / "long", "20260101-000000-00000000", map(decision, range(1_000_000)))
    state = {"XDG_STATE_HOME": str(LAB / "long")}
    readers = {"show --host": ["show", "--host", "host7.example.com"], "verify": ["verify"]}
    compare("1,000,000 audit records", 3, {
        "jq": command("jq", "-c", 'select(.host == "host7.example.com")', log),
        "sha256sum": command("sha256sum", log),
        **{name: command("postern", "audit", *words, **state) for name, words in readers.items()}})
    for name, words in readers.items():
        timed = subprocess.run(["time", "-f", "%M", "postern", "audit", *words], env={**os.environ, **state},
                               stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
        print(f"  {name:28} {int(timed.stderr) / 1024:10.1f} MiB at most")


def day_of_work(number):
    yield "session.start", {"user": f"user{number % 50}", "machine": "desk", "mode": "agent", "workspace": "/src/app"}
    yield "turn.start", {"task": f"Make test {number} pass"}
    for call in range(5):
        yield "call.start", {"call": f"call-{call}", "tool": "shell", "command": f"make test-{call}"}
        yield decision(number + call)
        yield "file.changes", {"modified": [f"src/file{call}.c"]}
        yield "call.end", {"call": f"call-{call}", "status": 0, "duration_ms": 1200}
    yield "ask.open", {"ask": "a", "kind": "network", "host": "docs.example.com", "port": 443}
    yield "ask.close", {"ask": "a", "kind": "network", "outcome": "allowed", "by": "user", "user": "lab"}
    yield "session.end", {"status": 0}


def report():
    for number in range(10_000):
        write_log(LAB / "many", f"20260101-000000-{number:08x}", day_of_work(number))
    page = LAB / "report.html"
    compare("A report over 10,000 sessions", 1,
            {"write it": command("postern", "audit", "report", "-o", page, XDG_STATE_HOME=str(LAB / "many"))})
    print(f"  {'its size':28} {page.stat().st_size / 2 ** 20:10.1f} MiB", flush=True)
    subprocess.run(["node", SOURCE / "tests/audit/report_time.js", page], check=True)


def last_call():
    shown = subprocess.check_output(["postern", "audit", "show", "--last", "--json", "--event", "call"])
    return {key: value for line in shown.splitlines() for key, value in json.loads(line).items()}


def programs():
    """Recording can't be switched off, and a build's noise would hide it. An empty program is recorded like any other
    and then fails to start, so it times recording alone. A build is charged that in full for each of its programs."""
    jobs, copy = os.cpu_count(), HOME / "built"
    Path("empty").touch(0o755)
    tries = ["python3", "-c",
             "import ctypes; libc = ctypes.CDLL(None)\nfor _ in range(10000): libc.execl(b'./empty', b'', None)"]
    taken = compare("Recording 10,000 programs", 5, {"outside": command(*tries), "inside": command(*RUN, *tries)})
    assert 10000 in last_call()["programs"].values()
    shutil.copytree(SOURCE, copy, ignore=shutil.ignore_patterns("build", ".git"))
    command("postern", "run", "-C", copy, "--", "make", "-s", f"-j{jobs}", "CFLAGS=-O0", "build/archives/policy.a")()
    call = last_call()
    started = sum(call["programs"].values())
    share = started * (taken["inside"] - taken["outside"]) / 10 / call["duration_ms"]
    print(f"  {'share of a parallel build':28} {share * 100:10.1f} %  for {started} in {call['duration_ms']} ms")
