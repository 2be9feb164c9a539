"""Git over ssh, and output to a terminal, beside the same with no sandbox."""
import json
import os
import shutil
import subprocess
import time

from rig import HOME, LAB
from timing import command, compare


def shell(script):
    subprocess.run(script, shell=True, check=True, stdout=subprocess.DEVNULL)


def git_over_ssh():
    """A repository of 2,000 files and 40 MB, on a real sshd."""
    source, served, work = HOME / "source-repository", LAB / "served.git", HOME / "ssh-work"
    source.mkdir()
    for number in range(2000):
        (source / f"file{number}").write_bytes(os.urandom(20_000))
    shell(f"cd {source} && git init -qb main && git add -A"
          " && git -c user.name=a -c user.email=a@example.com commit -qm one && git gc -q"
          f" && mkdir -p {work} ~/.ssh && ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519"
          " && ssh-keygen -qt ed25519 -N '' -f $LAB/host_key"
          " && echo \"* $(cat $LAB/host_key.pub)\" >~/.ssh/known_hosts")
    policy = LAB / "git-policy.json"
    git = {"fetch": ["allowed.test/**"], "push": [{"remote": "allowed.test/**", "branches": ["main"]}]}
    policy.write_text(json.dumps({"version": 1, "git": git}))
    server = subprocess.Popen(["/usr/sbin/sshd", "-Df", "/dev/null", "-p", "2222", "-h", LAB / "host_key",
                               "-o", "StrictModes=no", "-o", "PidFile=none",
                               "-o", f"AuthorizedKeysFile={HOME}/.ssh/id_ed25519.pub"])
    time.sleep(0.5)

    def both_ways(folder, *words):
        return {"outside": command("git", "-C", folder, *words),
                "inside": command("postern", "run", "-C", folder, "--policy", policy,
                                  "--allow-private", "allowed.test:2222", "--", "git", *words)}
    address = f"ssh://allowed.test:2222{served}"
    compare("Pushing 40 MB over ssh", 9, both_ways(source, "push", "-q", address, "main"),
            before=lambda: shell(f"rm -rf {served}; git init -q --bare -b main {served}"))
    compare("Cloning it, bare", 9, both_ways(work, "clone", "-q", "--bare", address, "copy"),
            before=lambda: shutil.rmtree(work / "copy", ignore_errors=True))
    shell(f"git init -q -b main {HOME}/small && cd {HOME}/small"
          " && git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m one")
    compare("Pushing one empty commit", 15, both_ways(HOME / "small", "push", "-q", address, "main"),
            before=lambda: shell(f"rm -rf {served}; git init -q --bare -b main {served}"))
    server.terminate()


def terminal():
    (HOME / "work/coloured").write_text("\033[32mok\033[m a line of a test's output, or so\n" * 700_000)
    compare("30 MB of coloured lines to a terminal", 5, {
        "cat": command("script", "-qec", "cat coloured", "/dev/null"),
        "cat, in a second terminal": command("script", "-qec", "script -qec 'cat coloured' /dev/null", "/dev/null"),
        "postern run -- cat": command("script", "-qec", "postern run -- cat coloured", "/dev/null")})
