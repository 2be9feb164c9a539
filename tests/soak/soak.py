"""A bounded soak run: many connections, calls, writes, turns and pushes, and Postern's processes killed in turn."""
import json
import os
import signal
import subprocess
import sys
import time

from rig import BUILD, HOME, LAB, PORT, RUN, SOURCE, Mcp, descriptor_count, family, name_of, start_server, status_field

LOAD = ["allowed.test", str(PORT)]


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def records(event):
    log = max(HOME.glob(".local/state/postern/sessions/*/audit.jsonl"))
    with log.open() as lines:
        return [json.loads(line) for line in lines if f'"event":"{event}"' in line and line.endswith("\n")]


def own(supervisor, name="postern"):
    return [pid for pid in family(supervisor) if name_of(pid).startswith(name)]


def usage(supervisor):
    """Descriptors and KiB of anonymous memory, of Postern's processes at rest. The agent's memory holds its history."""
    time.sleep(1)
    processes = own(supervisor)
    memory = sum(status_field(pid, "RssAnon") for pid in processes if name_of(pid) != "postern-agent")
    return sum(map(descriptor_count, processes)), memory


def check_flat(what, samples):
    print(f"{what}: descriptors {[sample[0] for sample in samples]}, KiB {[sample[1] for sample in samples]}",
          flush=True)
    assert samples[-1][0] <= samples[0][0], "descriptors grow"
    assert samples[-1][1] <= samples[0][1] * 1.1 + 512, "memory grows"


def check_log():
    assert sorted(ask["ask"] for ask in records("ask.open")) == sorted(ask["ask"] for ask in records("ask.close"))
    subprocess.run(["postern", "audit", "verify", "--last"], check=True, stdout=subprocess.DEVNULL)


