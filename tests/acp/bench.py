"""usage: bench.py     What `postern acp -- AGENT` adds to a message. With `agent`, it is the agent itself."""
import json
import statistics
import subprocess
import sys
import time

ROUNDS = 2000


def line(**message):
    return json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"


def be_agent():
    for request in map(json.loads, sys.stdin.buffer):
        sys.stdout.buffer.write(line(id=request["id"], result=request["params"]))
        sys.stdout.flush()


def round_trip(agent, request):
    start = time.perf_counter()
    agent.stdin.write(request)
    agent.stdin.flush()
    reply = agent.stdout.readline()
    taken = time.perf_counter() - start
    assert b'"result"' in reply, reply
    return taken


def relay():
    direct = [sys.executable, __file__, "agent"]
    agents = [subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
              for words in (direct, ["postern", "acp", "--read", __file__, "--", *direct])]
    print("\nWhat the ACP relay adds to one message (half of what it adds to a round trip)")
    for size in (100, 4096, 65536):
        request = line(id=1, method="session/prompt", params={"sessionId": "one", "text": "word " * (size // 5)})
        times = [[round_trip(agent, request) for agent in agents] for _ in range(ROUNDS)][10:]
        added = sorted((relayed - alone) / 2 for alone, relayed in times)
        print(f"  {size:6} bytes {statistics.median(added) * 1000:10.3f} ms, median of {len(added)};"
              f" {added[len(added) * 99 // 100] * 1000:.3f} ms at the 99th percentile", flush=True)
    for agent in agents:
        agent.stdin.close()
        agent.wait()


if __name__ == "__main__":
    be_agent() if sys.argv[1:] == ["agent"] else relay()
