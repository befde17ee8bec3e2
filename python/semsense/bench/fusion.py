"""The fusion block with its JSON output, at the usual size and at ten times it."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from gnuradio import blocks, semsense
from gnuradio.semsense._streams import REPORT, write_reports

from semsense.bench import Measure, cpu_seconds
from semsense.bench.flowgraphs import chain
from semsense.receiver.encoder import Encoder
from semsense.receiver.features import FeatureExtractor
from semsense.report import frame
from semsense.report.control import End
from semsense.simulate import field, town
from semsense.simulate.site import SimulatedSite, field_site, site_for
from semsense.site import Site


def payloads(site: Site, heard: Callable[[int, int], np.ndarray], scenes: int) -> list[list[bytes]]:
    """[scenes][receivers], from what each receiver hears in each scene."""
    model = site.open_model()
    encoder, extractor = (
        Encoder(model),
        FeatureExtractor(model.manifest.features, site.band.sample_rate or 0, site.interval_s),
    )
    return [
        [
            frame.decode(encoder.reports(*extractor.push(heard(r, scene)))[0]).payload
            for r in range(len(site.names))
        ]
        for scene in range(scenes)
    ]


def measure(scale: float) -> list[Measure]:
    def speed(
        site: Site, heard: Callable[[int, int], np.ndarray], scenes: int, intervals: int
    ) -> float:
        intervals = max(2, round(intervals * scale))
        return intervals / _seconds(site, payloads(site, heard, min(scenes, intervals)), intervals)

    def simulated(
        kind: str, receivers: int, scenes: int, intervals: int, side_m: float = 0
    ) -> float:
        settings = site_for(kind, 1, receivers, "synthetic:intervals=1")
        heard = SimulatedSite(Site.model_validate(settings), 1, kind).heard
        wider = (
            {"area": {key: [-side_m / 2, side_m / 2] for key in ("x_m", "y_m")}} if side_m else {}
        )
        return speed(Site.model_validate(settings | wider), heard, scenes, intervals)

    def crowded(r: int, scene: int) -> np.ndarray:
        emitters = field.draw_emitters(np.random.default_rng(scene), 40)
        return field.FieldScene(1, scene, emitters=emitters, baseband=town.recorded).heard(
            r, town.RECEIVERS[r]
        )

    unit, usual = "intervals/CPU-s", simulated("town", 8, 20, 500)
    return [
        Measure(
            "fusion block, compact, 4 receivers",
            simulated("reference", 4, 1500, 6000),
            unit,
            "the paper's rate",
            1000.0,
        ),
        Measure("fusion block, field, 8 receivers", usual, unit, "real time", 10.0),
        Measure("the same, 80 receivers", simulated("town", 80, 3, 60), unit, "8 receivers", usual),
        Measure(
            "the same, 10 times the area's side",
            simulated("town", 8, 20, 500, 20_000),
            unit,
            "2 km",
            usual,
        ),
        Measure(
            "the same, 40 emitters",
            speed(
                Site.model_validate(field_site(town.RECEIVERS, "synthetic:intervals=1")),
                crowded,
                1,
                100,
            ),
            unit,
            "4 emitters",
            usual,
        ),
    ]


def _seconds(site: Site, scenes: list[list[bytes]], intervals: int) -> float:
    tag = frame.model_tag(site.open_model().digest)
    frames = [
        frame.encode(frame.Kind.LATENTS, r, tag, i, payload)
        for i in range(intervals)
        for r, payload in enumerate(scenes[i % len(scenes)])
    ]
    frames += [
        frame.encode(frame.Kind.END, r, tag, intervals, End(intervals).pack())
        for r in range(len(site.names))
    ]
    items = np.empty((len(frames), REPORT[1]), np.uint8)
    write_reports(items, [0] * len(frames), frames)
    with tempfile.TemporaryDirectory() as folder:
        return cpu_seconds(
            lambda: chain(
                blocks.vector_source_b(items.ravel(), False, REPORT[1]),
                semsense.fusion(site, Path(folder, "out"), True),
            )
        )[0]
