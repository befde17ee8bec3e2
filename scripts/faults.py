#!/usr/bin/env python
"""Eight receivers and a fusion node, each in a network namespace, under faults; or a long soak.

Run it as root with .venv's Python. It needs `scripts/setup.sh dev`, iproute2 and nftables.
Its namespaces are joined only to each other. The radios are stand-ins under the real RTL-SDR module.

    scripts/faults.py             loss, a partition, kill -9 of either side, and a wrong clock
    scripts/faults.py --soak 20   minutes of the same site on loopback, watching private memory
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import support
from live import air
from semsense.bench.processes import memory_mb

NAMES = [f"rx{i}" for i in range(1, 9)]
PREFIX = f"semsense{os.getpid()}"
RESUME_S = 3.0
SOAK_PARTS, FLAT = 10, 0.01
# Steps its clock by the seconds in a file, as NTP might.
STEPPED = """
import pathlib, sys, threading, time
real, offset, path = time.time, [0.0], pathlib.Path(sys.argv.pop(1))
time.time = lambda: real() + offset[0]
def follow():
    while not time.sleep(0.05):
        offset[0] = float(path.read_text() or 0) if path.exists() else 0.0
threading.Thread(target=follow, daemon=True).start()
from semsense.cli import main
sys.exit(main())
"""


def ip(*words: object) -> None:
    subprocess.run(["ip", *map(str, words)], check=True)


def build_network(stack: ExitStack) -> None:
    for host in ("switch", "fusion", *NAMES):
        ip("netns", "add", f"{PREFIX}-{host}")
        stack.callback(ip, "netns", "delete", f"{PREFIX}-{host}")
    switch = "-n", f"{PREFIX}-switch"
    ip(*switch, "link", "add", "bridge0", "up", "type", "bridge")
    for number, host in enumerate(("fusion", *NAMES), 1):
        own = "-n", f"{PREFIX}-{host}"
        ip(*switch, "link", "add", host, "type", "veth", "peer", "name", "wire", "netns", own[1])
        ip(*switch, "link", "set", host, "master", "bridge0", "up")
        ip(*own, "address", "add", f"10.99.0.{number}/24", "dev", "wire")
        ip(*own, "link", "set", "wire", "up")


def lose(percent: int) -> None:
    """Of the IP packets, as they arrive at each host."""
    rule = "drop" if percent == 100 else f"numgen random mod 100 < {percent} drop"
    table = f"table ip loss {{ chain in {{ type filter hook input priority 0; {rule}; }}; }}"
    for host in ("fusion", *NAMES):
        command = ["ip", "netns", "exec", f"{PREFIX}-{host}", "nft", "-f", "-"]
        subprocess.run(
            command, input=f"flush ruleset\n{table * bool(percent)}\n", text=True, check=True
        )


class Hosts:
    def __init__(self, folder: Path, stack: ExitStack, apart: bool) -> None:
        self.folder, self.out, self._apart = folder, folder / "out.jsonl", apart
        settings = air.write_air(folder, len(NAMES), "rtlsdr")
        settings["link"] = {
            "address": "tcp://10.99.0.1:5599" if apart else support.free_address(),
            "keys": "keys",
        }
        for receiver in settings["receiver"][-2:]:
            receiver["datagrams"] = True
        self._site = support.write_site(folder, settings)
        self._env = os.environ | support.build_radios(folder) | {"STAND_IN_RADIOS": str(folder)}
        support.semsense("keys", self._site)
        self.processes: dict[str, subprocess.Popen] = {}
        stack.callback(lambda: [self.kill(host) for host in self.processes])
        for host in ("fusion", *NAMES):
            self.start(host)
        self.resumed(NAMES, 180)

    def start(self, host: str) -> None:
        role = ["receive", self._site, host]
        if host == "fusion":
            role = ["fuse", self._site, "--out", self.out, "--append"]
            role += [] if self._apart else ["--serve", "0"]
        command = [sys.executable, "-c", STEPPED, self.folder / f"{host}.clock", *role]
        inside = ["ip", "netns", "exec", f"{PREFIX}-{host}"] * self._apart
        with (self.folder / "log").open("a") as log:
            self.processes[host] = subprocess.Popen([*inside, *command], env=self._env, stderr=log)

    def kill(self, host: str) -> None:
        self.processes[host].kill()
        self.processes[host].wait()

    def resumed(self, names: list[str], patience_s: float = 30) -> float:
        """Seconds until a line has all of `names`, of an interval that ends after now."""
        started_s = time.time()

        def whole() -> bool:
            lines = support.read_so_far(self.out)[-10:]
            return any(
                set(x["receivers"]) >= set(names)
                and abs(x["interval"] / 10 - time.time()) < 2
                and x["interval"] / 10 > started_s - 0.1
                for x in lines
            )

        support.wait_for(whole, patience_s)
        return time.time() - started_s


def faults(hosts: Hosts) -> bool:
    def clock(host: str, offset_s: float) -> None:
        (hosts.folder / f"{host}.clock").write_text(str(offset_s))

    cases = {
        "30 % packet loss": (lambda: lose(30), lambda: lose(0)),
        "partition": (lambda: lose(100), lambda: lose(0)),
        "kill -9 of a receiver": (lambda: hosts.kill("rx3"), lambda: hosts.start("rx3")),
        "kill -9 of the fusion node": (lambda: hosts.kill("fusion"), lambda: hosts.start("fusion")),
        "a receiver 5 s ahead": (lambda: clock("rx2", 5), lambda: clock("rx2", 0)),
        "a datagram receiver 5 s behind": (lambda: clock("rx8", -5), lambda: clock("rx8", 0)),
        "the fusion node 5 s ahead": (lambda: clock("fusion", 5), lambda: clock("fusion", 0)),
    }
    good = True
    for name, (begin, end) in cases.items():
        begin()
        first = len(support.read_so_far(hosts.out))
        time.sleep(10)
        reports = sum(len(line["receivers"]) for line in support.read_so_far(hosts.out)[first:])
        end()
        took_s = hosts.resumed(NAMES)
        good &= took_s <= RESUME_S
        print(
            f"{name:32} {reports / 8:3.0f} % of reports fused during it; all back after {took_s:.1f} s",
            flush=True,
        )
        time.sleep(3)
    return good


def soak(hosts: Hosts, minutes: float) -> bool:
    """RssAnon leaves out the libraries' pages, whose eviction could hide a leak."""
    watched, rows = ("fusion", "rx1", "rx8"), []
    print("RssAnon, MB  " + "".join(f"{host:>9}" for host in watched))
    for part in range(1, SOAK_PARTS + 1):
        time.sleep(60 * minutes / SOAK_PARTS)
        # What has been swapped out is still held.
        rows.append(
            [
                sum(memory_mb(hosts.processes[h], key) for key in ("RssAnon", "VmSwap"))
                for h in watched
            ]
        )
        figures = "".join(f"{mb:9.1f}" for mb in rows[-1])
        print(f"{part * minutes / SOAK_PARTS:6.1f} min   {figures}", flush=True)
    # Histories and buffers fill in the first half.
    middle = rows[SOAK_PARTS // 2 - 1]
    growths = [after / before - 1 for before, after in zip(middle, rows[-1], strict=True)]
    print("second half  " + "".join(f"{growth:+9.2%}" for growth in growths))
    return max(growths) < FLAT


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--soak", type=float, metavar="MINUTES")
    minutes = parser.parse_args().soak
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.callback(lambda: print((folder / "log").read_text()[-1500:], file=sys.stderr))
        if not minutes:
            build_network(stack)
        hosts = Hosts(folder, stack, apart=not minutes)
        good = soak(hosts, minutes) if minutes else faults(hosts)
        hosts.kill("fusion")
        lines = support.json_lines(hosts.out.read_text())
    for line in air.mistimed(lines):
        print(line)
    mistimed, heard = len(air.mistimed(lines)), sum(len(line["receivers"]) for line in lines)
    print(
        f"{len(lines)} whole lines, of {heard / 8 / len(lines):.1%} of the reports; {mistimed} mix times"
    )
    return 0 if good and not mistimed else 1


if __name__ == "__main__":
    sys.exit(main())
