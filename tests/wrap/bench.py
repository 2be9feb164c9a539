"""What `postern wrap claude` adds to the time until the agent runs. A copy of `echo` stands in for the agent."""
import json
import os
import pathlib
import shutil
import statistics
import subprocess
import time

ROUNDS = 100
LAB = pathlib.Path(os.environ["LAB"])


def make_home(name, projects, skills):
    project = {"allowedTools": [], "mcpServers": {}, "hasTrustDialogAccepted": True,
               "exampleFiles": [f"src/file{i}.c" for i in range(5)], **{f"lastCount{i}": i for i in range(30)}}
    files = {".claude.json": {"theme": "dark", "projects": {f"/src/{i}": project for i in range(projects)}},
             ".claude/.credentials.json": {"claudeAiOauth": {"accessToken": "access", "refreshToken": "refresh"}},
             ".claude/settings.json": {"permissions": {"allow": [f"Bash(tool{i}:*)" for i in range(skills)]}},
             ".claude/CLAUDE.md": "Be brief.", ".local/bin/claude": "",
             **{f".claude/skills/{i}/scripts/run": "" for i in range(skills)},
             **{f".claude/commands/{i}.md": "Do it." for i in range(skills)}}
    for path, value in files.items():
        (LAB / name / path).parent.mkdir(parents=True, exist_ok=True)
        (LAB / name / path).write_text(json.dumps(value, indent=2))
    (LAB / name / ".local/bin/claude").unlink()
    shutil.copy("/bin/echo", LAB / name / ".local/bin/claude")
    return LAB / name


def time_to_first_line(home, *words):
    variables = {**os.environ, "HOME": str(home), "PATH": f"{home}/.local/bin:{os.environ['PATH']}"}
    start = time.perf_counter()
    with subprocess.Popen(words, env=variables, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as agent:
        agent.stdout.readline()
        taken = time.perf_counter() - start
    assert agent.returncode == 0, words
    return taken


def added(home, is_changed):
    if is_changed:
        (home / ".claude.json").touch()
    time.sleep(0.03)
    return time_to_first_line(home, "postern", "wrap", "claude") - time_to_first_line(home, "claude")


def main():
    new, used = make_home("new", 1, 0), make_home("used", 200, 20)
    cases = {"a new user": (new, False), "200 projects, 20 skills, 20 commands": (used, False),
             "the same, after the agent ran outside": (used, True)}
    times = [[added(*case) for case in cases.values()] for _ in range(ROUNDS + 1)][1:]
    print("\nWhat `postern wrap claude` adds to the agent's start")
    for name, taken in zip(cases, zip(*times)):
        print(f"  {name:38} {statistics.median(taken) * 1000:6.1f} ms, median of {ROUNDS}", flush=True)


main()
