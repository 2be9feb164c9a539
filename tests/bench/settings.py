"""What the user's own settings and an agent's preset add to a start."""
import subprocess
import time

from rig import LAB, RUN
from timing import command, compare

FILES = {
    ".gitconfig": "[user]\nname = me\nemail = me@example.com\n[alias]\n" + "a = log --oneline\n" * 40,
    ".config/git/ignore": "*.swp\n",
    ".npmrc": "registry=https://mirror.example.com/\nignore-scripts=true\n",
    ".config/pip/pip.conf": "[global]\nindex-url = https://mirror.example.com/simple\n",
    ".cargo/config.toml": "[net]\nretry = 3\n",
    ".m2/settings.xml": "<settings><offline>false</offline></settings>\n",
    ".condarc": "channels: [a, b]\n",
    ".inputrc": "set editing-mode vi\n",
    ".ssh/known_hosts": "git.example.com ssh-ed25519 AAAA\n" * 100,
}
PRESET = '{"version": 1, "command": ["true"], "logins": [{"env": "KEY", "hosts": ["api.example.com"]}]}'


def in_home(name, files, *words):
    home = LAB / name
    home.mkdir(exist_ok=True)
    for path, text in files.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(text)
    line = ["env", f"HOME={home}", "KEY=secret", *words]
    time.sleep(0.1)  # A file that is only moments old is read again at the next start.
    subprocess.run(line, check=True, stderr=subprocess.DEVNULL)
    return command("sh", "-c", 'exec "$@" 2>/dev/null', "sh", *line)


def settings():
    token = {**FILES, ".netrc": "machine mirror.example.com login me password secret\n"}
    compare("true, with settings that have not changed", 200, {
        "an empty home": in_home("empty", {}, *RUN, "true"),
        "nine settings files": in_home("lived-in", FILES, *RUN, "true"),
        "the same, and a token": in_home("token", token, *RUN, "true"),
        "postern wrap": in_home("wrap", {**FILES, ".config/postern/presets/a.json": PRESET}, RUN[0], "wrap", "a"),
    }, pause=0.03)
