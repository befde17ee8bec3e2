"""Training of the `field` decoder, on the reports that a trained encoder gives.

It never sees a position, so one model serves every site.
"""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from semsense import bands
from semsense.bands import TONE_HZ
from semsense.fusion import candidates
from semsense.fusion.ledger import Ledger
from semsense.models import SHIPPED, MonitorManifest, load_network
from semsense.receiver.detector import Detector
from semsense.receiver.features import FeatureExtractor
from semsense.report import detections as payload
from semsense.simulate.air import Air
from semsense.training.export import write_manifest, write_network
from semsense.training.task import Task
from semsense.training.town_data import FEATURES, from_towns, training_town
from semsense.values import ALWAYS, Report, Span

_INTERVALS, _SUBSETS = 6, 5  # of each town
_WITHIN_DB = 6.0  # a signal is a station's if their powers agree as well as this


def _layers(inputs: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, outputs))


class FieldDecoder(nn.Module):
    """A deep set over each candidate's witnesses. Gives the logit that it is an emitter."""

    def __init__(self, width: int = 48) -> None:
        super().__init__()
        self.alone = _layers(candidates.VIEW_SIZE + candidates.WHOLE_SIZE, 64, width)
        self.context = nn.Linear(2 * width, width)
        self.together = _layers(width, width, width)
        self.verdict = _layers(2 * width + candidates.WHOLE_SIZE, 96, 1)

    def forward(self, views: Tensor, wholes: Tensor) -> Tensor:
        present = views[..., :1]

        def pooled(x: Tensor) -> Tensor:
            x = F.relu(x) * present
            return torch.cat([x.sum(1) / 3, x.amax(1)], 1)

        x = self.alone(torch.cat([views, wholes[:, None].expand(-1, views.shape[1], -1)], 2))
        x = x + self.together(F.relu(x + self.context(pooled(x))[:, None]))
        return 2 * self.verdict(torch.cat([pooled(x), wholes], 1))[:, 0]