def at_once():
    run = subprocess.Popen([*RUN, "./load", "hold", *LOAD, "5000"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert run.stdout.readline() == b"held\n"
    until(lambda: len(records("net.decision")) == 5000)
    descriptors, memory = usage(run.pid)
    assert not records("net.close")
    run.stdin.close()
    assert run.wait(120) == 0 and len(records("net.close")) == 5000
    print(f"5,000 connections at once: {descriptors} descriptors, {memory} KiB; each was answered", flush=True)


def peaks():
    mcp, samples = Mcp(), []
    mcp.shell("true")  # From its second call on, an environment keeps a spare init.
    mcp.shell(f"./load churn {' '.join(LOAD)} 1")
    at_rest = usage(mcp.server.pid)
    for _ in range(3):
        mcp.shell(f"./load hold {' '.join(LOAD)} 5000")
        samples.append(usage(mcp.server.pid))
    mcp.close()
    check_flat("after each of three such peaks", samples)
    assert samples[-1][0] <= at_rest[0], "descriptors don't fall back"


def in_a_row():
    mcp, samples = Mcp(), []
    mcp.shell("true")  # From its second call on, an environment keeps a spare init.
    for _ in range(5):
        mcp.shell(f"./load churn {' '.join(LOAD)} 20000")
        samples.append(usage(mcp.server.pid))
    mcp.close()
    check_flat("100,000 connections", samples)
    assert len(records("net.decision")) == len(records("net.close")) == 100_000
    check_log()


def calls():
    mcp, samples = Mcp(), []
    for _ in range(5):
        for call in range(2000):
            mcp.shell(f"./load churn {' '.join(LOAD)} 1" if call % 20 == 0 else "true")
        samples.append(usage(mcp.server.pid))
    mcp.close()
    check_flat("10,000 calls", samples)
    assert len(records("call.end")) == 10_000


def tree():
    return subprocess.check_output([BUILD / "tests/probes/describe_tree", "."])


def check_undo(before):
    assert tree() != before
    subprocess.run(["postern", "undo"], check=True, capture_output=True)
    assert tree() == before


def writes():
    """One call, and so one broker, writes all the time. Its journal grows, but on the disk."""
    before, samples = tree(), []
    script = ("while read -r _; do for i in $(seq 2000); do echo $i >new; echo $i >>log; : >.envrc; done;"
              "mkdir d; (cd d; seq 2000 | xargs touch); mv d e; rm -r e new; echo done; done")
    run = subprocess.Popen([*RUN, "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                           stderr=subprocess.DEVNULL, bufsize=0)
    for _ in range(5):
        run.stdin.write(b"\n")
        assert run.stdout.readline() == b"done\n"
        samples.append(usage(run.pid))
    run.stdin.close()
    assert run.wait(120) == 0
    check_flat("50,000 writes in one call", samples[1:])  # The heap settles in the first two rounds.
    check_undo(before)
    check_log()


def writing_calls():
    before, mcp, samples = tree(), Mcp(), []
    for turn in range(5):
        for call in range(200):
            mcp.shell(f"echo {turn} >file-{call}")
        samples.append(usage(mcp.server.pid))
    mcp.close()
    check_flat("1,000 calls that write", samples)
    assert len(records("file.changes")) == 1000
    check_undo(before)


def start_model(command):
    """A model that runs the command once for each task, and then says so."""
    call = {"name": "shell", "arguments": {"command": command}}
    (LAB / "script").write_text(json.dumps([{"last": "Go", "calls": [call]}, {"text": "Carried on."}]))
    model = subprocess.Popen([sys.executable, SOURCE / "tests/support/model_server.py", LAB / "script",
                              LAB / "model-log"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    return model, ["--provider", "chat", "--model", "scripted", "--base-url", model.stdout.readline().strip()]


class Client:
    def __init__(self, *words):
        self.server = subprocess.Popen(["postern", *words], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def wait_for(self, part):
        return json.loads(next(line for line in self.server.stdout if part in line))

    def request(self, method, **params):
        print(json.dumps({"jsonrpc": "2.0", "id": "soak", "method": method, "params": params}),
              file=self.server.stdin, flush=True)
        return self.wait_for('"id":"soak"')["result"]

    def soak(self, what, count, action):
        samples = []
        for _ in range(5):
            for _ in range(count // 5):
                action()
            samples.append(usage(self.server.pid))
        self.server.communicate(timeout=30)
        assert self.server.returncode == 0
        check_flat(f"{count} {what}", samples)
        check_log()


def serve():
    def turn():
        assert client.request("turn/submit", mode="start_if_idle", text="Go")["status"] == "started"
        assert client.wait_for('"turn.end"')["params"]["status"] == "completed"

    model, flags = start_model("true")
    client = Client("serve", *flags)
    client.soak("turns of serve", 200, turn)
    assert len(records("call.end")) >= 200


def acp():
    def turn():
        ended = client.request("session/prompt", sessionId=session, prompt=[{"type": "text", "text": "Go"}])
        assert ended["stopReason"] == "end_turn"

    model, flags = start_model("true")
    client = Client("acp", *flags)
    client.request("initialize", protocolVersion=1, clientCapabilities={})
    session = client.request("session/new", cwd=os.getcwd(), mcpServers=[])["sessionId"]
    client.soak("turns of acp", 200, turn)
    assert len(records("call.end")) >= 200


def relay():
    def echo():
        assert client.request("session/prompt", sessionId="one", text="word " * 999)["text"] == "word " * 999

    agent = SOURCE / "tests/acp/bench.py"
    client = Client("acp", "--read", agent, "--", sys.executable, agent, "agent")
    client.soak("messages through acp's relay", 20000, echo)


def execs():
    shell = subprocess.Popen(["postern", "shell"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    shell.stdin.write(b"echo up\n")
    assert shell.stdout.readline() == b"up\n"
    samples = []
    for _ in range(5):
        for _ in range(200):
            assert subprocess.check_output(["postern", "exec", "--", "cat"], input=b"in") == b"in"
        samples.append(usage(shell.pid))
    shell.stdin.close()
    assert shell.wait(30) == 0
    check_flat("1,000 execs in a shell", samples)
    check_log()


def git():
    subprocess.run([SOURCE / "tests/soak/git-setup"], check=True)
    sshd = subprocess.Popen(["/usr/sbin/sshd", "-Df", LAB / "sshd_config", "-E", LAB / "sshd.log"])
    until(lambda: subprocess.run(["git", "ls-remote", "origin"], capture_output=True).returncode == 0)
    mcp, samples = Mcp("--policy", LAB / "git.json"), []
    mcp.shell("true")
    for _ in range(5):
        mcp.shell("set -e; for i in $(seq 20); do git commit -qS --allow-empty -m $i; git push -q origin HEAD:agent/a;"
                  "git fetch -q; git push -q origin HEAD:main && exit 1; done 2>&1; true")
        samples.append(usage(mcp.server.pid))
    mcp.close()
    sshd.terminate()
    check_flat("100 each of signatures, pushes, fetches and refused pushes", samples)
    pushed = subprocess.check_output(["git", "-C", LAB / "remote.git", "rev-list", "--all", "--header"])
    assert pushed.count(b"BEGIN SSH SIGNATURE") == 100
    check_log()


def kill_during_an_ask(victim):
    mcp = Mcp("--ask", "queue", "--ask-timeout", "30", stderr=subprocess.DEVNULL)
    mcp.shell("true")
    for turn in range(1, 11):
        mcp.send("curl -fsS http://unlisted.test/")
        until(lambda: len(records("ask.open")) == turn)
        os.kill(own(mcp.server.pid, victim)[0], signal.SIGKILL)
        succeeded, text = mcp.result()
        assert not succeeded and len(records("ask.close")) == turn, text
        mcp.shell(f"./load churn {' '.join(LOAD)} 1")
    mcp.close()
    check_log()
    print(f"{victim} killed 10 times: each call failed, its ask closed, and the next one worked", flush=True)


def kill_the_agent():
    model, flags = start_model("curl -fsS http://unlisted.test/")
    for _ in range(10):
        subprocess.run([*RUN, "true"], check=True)
        agent = subprocess.Popen(["postern", "agent", *flags, "--ask", "queue", "Go"], stderr=subprocess.PIPE)
        until(lambda: records("ask.open"))
        os.kill(own(agent.pid, "postern-agent")[0], signal.SIGKILL)
        assert b"agent" in agent.communicate(timeout=30)[1] and agent.returncode == 1
        check_log()
        resumed = subprocess.run(["postern", "resume", *flags, "--last"], capture_output=True, timeout=30)
        assert resumed.stdout == b"Carried on.\n", resumed
    print("postern-agent killed 10 times: each run failed, its ask closed, and it resumed", flush=True)


def kill_the_broker():
    before, mcp = tree(), Mcp(stderr=subprocess.DEVNULL)
    for turn in range(10):
        mcp.send(f"while :; do echo $RANDOM >file-$((RANDOM % 99)); : >began-{turn}; done")
        until(lambda: os.path.exists(f"began-{turn}"))
        os.kill(broker_of(mcp.server.pid), signal.SIGKILL)
        assert not mcp.result()[0]
        mcp.shell("touch next")
    mcp.close()
    check_undo(before)
    check_log()
    print("the broker killed 10 times: each call failed, the next one wrote, and all was undone", flush=True)


def broker_of(supervisor):
    zygote = own(supervisor, "postern-sandbox")[0]
    return next(pid for pid in family(zygote) if name_of(pid).startswith("postern-workspa"))


def kill_the_front_end():
    for _ in range(10):
        mcp = Mcp("--ask", "queue", stderr=subprocess.DEVNULL)
        mcp.shell("true")
        mcp.send("curl -fsS http://unlisted.test/")
        until(lambda: records("ask.open"))
        os.kill(own(mcp.server.pid, "postern-fronten")[0], signal.SIGKILL)
        assert mcp.server.wait(30) != 0 and len(records("call.end")) == 2
        check_log()
    print("the front end killed 10 times: each session ended with its call, and its ask closed", flush=True)


def kills():
    kill_the_broker()
    kill_the_front_end()
    kill_during_an_ask("postern-proxy")
    kill_during_an_ask("postern-sandbox")
    kill_the_agent()


PARTS = {part.__name__: part for part in
         (at_once, peaks, in_a_row, calls, writes, writing_calls, serve, acp, relay, execs, kills, git)}

server = start_server()
for chosen in sys.argv[1:] or PARTS:
    PARTS[chosen]()
