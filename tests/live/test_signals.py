"""Whatever ends a run, it ends in good order."""

import os
import pty
import select
import signal
import sys

import pytest
from dateutil import parser

import support
from live import air
from support import SEMSENSE, json_lines, read_so_far, wait_for, write_site

# Makes the terminal on standard input its own, as a login does, and then becomes the command.
LOGIN = (
    "import fcntl, os, signal, sys, termios; os.setsid(); fcntl.ioctl(0, termios.TIOCSCTTY, 0);"
    "signal.signal(signal.SIGHUP, signal.SIG_DFL); os.execvp(sys.argv[1], sys.argv[1:])"
)
# A program of the user's own, and one as Companion writes it.
PROGRAM = """
import signal, sys
from gnuradio import semsense
site, out, sent, kind = sys.argv[1:]
flowgraph = semsense.site_flowgraph(site, semsense.fusion(site, out, transmissions=sent))
if kind == "own":
    semsense.run(flowgraph)
def stop(*_):
    flowgraph.stop()
    flowgraph.wait()
    sys.exit(0)
signal.signal(signal.SIGTERM, stop)
flowgraph.start()
flowgraph.wait()
"""
# The command, with kernels that take for ever to compile: on a block's thread, or where Python
# discards exceptions, as it does in the compiler's callbacks.
SLOW_KERNELS = """
import sys, time
import numba
from gnuradio import semsense
from semsense.cli import main

def compile_for_ever(*_):
    while True:
        numba.njit(lambda x: x + 1)(1)

class Callback:
    def __del__(self):
        print("compiling", file=sys.stderr, flush=True)
        for _ in range(12_000):
            time.sleep(0.01)

where, build = sys.argv.pop(1), semsense.site_flowgraph
if where == "block":
    semsense.receiver.process = compile_for_ever
else:
    semsense.site_flowgraph = lambda *args, **more: (Callback() and None) or build(*args, **more)
sys.exit(main())
"""


def steady_site(folder):
    """Three dongles that hear a transmission which never ends."""
    settings = air.write_air(folder, 3, "rtlsdr")
    for path in folder.glob("*.cf32"):
        os.truncate(path, path.stat().st_size // air.HOPS)
    return write_site(folder, settings)


class Terminal:
    def __init__(self, spawn, *command):
        self._ours, theirs = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self.process = spawn(sys.executable, "-c", LOGIN, *command, **streams)
        os.close(theirs)

    def close_when(self, condition):
        def ready():
            while select.select([self._ours], [], [], 0)[0]:
                os.read(self._ours, 1 << 16)
            return condition()

        wait_for(ready, 300)
        os.close(self._ours)


def tracked(out):
    return sum(bool(line["tracks"]) for line in read_so_far(out))


@pytest.mark.parametrize("kind", ["command", "own", "companion"])
def test_a_closed_terminal_loses_no_transmission(bus, spawn, kind):
    site, out, sent = steady_site(bus), bus / "out.jsonl", bus / "sent.jsonl"
    command = [sys.executable, "-c", PROGRAM, site, out, sent, kind]
    if kind == "command":
        command = [*SEMSENSE, "run", site, "--out", out, "--transmissions", sent]
    terminal = Terminal(spawn, *command)
    terminal.close_when(lambda: tracked(out) > 10)
    status = terminal.process.wait(60)
    assert status == 130 or kind != "command"
    last_s = max(x["interval"] for x in json_lines(out.read_text()) if x["emitters"]) / 10
    ends_s = [
        parser.isoparse(record["start"]).timestamp() + record["duration_s"]
        for record in json_lines(sent.read_text())
    ]
    assert max(ends_s) > last_s


def test_under_nohup_a_hang_up_is_ignored(bus, spawn):
    site, out = write_site(bus, air.write_air(bus, 1, "rtlsdr")), bus / "out.jsonl"
    process = spawn("nohup", *SEMSENSE, "run", site, "--out", out)
    wait_for(lambda: read_so_far(out), 300)
    process.send_signal(signal.SIGHUP)
    lines = len(read_so_far(out))
    wait_for(lambda: len(read_so_far(out)) > lines + 15)
    process.terminate()
    assert process.wait(60) == 130


@pytest.mark.parametrize("where", ["block", "callback"])
def test_compiling_is_announced_without_a_terminal_and_obeys_sigterm(tmp_path, spawn, where):
    settings = support.settings("synthetic:", link={"address": support.free_address()})
    site = write_site(tmp_path, settings)
    process = spawn(sys.executable, "-c", SLOW_KERNELS, where, "receive", site, "rx1")
    mark = "semsense: compiling kernels" if where == "block" else "compiling\n"
    assert any(line.startswith(mark) for line in process.stderr)
    process.terminate()
    assert process.wait(60) == 130
    assert "Traceback" not in process.stderr.read()
