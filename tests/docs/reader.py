"""Follows one page of the manual from top to bottom, in the working directory."""

import contextlib
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import tomlkit

import support
from docs import inputs
from semsense import Site
from semsense.cli import main

# Lines that are not run, by how they start.
NOT_RUN = {
    "sudo apt install ": "needs root, and changes the host; scripts/check_install.sh does it",
    "/usr/bin/python3 -m venv ": "part of an install, which scripts/check_install.sh does",
    "numpy=$(/usr/bin/python3 ": "part of that install",
    "~/semsense/bin/pip install ": "part of that install, and needs a package index",
    "make demo": "builds .venv with pip; start.md's samples run the demo itself",
    "make test": "would run this test again",
}
# What is added to a command to keep it short. Of two values for an option, the last counts.
SMALL = {
    "demo": "--intervals 8",
    "simulate": "--intervals 4",
    "record": "--seconds 0.5",
    "train": "--steps 2 --threads 1",
    "evaluate access": "--episodes 2",
    "evaluate monitor": "--scenes 2",
}
# In a line that needs a shell, these stand for the installed programs and for a real radio.
SHELL = f"""
python() {{ {shlex.quote(sys.executable)} "$@"; }}
semsense() {{ python -m semsense "$@"; }}
rtl_sdr() {{ cat g001_433.92M_250k.cu8; }}
"""
SHOWN = ("", "text")  # output and diagrams
_NO_WINDOW = "import os; os.execv = print; from semsense.cli import main; raise SystemExit(main())"
_FILE = re.compile(r"# (Add to )?(\S+\.(?:py|toml))\b")
_REMOTE = re.compile(r"://(?!127\.0\.0\.1[:/])")


def excused(step):
    return step.language == "sh" and step.text.startswith(tuple(NOT_RUN))


class Program:
    """One that runs until it is stopped, with all that it starts."""

    def __init__(self, command, output):
        self._output = output
        with output.open("w") as file:
            self._process = subprocess.Popen(
                command, stdout=file, stderr=file, stdin=subprocess.DEVNULL, start_new_session=True
            )

    @property
    def said(self):
        return self._output.read_text()

    def until(self, condition):
        support.wait_for(lambda: condition() or self._process.poll() is not None, 600)
        assert condition(), self.said

    def says(self, pattern):
        self.until(lambda: re.search(pattern, self.said))
        return re.search(pattern, self.said)[0]

    def interrupt(self):
        """Presses Ctrl-C until it ends."""
        for _ in range(6):
            self._process.send_signal(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(20)
        assert self._process.returncode in (0, 130) and "Traceback" not in self.said, self.said

    def kill(self):
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


class Reader:
    def __init__(self, capture):
        self._capture, self._needs = capture, dict(inputs.NEEDS)
        self._names, self._programs = {"__name__": "__main__"}, []
        self._receivers_follow, self._node = False, None

    def follow(self, steps):
        self._receivers_follow = any(s.text.startswith("semsense receive") for s in steps)
        try:
            for step in steps:
                if not excused(step):
                    self._take(step)
        finally:
            for program in self._programs:
                program.kill()

    def _take(self, step):
        for text in [text for text in self._needs if text in step.text]:
            self._needs.pop(text)()
        inputs.free_ports()
        if step.language in SHOWN:
            assert not re.search(r"^(\$ )?semsense ", step.text, re.M), "mark commands as sh"
        else:
            kinds = {"sh": self._sh, "python": self._python, "toml": self._toml, "json": json.loads}
            kinds[step.language](step.text)

    def _python(self, text):
        assert not _REMOTE.search(text), "a sample that is run must keep to loopback"
        if named := _FILE.match(text):
            Path(named[2]).write_text(text)
        exec(compile(_fewer_slots(text), "<sample>", "exec"), self._names)

    def _toml(self, text):
        """One whose first line names a file goes there, for later commands. Others are only loaded."""
        if named := _FILE.match(text):
            assert not re.search("://|env:|file:", text), "a site that is run must not call out"
            path = Path(named[2])
            path.write_text((path.read_text() + "\n" if named[1] else "") + text)
            Site.load(path)
        else:
            Site(**inputs.settings() | tomlkit.parse(text).unwrap())

    def _sh(self, line):
        assert not _REMOTE.search(line), "a sample that is run must keep to loopback"
        if "grcc" in line:
            self._window(line)
        elif line.startswith("semsense companion"):
            # In a process of its own, since Companion keeps the first home folder that it sees.
            done = support.run(sys.executable, "-c", _NO_WINDOW, *shlex.split(line)[1:])
            assert done.returncode == 0 and "gnuradio-companion" in done.stdout, done.stderr
        elif re.search(r"\| semsense ", line):
            done = support.run("bash", "-eo", "pipefail", "-c", SHELL + line)
            assert done.returncode == 0 and done.stdout, done.stderr
        else:
            program, *words = shlex.split(line)
            assert program == "semsense", (
                f"teach the Reader this line, or list it in NOT_RUN: {line}"
            )
            for start, more in SMALL.items():
                words += more.split() * (words[: len(start.split())] == start.split())
            if "--name" in words:  # a live run numbers its tracks anew, but always has a first
                words += ["--track", "1"]
            (self._endless if _is_endless(words) else self._finite)(words)

    def _finite(self, words):
        self._capture.readouterr()
        status, said = main(words), self._capture.readouterr()
        failed = re.findall("^FAIL.*", said.out, re.M)
        # `doctor` is right to fail a host that is too busy for the radio.
        too_busy = words[0] == "doctor" and failed and all("came through" in f for f in failed)
        assert status == 0 or too_busy, (words, said)
        if "--out" in words:
            assert Path(words[words.index("--out") + 1]).stat().st_size

    def _endless(self, words):
        program = self._start(*support.SEMSENSE, *words)
        if words[0] == "view" or "--serve" in words:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(program.says(r"http://127\.0\.0\.1:\d+/")) as page:
                assert b"<html" in page.read()
        if words[0] == "run":
            program.says(r'"tracks": \[\{')
        elif words[0] == "receive":
            program.until(lambda: f'"receivers": ["{words[2]}"]' in self._node.said)
        elif words[0] == "fuse":
            program.says("listening at")
            if self._receivers_follow:
                self._node = program
                return
        program.interrupt()

    def _window(self, line):
        """A program that Companion's compiler makes stays open, so it is judged by what it does."""
        program = self._start("bash", "-c", SHELL + _fewer_slots(line))
        if "spectrum_access.py" in line:
            program.says("Packet-present success")
        else:
            port = int(Site.load("mine/town.toml").link.address.rpartition(":")[2])
            program.until(lambda: _listening(port))
        assert "Traceback" not in program.said, program.said
        program.kill()

    def _start(self, *command):
        self._programs.append(Program(command, Path(f"said-{len(self._programs)}.txt")))
        return self._programs[-1]


def _fewer_slots(text):
    return re.sub(r"(slots[ =])\d{3,}", r"\g<1>30", text)


def _is_endless(words):
    if words[0] in ("run", "fuse"):
        return "--from-log" not in words and Site.load(words[1]).live
    return words[0] in ("view", "receive")


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
