"""Roles as processes: a fusion node under 256 receivers over CURVE; starting, memory and idling."""

import json
import math
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit
import zmq

from semsense.bench import Measure
from semsense.bench.fusion import reports
from semsense.bench.processes import SEMSENSE, cpu_s, memory_mb, running
from semsense.inputs import open_model
from semsense.report import frame, keys
from semsense.report.control import Health, Status, name_tag
from semsense.report.subscriber import Subscriber
from semsense.simulate.site import SimulatedSite, site_for
from semsense.site import Site

_RECEIVERS = 256
_SETTLING = 30  # intervals; these links answer no beacon, so fusion may doubt their clocks for 2 s


def measure(scale: float) -> list[Measure]:
    with tempfile.TemporaryDirectory() as name:
        return _starting(Path(name)) + _loaded(Path(name), max(round(300 * scale), 10))


def _write(folder: Path, settings: dict[str, Any], **link: str) -> Path:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        link["address"] = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
    (folder / "site.toml").write_text(tomlkit.dumps(settings | {"link": link}))
    return folder / "site.toml"


def _starting(folder: Path) -> list[Measure]:
    help_s, first_s = [], []
    settings = site_for("town", 0, 1, "a.cf32")
    # Sparse, and so long that the receiver is still running when its memory is read.
    with (folder / "a.cf32").open("wb") as file:
        file.write(np.random.default_rng(0).normal(0, 0.01, 10_000_000).astype(np.float32).data)
        file.truncate(1 << 35)
    path = _write(folder, settings)
    for _ in range(4):
        started = time.monotonic()
        subprocess.run([*SEMSENSE, "--help"], check=True, capture_output=True)
        help_s.append(time.monotonic() - started)
        subscriber, started = Subscriber(Site.load(path)), time.monotonic()
        with running("receive", path, "rx1") as receiver:
            while receiver.poll() is None and not any(
                frame.decode(f).kind.is_report for f in subscriber.receive(9)
            ):
                pass
            first_s.append(time.monotonic() - started)
            time.sleep(0.5)
            receiver_mb, own_mb = memory_mb(receiver), memory_mb(receiver, "RssAnon")
        subscriber.close()
    with running("fuse", _write(folder, site_for("town", 0, 8, "synthetic:"))) as node:
        assert node.stdout
        node.stdout.readline()
        before = cpu_s(node)
        time.sleep(3)
        idle, node_mb = (cpu_s(node) - before) / 3, memory_mb(node)
    return [
        Measure("`semsense --help`", min(help_s), "s"),
        Measure("`receive`, to its first report", min(first_s), "s"),
        Measure("`receive`, peak memory", receiver_mb, "MB"),
        Measure("the same, less the libraries' files", own_mb, "MB"),
        Measure("`fuse`, peak memory", node_mb, "MB"),
        Measure("`fuse`, with no receiver", 100 * idle, "% of a core"),
    ]


def _loaded(folder: Path, intervals: int) -> list[Measure]:
    path = _write(folder, site_for("town", 0, _RECEIVERS, "synthetic:"), keys="keys")
    site = Site.load(path)
    keys.make_keys(site.keys_folder, site.names)
    scenes, digest = reports(site, SimulatedSite(site, 0).heard, 2), open_model(site).digest[:4]
    tag, context, links = frame.model_tag(digest), zmq.Context(), []
    out: dict[
        int, tuple[float, int]
    ] = {}  # by interval: when its line came, and of how many reports
    with running("fuse", path) as node:

        def read() -> None:
            for text in node.stdout or ():
                came_s, line = time.time(), json.loads(text)
                out[line["interval"]] = came_s, len(line["receivers"])

        threading.Thread(target=read, daemon=True).start()
        for name in site.names:
            key, link = keys.read_receiver_key(site.keys_folder, name), context.socket(zmq.XPUB)
            link.curve_secretkey, link.curve_serverkey = key.secret.encode(), key.fusion.encode()
            link.curve_publickey = zmq.curve_public(key.secret.encode())
            link.connect(site.link.address)
            links.append(link)
        for link in links:
            link.poll(120_000)
        while not out and node.poll() is None:
            time.sleep(0.1)
        first, sent_s, before = math.ceil(time.time() * 10) + _SETTLING, {}, 0.0
        for interval in range(first - _SETTLING, first + intervals):
            time.sleep(max((interval + 1) / 10 - time.time(), 0))
            before = cpu_s(node) if interval == first else before
            for r, link in enumerate(links):
                if (interval + r) % 10 == 0:
                    health = Health(max(round((time.time() - (interval + 1) / 10) * 1e6), 0))
                    status = Status(
                        name_tag(site.names[r]),
                        site.band.sample_rate or 0,
                        site.band.center_hz,
                        0.1,
                        digest,
                    )
                    link.send(frame.encode(frame.Kind.HEALTH, r, tag, interval + 1, health.pack()))
                    link.send(frame.encode(frame.Kind.STATUS, r, tag, interval + 1, status.pack()))
            for report in scenes[interval % 2]:
                links[report.receiver].send(frame.encode(*report._replace(interval=interval)))
            sent_s[interval] = time.time()
        used = (cpu_s(node) - before) / (intervals / 10)
        time.sleep(1)
        node_mb = memory_mb(node)
    context.destroy(0)
    timed = range(first, first + intervals)
    delays_ms = [1000 * (out.get(i, (time.time(), 0))[0] - sent_s[i]) for i in timed]
    return [
        Measure(
            "`fuse`, 256 receivers at 10 reports a second, over CURVE", 100 * used, "% of a core"
        ),
        Measure(
            "the same, reports dropped",
            float(sum(_RECEIVERS - out.get(i, (0, 0))[1] for i in timed)),
            "reports",
        ),
        Measure(
            "the same, 99 % of lines out within",
            float(np.quantile(delays_ms, 0.99)),
            "ms of the last report",
        ),
        Measure("the same, peak memory", node_mb, "MB"),
    ]
