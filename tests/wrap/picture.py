#!/usr/bin/python3
"""usage: tests/support/in-lab build "$PWD/tests/wrap/picture.py" >docs/wrap.svg

Makes the README's picture: the real Claude Code of `make peers` under `postern wrap`, in tmux, with the scripted
model of vendors.py. It shows the screen at an ask, and below it the screen after the agent has ended.
"""
import html
import json
import os
import pathlib
import re
import subprocess
import time

LAB, SOURCE, HOME = (pathlib.Path(os.environ[name]) for name in ("LAB", "SOURCE", "HOME"))
COLUMNS, CELL, LINE, MARGIN = 84, 8.4, 18, 16
TEXT, BASIC = "#dddddd", ["#555555", "#f07178", "#9ece6a", "#e5c07b", "#7aa2f7", "#c792ea", "#56b6c2", "#dddddd"]


def as_user(*words):
    return subprocess.run(words, user="lab", group="lab", check=True, stdout=subprocess.PIPE, text=True).stdout


def screen_with(text):
    deadline = time.monotonic() + 120
    while text not in (seen := as_user("tmux", "capture-pane", "-p")):
        assert time.monotonic() < deadline, f"no {text!r} in:\n{seen}"
        time.sleep(0.2)
    return as_user("tmux", "capture-pane", "-pe").strip("\n").split("\n")


def type_line(line):
    as_user("tmux", "send-keys", "-l", line)
    time.sleep(1)  # An Enter that follows at once is taken for part of a paste.
    as_user("tmux", "send-keys", "Enter")


def record():
    agents = (SOURCE / "build/peers/node_modules").resolve()
    subprocess.run(["sh", "-ec", 'mount -t tmpfs lab /opt; mkdir /opt/bin; touch /opt/bin/claude;'
                    'mount --bind "$0" /opt/bin/claude', agents / "@anthropic-ai/claude-code/bin/claude.exe"],
                   check=True)
    for server in ([SOURCE / "tests/support/hosts.py", LAB],
                   ["nsenter", "--net=/run/netns/far", SOURCE / "tests/wrap/vendors.py", LAB, "NOTES.md",
                    "# Release notes"]):
        assert subprocess.Popen(server, stdout=subprocess.PIPE).stdout.readline() == b"ready\n"
    (LAB / "command").write_text("curl -s http://downloads.test/hello")
    (HOME / ".claude").mkdir()
    (HOME / ".claude/settings.json").write_text('{"permissions": {"allow": ["Bash"], "defaultMode": "acceptEdits"}}')
    (HOME / ".claude.json").write_text(json.dumps({
        "hasCompletedOnboarding": True, "projects": {str(HOME / "work"): {"hasTrustDialogAccepted": True}},
        "customApiKeyResponses": {"approved": ["0123456789abcdefghij"]}}))
    os.environ.update(PATH="/opt/bin:" + os.environ["PATH"], PS1="$ ", SSL_CERT_FILE=str(LAB / "vendors.pem"),
                      TMUX_TMPDIR=str(LAB), ANTHROPIC_API_KEY="sk-ant-api03-marker-0123456789abcdefghij")
    as_user("git", "init", "-q")
    as_user("tmux", "-u", "new-session", "-d", "-x", str(COLUMNS), "-y", "21", "env PS1='$ ' bash --norc")
    type_line("postern wrap claude")
    screen_with("Claude Code")
    type_line("Start the release notes, then fetch the sample data")
    ask = screen_with("Type a letter")
    type_line("y")
    screen_with("All done")
    type_line("/exit")
    return ask, screen_with("postern undo")


def colour_of(number):
    if number < 16:
        return BASIC[number % 8]
    if number >= 232:
        return "#" + f"{8 + (number - 232) * 10:02x}" * 3
    steps = [(number - 16) // size % 6 for size in (36, 6, 1)]
    return "#" + "".join(f"{step and 55 + 40 * step:02x}" for step in steps)


def apply_codes(style, codes):
    while codes:
        code = codes.pop(0)
        if code in (38, 48):
            count = 1 if codes.pop(0) == 5 else 3
            given, codes = codes[:count], codes[count:]
            if code == 38:
                style["fill"] = colour_of(given[0]) if count == 1 else "#%02x%02x%02x" % tuple(given)
        elif code % 60 // 10 == 3 and code % 10 < 8:
            style["fill"] = BASIC[code % 10]
        if code in (0, 39):
            style["fill"] = TEXT
        if code in (0, 1, 22):
            style["font-weight"] = "bold" if code == 1 else "normal"


def draw(lines, top):
    height = len(lines) * LINE + 2 * MARGIN
    style = {"fill": TEXT, "font-weight": "normal"}
    parts = [f'<rect y="{top}" width="100%" height="{height}" rx="8" fill="#1b1d23"/>']
    for row, line in enumerate(lines):
        column = 0
        for codes, text in re.findall(r"(?:\x1b\[([0-9;]*)m)|([^\x1b]+)", re.sub(r"\x1b\].*?\x1b\\", "", line)):
            if not text:
                apply_codes(style, [int(code or 0) for code in codes.split(";")])
            elif text.strip():
                shown = html.escape(text).replace(" ", "&#160;").replace("⎿", "└")  # Few fonts have that one.
                look = " ".join(f'{name}="{value}"' for name, value in style.items())
                parts.append(f'<text x="{MARGIN + column * CELL:.1f}" y="{top + MARGIN + row * LINE + 13}" {look}'
                             f' textLength="{len(text) * CELL:.1f}">{shown}</text>')
            column += len(text)
    return parts, top + height


def main():
    ask, end = record()
    first, middle = draw(ask, 0)
    second, bottom = draw(end, middle + 8)
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="{COLUMNS * CELL + 2 * MARGIN:.0f}" height="{bottom}"'
          ' font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14">',
          "<title>Claude Code under postern wrap: an ask about a host, and what was changed</title>",
          *first, *second, "</svg>", sep="\n")


main()
