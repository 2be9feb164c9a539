"""What the write broker costs, beside the same command with no sandbox."""
import json
import os
import pathlib
import shutil
import subprocess
import time

from rig import HOME, SOURCE, as_root, family, name_of, status_field
from timing import command, compare

ROUNDS = 9


def workspace(name):
    subprocess.run(["git", "init", "-q", HOME / name], check=True)
    return HOME / name


def fill(folder, count):
    """Files of about 2 KiB, 50 to a folder."""
    for number in range(count):
        path = folder / f"part{number // 50}/file{number}.js"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"exports.value = {number};\n" * 100)


def archive(count):
    path = HOME / f"files-{count}.tar"
    if not path.exists():
        fill(HOME / "source/tree", count)
        subprocess.run(["tar", "-C", HOME / "source", "-cf", path, "tree"], check=True)
        shutil.rmtree(HOME / "source")
    return path


def both_ways(folder, *words):
    return {"outside": command("env", "-C", folder, *words),
            "inside": command("postern", "run", "-C", folder, "--", *words)}


def quietly(*words):
    subprocess.run(words, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def install():
    """200 packages of 50 files, from archives in the workspace."""
    folder = workspace("install")
    for number in range(200):
        package = HOME / "package"
        fill(package, 49)
        (package / "package.json").write_text(json.dumps({"name": f"p{number}", "version": "1.0.0"}))
        subprocess.run(["tar", "-C", HOME, "-czf", folder / f"p{number}.tgz", "package"], check=True)
    dependencies = {f"p{number}": f"file:p{number}.tgz" for number in range(200)}
    (folder / "package.json").write_text(json.dumps({"dependencies": dependencies}))
    npm = ["npm", "--offline", "--no-audit", "--no-fund", "--no-update-notifier"]
    quietly("env", "-C", folder, *npm, "install", "--package-lock-only")
    compare("npm ci of 10,000 files", ROUNDS, both_ways(folder, *npm, "ci"),
            before=lambda: shutil.rmtree(folder / "node_modules", ignore_errors=True))


def build():
    """Without optimising, so that more of the time goes to starting processes and opening files."""
    copy = HOME / "copy"
    shutil.copytree(SOURCE, copy, ignore=shutil.ignore_patterns("build", ".git"))
    make = ["make", "-s", f"-j{os.cpu_count()}", "BUILD=build", "CFLAGS=-O0", "build/archives/workspace.a"]
    compare("A parallel build of workspace/", ROUNDS, both_ways(copy, *make),
            before=lambda: shutil.rmtree(copy / "build", ignore_errors=True))


def compare_with_undo(title, folder, words, reset):
    contenders = both_ways(folder, *words)

    def do_inside():
        reset()
        contenders["inside"]()
    compare(title, ROUNDS, {**contenders, "undoing it": lambda: quietly("postern", "undo", "-C", folder)},
            before=reset, own_before={"undoing it": do_inside})


def unpack():
    folder = workspace("unpack")
    shutil.copy(archive(10_000), folder / "files.tar")
    compare_with_undo("Unpacking 10,000 files", folder, ["tar", "-xf", "files.tar"],
                      lambda: shutil.rmtree(folder / "tree", ignore_errors=True))


def remove():
    folder = workspace("remove")

    def reset():
        if not (folder / "tree").exists():
            quietly("tar", "-C", folder, "-xf", archive(10_000))
    compare_with_undo("Removing 10,000 files", folder, ["rm", "-r", "tree"], reset)


def diff():
    folder = workspace("diff")
    quietly("tar", "-C", folder, "-xf", archive(10_000))
    quietly("git", "-C", folder, "add", "-A")
    quietly("postern", "run", "-C", folder, "--", "sh", "-c", "for file in tree/*/*[05].js; do echo more >>$file; done")
    compare("A diff of 2,000 files", ROUNDS, {"git diff": command("git", "-C", folder, "diff"),
                                              "postern changes diff": command("postern", "changes", "diff", "--last")})


def journal_bytes():
    return sum(path.stat().st_size for path in HOME.glob(".local/state/postern/workspaces/*/store/undo/*/journal"))


def growth():
    print("\nUnpacking, and undoing that, for each file")
    for count in (10_000, 100_000):
        folder = workspace(f"growth-{count}")
        shutil.copy(archive(count), folder / "files.tar")
        earlier, began = journal_bytes(), time.perf_counter()
        with subprocess.Popen(["postern", "run", "-C", folder, "--", "sh", "-c", "tar -xf files.tar; echo; exec cat"],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
            run.stdout.readline()
            with as_root():
                peak = sum(status_field(pid, "VmHWM", "status") for pid in family(run.pid) if name_of(pid) != "cat")
        done = time.perf_counter()
        stored = journal_bytes() - earlier
        quietly("postern", "undo", "-C", folder)
        print(f"  {count:7,} files {(done - began) / count * 1e6:10.0f} µs, {peak * 1024 / count:6.0f} bytes of memory,"
              f" {stored / count:.0f} of journal; undo {(time.perf_counter() - done) / count * 1e6:.0f} µs", flush=True)


def idle():
    folder = workspace("idle")
    quietly("tar", "-C", folder, "-xf", archive(100_000))

    def used(pids):
        return sum(int(path.read_text().split()[0]) for pid in pids
                   for path in pathlib.Path(f"/proc/{pid}/task").glob("*/schedstat"))
    with subprocess.Popen(["postern", "run", "-C", folder, "--", "sh", "-c", "touch new; echo; exec cat"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        time.sleep(2)
        pids = family(run.pid)
        before = used(pids)
        time.sleep(10)
        print(f"\nAn idle call in 100,000 files: {(used(pids) - before) / 1e8:.3f}% of a core", flush=True)
