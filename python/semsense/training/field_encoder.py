"""Training of the `field` encoder: to find each signal that shows, and the floor under them."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from semsense.dsp.jit import kernel
from semsense.receiver import proposals
from semsense.receiver.features import FeatureExtractor
from semsense.receiver.proposals import (
    CENTER,
    FLOOR_STRIDE,
    LOBE,
    LOG_WIDTH,
    LOGIT,
    SHARE_DB,
    STRIDES,
)
from semsense.simulate.air import Air, Arrived
from semsense.training.export import write_network
from semsense.training.field_network import FieldNetwork
from semsense.training.task import Task
from semsense.training.town_data import FEATURES, from_towns, training_town

_RECEIVERS, _INTERVALS = 3, 2  # of each town
_MOST_LABELS = 160
_PLAIN, _FAINT = 8.0, 4.0  # in standard deviations: a signal must be found, and may be
_FILLS = 0.85  # a signal wider than this share of the band is a rise of the floor
_CELLS_WIDE = 2.5, 10.0  # the widths that a level proposes, in strides
# A label's first column, and a cell's target's: how it counts.
NOTHING, EITHER, SIGNAL = 0, 1, 2


def _examples(seed: int) -> list[dict[str, np.ndarray]]:
    air, made = Air(training_town(seed, _RECEIVERS)), []
    town = air.town
    extractor = FeatureExtractor(FEATURES, town.sample_rate, town.interval_s)
    size, _, frames = extractor.framing
    for interval in (
        np.random.default_rng(seed).integers(round(8 / town.interval_s), size=_INTERVALS).tolist()
    ):
        for r, flaws in enumerate(town.flaws):
            arrived = air.heard(r, interval)
            slices = extractor.push(arrived.iq)[1][0] / np.float32(10 ** (flaws.noise_dbfs / 10))
            labels, floor = _label(air, r, interval, arrived, slices, frames)
            floor_db = proposals.padded_db(floor).reshape(-1, FLOOR_STRIDE).mean(1)
            made.append(
                {
                    "levels_db": proposals.padded_db(slices).astype(np.float16),
                    "framing": proposals.framing_input(size, frames, town.sample_rate / size),
                    "labels": labels,
                    "floor_db": floor_db,
                }
            )
    return made


def _label(
    air: Air, receiver: int, interval: int, arrived: Arrived, slices: np.ndarray, frames: int
) -> tuple[np.ndarray, np.ndarray]:
    """Rows as proposals have them, with the receiver's own lines as signals; and the floor by bin."""
    town, radio, size = air.town, air.radio(receiver), slices.shape[1]
    across = (np.arange(size) - size // 2) / size
    floor = radio.floor(interval * town.interval_s)[np.rint(across * air.samples).astype(int)]
    rows = [
        (frequency * size, 0.0, 10 ** (level_db / 10), 1.0)
        for frequency, level_db in radio.flaws.lines
    ]
    for (_, burst, _), power in zip(air.sent(interval), arrived.powers, strict=True):
        center, width = (
            np.array([burst.center_hz + arrived.shift_hz, burst.width_hz]) / town.sample_rate
        )
        if width > _FILLS:
            passed = radio.flaws.response(across)
            floor = floor + power * passed / passed.mean()
        else:
            rows.append((center * size, width * size, power, burst.duty))
    centers, widths, powers, duties = np.array(rows).reshape(-1, 4).T.copy()
    centers, widths, powers = (
        (centers + size / 2) % size - size / 2,
        np.hypot(widths, 1),
        powers * size,
    )
    shows = np.ones(len(rows), bool)
    totals = np.ones(len(rows))
    for _ in range(2):  # only those that show are left out of a wider one's power
        totals[shows] = proposals.band_powers(slices, centers[shows], widths[shows]).mean(1)
        shows = powers > 0.1 * totals
    ratio = (
        powers
        / np.maximum(totals - powers, 0.01 * powers + 1e-9)
        / np.sqrt(np.maximum(duties, 1 / 8))
    )
    # However long it is averaged, a faint wide signal looks like ripple.
    deviations = np.minimum(ratio * np.sqrt(frames * (widths + 2 * LOBE) / 2), _PLAIN * ratio / 0.5)
    kinds = (deviations > _FAINT).astype(int) + (deviations > _PLAIN)
    shares_db = 10 * np.log10(np.maximum(powers / totals, 1e-3))
    found = np.stack([kinds, centers, np.log(widths), shares_db], 1)[np.argsort(-deviations)]
    labels = np.zeros((_MOST_LABELS, 4), np.float32)
    labels[: len(found)] = found[:_MOST_LABELS]
    # A receiver that compresses lowers its own noise too.
    squeezed = np.quantile(np.convolve(slices.mean(0) / floor, np.ones(16) / 16, "valid"), 0.2)
    return labels, floor * min(1.1 * squeezed, 1)


@kernel()
def _targets(labels: np.ndarray, bins: int) -> np.ndarray:
    """[batch, cells, 5]: the label that each cell should propose, and the cell's weight."""
    out = np.zeros((len(labels), sum([bins // stride for stride in STRIDES]), 5), np.float32)
    for b in range(len(labels)):
        for label in labels[b, ::-1]:  # the plainest is written last
            if label[LOGIT] == NOTHING:
                continue
            width, first = np.exp(label[LOG_WIDTH]), 0
            for stride in STRIDES:
                low = _CELLS_WIDE[0] * stride * (stride > STRIDES[0])
                high = _CELLS_WIDE[1] * stride if stride < STRIDES[-1] else np.inf
                if low / 1.6 <= width < high * 1.6:
                    at = (label[CENTER] + bins / 2 + 0.5) / stride - 0.5
                    core, rim = max(0.55, 0.12 * width / stride), max(1.2, 0.3 * width / stride)
                    for cell in range(
                        max(int(at - rim + 1), 0), min(int(at + rim) + 1, bins // stride)
                    ):
                        sure = abs(cell - at) <= core and low <= width < high
                        kind, target = label[LOGIT] if sure else EITHER, out[b, first + cell]
                        if kind >= target[LOGIT]:
                            target[:4] = label
                            target[LOGIT], target[4] = kind, 0.5 / core * (1 if sure else 0.2)
                first += bins // stride
    return out


class FieldEncoder(Task):
    def __init__(self, seed: int, towns: int) -> None:
        super().__init__()
        self.network = FieldNetwork()
        self._seed, self._towns = seed, towns

    def prepare(self, cache: Path) -> None:
        self._pools: dict[int, list[dict[str, np.ndarray]]] = defaultdict(list)
        for examples in from_towns(_examples, self._seed, self._towns):
            self._pools[examples[0]["levels_db"].shape[1]] += examples
        shares = np.array([len(pool) * bins**0.5 for bins, pool in self._pools.items()])
        self._shares = shares / shares.sum()

    def batches(
        self, rng: np.random.Generator, size: int, done: float
    ) -> list[dict[str, np.ndarray]]:
        """`size` is in thousands of bins, from bands of one width."""
        bins = int(rng.choice(list(self._pools), p=self._shares))
        pool = self._pools[bins]
        rows = [
            pool[i] for i in rng.integers(len(pool), size=max(1000 * size // max(bins, 1024), 2))
        ]
        batch = {name: np.stack([row[name] for row in rows]) for name in rows[0]}
        return [batch | {"targets": _targets(batch["labels"], bins)}]

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        found, floor_db = self.network(batch["levels_db"].float(), batch["framing"])
        targets, true_db = batch["targets"], batch["floor_db"]
        kinds, weight = targets[..., LOGIT], targets[..., 4]
        real = kinds == SIGNAL
        doubt = F.binary_cross_entropy_with_logits(
            found[..., LOGIT], real.float(), reduction="none"
        )
        count = (real * weight).sum() + 8  # a batch of empty bands must not count for more
        error = (found - targets[..., :4]).abs()
        width = targets[..., LOG_WIDTH].exp()
        band = 4 * error[..., CENTER] / (width + LOBE) + error[..., LOG_WIDTH]
        return {
            "existence": 3 * (doubt * torch.where(real, weight, kinds == NOTHING)).sum() / count,
            "band": (band * weight).sum() / count,
            "power": 0.4 * (error[..., SHARE_DB] * weight).sum() / count,
            "floor": 0.3 * F.smooth_l1_loss(floor_db, true_db, beta=0.3),
        }

    def export(self, folder: Path) -> None:
        pool = self._pools[max(self._pools)]
        levels_db, framing = (
            torch.as_tensor(np.stack([row[k] for row in pool[:2]])).float()
            for k in ("levels_db", "framing")
        )
        write_network(
            folder / "encoder.onnx",
            self.network,
            {"levels_db": (levels_db, (0, 2)), "framing": (framing, 1)},
        )
