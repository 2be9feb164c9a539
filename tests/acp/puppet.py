#!/usr/bin/python3
"""An ACP agent that does as its prompt says, and notes each line that it gets in the file `heard`.

A prompt is a JSON list of steps. [METHOD, PARAMS] is a request, and a null third item makes it a notification;
"$terminal" stands for the newest terminal. {"sh": SCRIPT} runs here, {"raw": LINE} is printed as it is, and
{"exit": STATUS} ends the agent. The answer is the list of the replies and outputs, as JSON.
"""
import itertools
import json
import os
import subprocess
import sys

HANDSHAKE = json.loads(os.environ.get("HANDSHAKE", '{"protocolVersion": 1}'))
ids = itertools.count(1)
heard = open("heard", "a", buffering=1)
terminal = ""


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}).replace("$terminal", terminal), flush=True)


def receive():
    line = sys.stdin.readline()
    heard.write(line)
    return json.loads(line) if line else sys.exit(0)


def take_step(step, session):
    global terminal
    if isinstance(step, dict):
        if "exit" in step:
            sys.exit(step["exit"])
        return subprocess.getoutput(step["sh"]) if "sh" in step else print(step["raw"], flush=True)
    params = {"sessionId": session, **step[1]}
    if len(step) == 3:
        return send(method=step[0], params=params)
    number = next(ids)
    send(id=number, method=step[0], params=params)
    while "method" in (reply := receive()) or reply["id"] != number:
        pass
    terminal = reply.get("result", {}).get("terminalId", terminal)
    return reply.get("result", reply.get("error"))


def answer(method, params):
    if method == "initialize":
        return HANDSHAKE
    if method != "session/prompt":
        return {"sessionId": "one"}
    session = params["sessionId"]
    text = json.dumps([take_step(step, session) for step in json.loads(params["prompt"][0]["text"])])
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
    send(method="session/update", params={"sessionId": session, "update": update})
    return {"stopReason": "end_turn"}


while True:
    request = receive()
    if "method" in request and "id" in request:
        send(id=request["id"], result=answer(request["method"], request["params"]))
