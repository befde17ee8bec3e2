"""The fusion block with its JSON output, at the usual size, at ten times it, and with a history."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from gnuradio import blocks, semsense
from gnuradio.semsense._streams import REPORT, write_reports

from semsense.bench import Measure, cpu_seconds
from semsense.bench.flowgraphs import chain
from semsense.inputs import lay_out, open_model
from semsense.receiver.receiver import Receiver
from semsense.report import frame
from semsense.report.control import End
from semsense.simulate import demo_town
from semsense.simulate.air import Air, Town
from semsense.simulate.site import SimulatedSite, site_for
from semsense.simulate.station import Station
from semsense.site import Site

Scenes = list[list[frame.Frame]]  # the reports of each


def reports(site: Site, heard: Callable[[int, int], np.ndarray], scenes: int) -> Scenes:
    """From what each receiver hears in each scene."""
    made: Scenes = [[] for _ in range(scenes)]
    for r, name in enumerate(site.names):
        receiver = Receiver(site, name)
        for scene, own in enumerate(made):
            own += (
                f for f in map(frame.decode, receiver.push(heard(r, scene))) if f.kind.is_report
            )
    return made


def measure(scale: float) -> list[Measure]:
    def speed(kind: str, receivers: int, scenes: int, intervals: int, side_m: float = 0) -> float:
        settings = site_for(kind, 1, receivers, "synthetic:intervals=1")
        heard = SimulatedSite(Site.model_validate(settings), 1, kind).heard
        if side_m:
            settings["area"] = {key: [-side_m / 2, side_m / 2] for key in ("x_m", "y_m")}
        site, intervals = Site.model_validate(settings), max(2, round(intervals * scale))
        return intervals / _seconds(site, reports(site, heard, min(scenes, intervals)), intervals)

    unit, usual = "intervals/CPU-s", speed("town", 8, 75, 500)
    return [
        Measure(
            "fusion block, compact, 4 receivers",
            speed("reference", 4, 1500, 6000),
            unit,
            "the paper's rate",
            1000.0,
        ),
        Measure("fusion block, field, the town with 8 receivers", usual, unit, "real time", 10.0),
        Measure("the same, 80 receivers", speed("town", 80, 5, 60), unit, "8 receivers", usual),
        Measure(
            "the same, 10 times the area's side",
            speed("town", 8, 75, 500, 20_000),
            unit,
            "2 km",
            usual,
        ),
        _crowded(max(2, round(300 * scale))),
    ]


def crowded_town(intervals: int) -> tuple[Site, Scenes]:
    """30 receivers, and 60 stations of speech and data that are all on."""
    site = Site.model_validate(site_for("town", 1, 30, "synthetic:intervals=1"))
    rng, kinds = np.random.default_rng(0), ("FM speech", "4FSK", "FM speech", "AM speech")
    stations = [
        Station(x_m, y_m, 25e3 * (k - 29.5), 11e3, rng.uniform(8, 18), kinds[k % 4], k % 7, k)
        for k, (x_m, y_m) in enumerate(rng.uniform(0, demo_town.SIDE_M, (60, 2)).tolist())
    ]
    flaws = demo_town.cheap_radios(1, len(site.names), demo_town.SAMPLE_RATE)
    air = Air(Town(1, lay_out(site).positions_m, stations, flaws))
    return site, reports(site, lambda r, scene: air.heard(r, scene).iq, min(intervals, 8))


def _crowded(intervals: int) -> Measure:
    site, scenes = crowded_town(intervals)
    share = _seconds(site, scenes, intervals, history=True) / (intervals * site.interval_s)
    return Measure(
        "the same with a history, 30 receivers and 60 emitters, in real time",
        100 * share,
        "% of a core",
    )


def _seconds(site: Site, scenes: Scenes, intervals: int, history: bool = False) -> float:
    tag = frame.model_tag(open_model(site).digest)
    frames = [
        frame.encode(*report._replace(interval=i))
        for i in range(intervals)
        for report in scenes[i % len(scenes)]
    ]
    frames += [
        frame.encode(frame.Kind.END, r, tag, intervals, End(0).pack())
        for r in range(len(site.names))
    ]
    items = np.empty((len(frames), REPORT[1]), np.uint8)
    write_reports(items, [0] * len(frames), frames)
    with tempfile.TemporaryDirectory() as folder:

        def prepare() -> Callable[[], object]:
            own = Path(tempfile.mkdtemp(dir=folder))
            return chain(
                blocks.vector_source_b(items.ravel(), False, REPORT[1]),
                semsense.fusion(site, own / "out", history=own / "h.sqlite" if history else ""),
            )

        return cpu_seconds(prepare)[0]