def _examples(encoder: Path, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Views, wholes and truth of the candidates in a few intervals, for several sets of receivers."""
    air, rng = Air(training_town(seed)), np.random.default_rng(seed)
    town, first = air.town, int(rng.integers(round(6 / air.town.interval_s)))
    span, count = Span.around(town.center_hz, town.sample_rate), len(town.flaws)
    extractor = FeatureExtractor(FEATURES, town.sample_rate, town.interval_s)
    detectors = [
        Detector(load_network(encoder.read_bytes()), span, extractor.framing) for _ in range(count)
    ]
    heard = []
    for interval in range(first, first + _INTERVALS):
        arrived, reports = [air.heard(r, interval) for r in range(count)], []
        for detector, own in zip(detectors, arrived, strict=True):
            (report,) = detector.reports(extractor.push(own.iq)[1])
            parts = [
                payload.unpack(data, extractor.clipping > 0.004).report
                for data in payload.pack(report)
            ]
            reports.append(_unsteady(rng, payload.join(parts), seed % 6 == 0))
        truth = np.array(
            [(town.center_hz + s.burst.center_hz, s.burst.width_hz) for s in air.sent(interval)]
        ).reshape(-1, 2)
        gains = np.array(
            [
                f.response((truth[:, 0] - town.center_hz) / town.sample_rate)
                + 10 ** (f.stopband_db / 10)
                for f in town.flaws
            ]
        )
        powers_db = 10 * np.log10(
            np.array([a.powers for a in arrived]) / gains * town.sample_rate + 1e-9
        )
        heard.append((interval, reports, truth, powers_db))
    shifts_hz = np.array([own.shift_hz for own in arrived])

    made = []
    for size in [count, *rng.integers(1, count + 1, _SUBSETS - 2), 1]:
        kept, ledgers = rng.permutation(count)[:size], [Ledger(r) for r in range(count)]
        learned_hz = shifts_hz + rng.normal(0, rng.choice([30, 100, 300]), count)
        for interval, reports, truth, powers_db in heard:
            alive = kept[: 1 + rng.binomial(size - 1, rng.choice([1, 1, 0.7]))]
            now = candidates.hear(ledgers, interval, {r: reports[r] for r in alive.tolist()})
            now.signals["tuned_hz"] = now.signals["freq_hz"] - learned_hz[now.signals["receiver"]]
            found = candidates.gather(now)
            made.append(
                (
                    found.views.astype(np.float16),
                    found.wholes,
                    _real(found, now.signals, truth, powers_db),
                )
            )
    views, wholes, real = map(np.concatenate, zip(*made, strict=True))
    return views, wholes, real


def _unsteady(rng: np.random.Generator, report: Report, fluttering: bool) -> Report:
    """With on/off patterns that differ between receivers, as the simulator's do not.

    A clock that is a few ms off moves an edge by a slice. On a moving path, slices fade at random.
    """
    on, count = report.detections["on"], len(report.detections)
    moved = on << 1 if rng.random() < 0.5 else on >> 1
    on |= np.where(rng.random(count) < 0.25, moved, 0) & ALWAYS
    if fluttering:
        faded = on & (rng.integers(ALWAYS, size=count) | rng.integers(ALWAYS, size=count))
        on[:] = np.where((faded > 0) & (report.detections["width_hz"] > TONE_HZ), faded, on)
    return report


def _real(
    found: candidates.Candidates, signals: np.ndarray, truth: np.ndarray, powers_db: np.ndarray
) -> np.ndarray:
    """Each true burst makes one candidate real: the best heard of those that have its band and power."""
    real = np.zeros(len(found.table), np.float32)
    for k, (freq_hz, width_hz) in enumerate(truth):
        agrees = np.abs(signals["power_db"] - powers_db[signals["receiver"], k]) < _WITHIN_DB
        support = np.bincount(found.owners, agrees * (signals["confidence"] + 0.05), len(real))
        fits = [
            (fit * support[c], c)
            for c in np.flatnonzero(
                (np.abs(found.table["freq_hz"] - freq_hz) < width_hz + bands.BLUR_HZ)
                & (support > 0)
                & (real == 0)
            )
            if (
                fit := bands.alike(
                    found.table[c]["freq_hz"], found.table[c]["width_hz"], freq_hz, width_hz
                )
            )
            > 0.3
        ]
        if fits:
            real[max(fits)[1]] = 1
    return real


class Field(Task):
    def __init__(self, seed: int, towns: int, encoder: str = "") -> None:
        """`encoder` is a folder that FieldEncoder wrote; by default the shipped model's."""
        super().__init__()
        self.decoder = FieldDecoder()
        self._encoder = (Path(encoder) if encoder else SHIPPED / "field") / "encoder.onnx"
        self._seed, self._towns = seed, towns

    def prepare(self, cache: Path) -> None:
        made = from_towns(partial(_examples, self._encoder), self._seed, self._towns)
        self._pool = dict(
            zip(
                ("views", "wholes", "real"),
                map(np.concatenate, zip(*made, strict=True)),
                strict=True,
            )
        )

    def batches(
        self, rng: np.random.Generator, size: int, done: float
    ) -> list[dict[str, np.ndarray]]:
        rows = rng.integers(len(self._pool["real"]), size=size)
        return [{name: values[rows] for name, values in self._pool.items()}]

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        logits, real = self.decoder(batch["views"].float(), batch["wholes"]), batch["real"]
        listed = logits > 0
        return {
            "existence": F.binary_cross_entropy_with_logits(logits, real),
            "missed": (real * ~listed).sum() / real.sum().clamp(min=1),
            "ghosts": ((1 - real) * listed).sum() / real.sum().clamp(min=1),
        }

    def export(self, folder: Path) -> None:
        batch = self.example(64)
        write_network(
            folder / "decoder.onnx",
            self.decoder,
            {"views": (batch["views"].float(), 1), "wholes": (batch["wholes"], 1)},
        )
        shutil.copyfile(self._encoder, folder / "encoder.onnx")
        write_manifest(folder, MonitorManifest(format=2, features=FEATURES, decoder="detections"))
