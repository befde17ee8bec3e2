"""A history of a busy week: its size, questions to it, a restart on it, and an alert's delay."""

import resource
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import closing
from fractions import Fraction
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import islice
from pathlib import Path

import tomlkit

from semsense.bench import Measure, cpu_seconds, week
from semsense.fusion.node import FusionNode
from semsense.history import History, Query
from semsense.history.keeper import Keeper
from semsense.history.occupancy import occupancy
from semsense.history.records import channel
from semsense.receiver.receiver import Receiver
from semsense.simulate import demo_town
from semsense.simulate.site import SimulatedSite
from semsense.site import Site

_DAYS, _INTERVALS = 7, 60


def measure(scale: float) -> list[Measure]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "week.sqlite")
        return [*fill(path, scale * week.WEEK_S), *ask(path), *restart(path), *run_on(path)]


def fill(path: Path, seconds: float) -> list[Measure]:
    rules = [{"when": "unknown", "after_s": 1e9}]
    site = Site.model_validate(week.settings() | {"interval_s": week.INTERVAL_S, "alert": rules})
    town = week.Week(site)
    results, each = town.play(seconds), max(round(seconds / week.INTERVAL_S / _DAYS), 1)
    costs_ms, sizes_mb = [], []
    with closing(Keeper(site, town, path)) as keeper:
        for _ in range(_DAYS):
            started = time.process_time()
            for result in islice(results, each):
                keeper.add([result])
            costs_ms.append((time.process_time() - started) / each * 1e3)
            sizes_mb.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    held = f"{History(path).count():,} transmissions at {week.RECEIVERS} receivers"
    return [
        Measure(f"history of {held}", path.stat().st_size / 1e6, "MB"),
        Measure("storing an interval, day 7", costs_ms[-1], "CPU-ms", "day 2", costs_ms[1]),
        Measure("peak memory, day 7", sizes_mb[-1], "MB", "day 2", sizes_mb[1]),
    ]


def ask(path: Path) -> list[Measure]:
    history = History(path)
    first_s, last_s = history.window(Query())
    noon_s, one = (first_s + last_s) / 2, channel(week.channel_hz(8))
    questions: dict[str, Callable[[], object]] = {
        "a channel's week": partial(history.transmissions, Query(band=one)),
        "a station's week": partial(history.transmissions, Query(station="station 8")),
        "a station's day": partial(
            history.transmissions, Query(last_s - 86400, station="station 8")
        ),
        "an hour of the band": partial(history.transmissions, Query(noon_s, noon_s + 3600)),
        "the last 100 unknown": partial(history.transmissions, Query(unknown=True), 100, True),
        "a moment: air, receivers and site": lambda: [
            own(noon_s) for own in (history.at, history.receivers, history.setup)
        ],
        "a track and its region": lambda: (history.track(5), history.region(5).lon_lat),
        "every track's activity by hour": partial(history.activity, step_s=3600),
        "a channel's occupancy by hour": partial(occupancy, history, Query(band=one)),
    }
    seconds = cpu_seconds(*(partial(partial, question) for question in questions.values()))
    return [Measure(f"ask {own}", s, "CPU-s") for own, s in zip(questions, seconds, strict=True)]


def restart(path: Path) -> list[Measure]:
    """From the command to its first line, of a live node that no receiver reaches."""
    site = path.with_name("site.toml")
    live = {"mode": "live", "link": {"address": "tcp://127.0.0.1:0", "deadline_s": 0.1}}
    site.write_text(tomlkit.dumps(week.settings() | live))

    def seconds(*more: str) -> float:
        command = [sys.executable, "-m", "semsense", "fuse", str(site), *more]
        started = resource.getrusage(resource.RUSAGE_CHILDREN)
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as node:
            assert node.stdout and node.stdout.readline(), "the node did not start"
            node.kill()
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        return sum(ended[:2]) - sum(started[:2])

    without = min(seconds(), seconds())
    kept = min(seconds("--history", str(path)) for _ in range(2))
    return [Measure("restart on that history", kept, "CPU-s", "with none", without)]


def run_on(path: Path) -> list[Measure]:
    """The demo's town, through the real decoder and tracker."""
    settings = week.settings(6)
    site = Site.model_validate(settings)
    heard, receivers = SimulatedSite(site, 1).heard, [Receiver(site, name) for name in site.names]
    for receiver in receivers:
        receiver.set_time(Fraction(week.START_S + week.WEEK_S))
    frames = [
        [frame for r, own in enumerate(receivers) for frame in own.push(heard(r, interval))]
        for interval in range(_INTERVALS)
    ]

    def play(
        site: Site, history: Path | None, after: Callable[[int], None] = lambda _: None
    ) -> float:
        node = FusionNode(site)
        with closing(Keeper(site, node.interpreter, history)) as keeper:
            started = time.process_time()
            for interval, own in enumerate(frames):
                for results in (*node.push(own, 0), node.flush(0)):
                    keeper.add(results)
                after(interval)
        return (time.process_time() - started) / _INTERVALS * 1e3

    play(site, path.with_name("warm.sqlite"))
    none, empty, full = (play(site, own) for own in (None, path.with_name("new.sqlite"), path))
    return [
        Measure("an interval, with a new history", empty, "CPU-ms", "with none", none),
        Measure("an interval, with that history", full, "CPU-ms", "a new one", empty),
        _alert_delay(settings, play),
    ]


def _alert_delay(settings: dict, play: Callable) -> Measure:
    """The air time that a stranger's alert takes, plus the real time from its last report to a webhook."""
    arrivals: list[float] = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            arrivals.append(time.perf_counter())
            self.send_response_only(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        shared_hz = demo_town.CENTER_HZ + demo_town.SHARED_HZ
        rule = {
            "when": "unknown",
            "channels": [shared_hz],
            "notify": f"http://127.0.0.1:{server.server_port}",
        }
        known = [{"name": "the first to speak", "freq_hz": shared_hz}]
        site = Site.model_validate(settings | {"alert": [rule], "station": known})
        pushed: list[float] = []

        def in_real_time(_: int) -> None:
            time.sleep(site.interval_s)
            pushed.append(time.perf_counter())

        play(site, None, in_real_time)
        server.shutdown()
    before = sum(at < arrivals[0] for at in pushed)  # the interval whose reports had just come
    delay_s = (before + 1) * site.interval_s + arrivals[0] - pushed[before - 1] - demo_town._TURN_S
    return Measure("from a stranger's key-up to its alert", delay_s, "s")
