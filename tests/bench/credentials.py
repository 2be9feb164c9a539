"""What the user's logins cost: a start with a token in the settings, and git over HTTPS."""
import json
import os
import shutil
import subprocess
import sys

from daily import shell
from rig import HOME, LAB, RUN, SOURCE
from timing import command, compare


def token():
    def in_home(name, npmrc):
        (LAB / name).mkdir()
        (LAB / name / ".npmrc").write_text(npmrc)
        return command(*RUN, "true", HOME=str(LAB / name))
    compare("true, with an .npmrc", 100, {
        "without a token": in_home("plain-home", "fund=false\n"),
        "with one": in_home("token-home", "//allowed.test/:_authToken=real-secret\n")}, pause=0.03)


def git_over_https():
    """A private repository of 2,000 files and 40 MB, on git http-backend."""
    home, work = LAB / "https-home", HOME / "https-work"
    for folder in (home, work):
        folder.mkdir()
    for number in range(2000):
        (work / f"file{number}").write_bytes(os.urandom(20_000))
    (home / ".gitconfig").write_text('[credential]\nhelper = "!echo username=a; echo password=real-secret; :"\n'
                                     f"[http]\nsslCAInfo = {LAB}/ca.pem\n")
    shell(f"cd {work} && git init -qb main && git add -A"
          " && git -c user.name=a -c user.email=a@example.com commit -qm one && git gc -q"
          " && git clone -q --bare . $LAB/git/app.git"
          " && openssl req -x509 -subj /CN=lab -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -noenc"
          " -addext subjectAltName=DNS:allowed.test -keyout $LAB/ca.key -out $LAB/ca.pem 2>/dev/null")
    policy = LAB / "https-policy.json"
    policy.write_text(json.dumps({"version": 1, "git": {"push": [{"remote": "allowed.test/**"}]}}))
    server = subprocess.Popen([sys.executable, SOURCE / "tests/network/servers.py", LAB], stdout=subprocess.PIPE)
    assert server.stdout.readline() == b"ready\n"

    def both_ways(*words):
        return {"outside": command("git", "-C", work, *words, HOME=str(home)),
                "inside": command("postern", "run", "-C", work, "--policy", policy, "--allow-private",
                                  "allowed.test:8444", "--", "git", *words, HOME=str(home))}
    address = "https://allowed.test:8444/git"
    compare("Pushing 40 MB over HTTPS", 5, both_ways("push", "-q", f"{address}/new.git", "main"),
            before=lambda: shell("rm -rf $LAB/git/new.git; git init -q --bare $LAB/git/new.git"))
    compare("Cloning it, bare", 5, both_ways("clone", "-q", "--bare", f"{address}/app.git", "copy"),
            before=lambda: shutil.rmtree(work / "copy", ignore_errors=True))
    server.terminate()
