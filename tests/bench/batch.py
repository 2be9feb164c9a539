"""`postern batch run` beside the same clones and commands under `xargs -P`, with and without sandboxes."""
import os
import pathlib
import subprocess
import tempfile

from timing import command, compare

TASKS = int(os.environ.get("BENCH_TASKS", 100))
JOBS = os.cpu_count()
COMMANDS = {"read": "grep -c . *", "write": "echo more >>1"}


def make_repository(folder):
    folder.mkdir()
    for number in range(10):
        (folder / str(number)).write_text(f"line of {number}\n" * 50)
    commit = "git -c user.name=Bench -c user.email=bench@example.com commit -qm one"
    subprocess.run(f"git init -q && git add -A && {commit}", shell=True, check=True, cwd=folder)


def batch():
    top = pathlib.Path(tempfile.mkdtemp(dir=pathlib.Path.home()))
    source, out, tasks = top / "source", top / "out", top / "tasks.csv"
    make_repository(source)

    def xargs(script):
        return command("sh", "-c", f"mkdir {out}; seq {TASKS} | xargs -P {JOBS} -I N sh -c 'cd {out}; {script}' 2>&1")

    for kind, work in COMMANDS.items():
        tasks.write_text("name,repository,command\n" + "".join(f"{n},{source},{work}\n" for n in range(TASKS)))
        clone = f"git clone -q --no-local {source}"
        compare(f"{TASKS} tasks that {kind}, {JOBS} at a time", 2, {
            "xargs, in postern run": xargs(
                f"mkdir N && postern run -C N --read {source} -- {clone} . && postern run -C N -- sh -c \"{work}\""),
            "postern batch run": command(
                "sh", "-c", f"/usr/bin/time -f %M -o {top}/peak postern batch run {tasks} -o {out} 2>/dev/null"),
            "xargs, with no sandbox": xargs(f"{clone} N && cd N && sh -c \"{work}\""),
        }, before=lambda: subprocess.run(["rm", "-rf", out], check=True))
        print(f"  the batch's largest process: {int((top / 'peak').read_text()) / 1024:.1f} MiB")
