"""`postern batch run` beside the same clones and commands under `xargs -P`, with and without sandboxes."""
import os
import pathlib
import subprocess
import tempfile
import time

from rig import status_field

TASKS = 1000
JOBS = os.cpu_count()


def make_repository(folder):
    folder.mkdir()
    for number in range(10):
        (folder / str(number)).write_text(f"line of {number}\n" * 50)
    commit = "git -c user.name=Bench -c user.email=bench@example.com commit -qm one"
    subprocess.run(f"git init -q && git add -A && {commit}", shell=True, check=True, cwd=folder)


def watch(*words):
    """Returns the seconds that a command took, and its own memory in KiB at each quarter of a second."""
    os.sync()
    start, sizes = time.perf_counter(), []
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.returncode is None:
        try:
            process.wait(0.25)
        except subprocess.TimeoutExpired:
            sizes.append(status_field(process.pid, "VmRSS"))
    assert process.returncode == 0, f"{words} ended with {process.returncode}"
    return time.perf_counter() - start, [size for size in sizes if size]


def measure(kind, work):
    """One run of each is a thousand samples. Only the batch makes patches and keeps results."""
    top = pathlib.Path(tempfile.mkdtemp(dir=pathlib.Path.home()))
    source, tasks = top / "source", top / "tasks.csv"
    make_repository(source)
    tasks.write_text("name,repository,command\n" + "".join(f"{n},{source},{work}\n" for n in range(TASKS)))

    def xargs(script):
        folder = tempfile.mkdtemp(dir=top)
        return watch("sh", "-c", f"cd {folder}; seq {TASKS} | xargs -P {JOBS} -I @ sh -c '{script}'")[0]

    clone = f"git clone -q --no-local {source}"
    taken, sizes = watch("postern", "batch", "run", tasks, "-o", top / "results")
    print(f"\n{TASKS} tasks that {kind}, {JOBS} at a time\n  {'postern batch run':28} {taken:6.1f} s, in "
          f"{sizes[len(sizes) // 10] / 1024:.2f} MiB after a tenth, and at most {max(sizes) / 1024:.2f}", flush=True)
    for name, script in {
        "xargs, with no sandbox": f'{clone} @ && cd @ && sh -c "{work}"',
        "xargs, in postern run":
            f'mkdir @ && postern run -C @ --read {source} -- {clone} . && postern run -C @ -- sh -c "{work}"',
    }.items():
        other = xargs(script)
        print(f"  {name:28} {other:6.1f} s; the batch takes {taken / other:.2f} x that", flush=True)


def batch():
    measure("read", "grep -c . *")
    measure("write", "echo more >>1")
