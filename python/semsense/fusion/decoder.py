"""From the reports of a batch of intervals to their emitters, for a model of any shape."""

from dataclasses import dataclass

import numpy as np

from semsense.errors import SemsenseError
from semsense.fusion.locator import Prior, locate
from semsense.models import Model, MonitorManifest


@dataclass(frozen=True)
class Emitter:
    x_m: float
    y_m: float
    radius_m: float | None  # nine true positions in ten lie within it
    freq_hz: float | None
    bandwidth_hz: float | None
    confidence: float  # that it exists


class WrongReceivers(SemsenseError):
    """The decoder takes a fixed number of reports."""


class Decoder:
    def __init__(self, model: Model[MonitorManifest], prior: Prior, receivers: int) -> None:
        self._network = model.network("decoder")
        if isinstance(fixed := self._network.shapes["latents"][1], int) and fixed != receivers:
            raise WrongReceivers(
                f"model '{model.name}' takes exactly {fixed} receivers, not {receivers}"
            )
        self._by_power = model.manifest.decoder == "powers"
        self._prior = prior
        self._corner = np.array([prior.x_m[0], prior.y_m[0]])
        self._extent = np.array([prior.x_m[1], prior.y_m[1]]) - self._corner

    def __call__(
        self,
        latents: np.ndarray,
        alive: np.ndarray,
        receivers_m: np.ndarray,
        sample_rate: float,
        center_hz: float,
    ) -> list[list[Emitter] | None]:
        """Each interval's emitters, or None where no receiver was heard.

        `latents` is [batch, receivers, size], and `alive` [batch, receivers] is False where a
        report is missing. `receivers_m` is [receivers, 2], or [batch, receivers, 2].
        """
        receivers_m = np.broadcast_to(receivers_m, (*alive.shape, 2))
        existence, *rest = self._network(
            latents=latents * alive[..., None],
            alive=alive.astype(np.float32),
            positions=((receivers_m - self._corner) / self._extent).astype(np.float32),
        )
        heard = alive.any(1)
        found = np.nonzero((existence > 0) & heard[:, None])
        confidence = np.round(1 / (1 + np.exp(-existence[found].astype(float))), 3).tolist()
        if self._by_power:
            center, width, snr_db, below_db, above_db = (values[found] for values in rest)
            snr_db[~alive[found[0]]] = np.nan
            places = locate(self._prior, receivers_m[found[0]], snr_db, below_db, above_db)
            bands = np.stack([center, width], 1).astype(float) * sample_rate + (center_hz, 0)
            rows = np.hstack([places.round(1), bands.round()]).tolist()
        else:
            places = rest[0][found] * self._extent + self._corner
            rows = [[x, y, None, None, None] for x, y in places.round(1).tolist()]

        emitters: list[list[Emitter]] = [[] for _ in alive]
        for i, (x, y, radius, freq, bandwidth), sure in zip(
            found[0].tolist(), rows, confidence, strict=True
        ):
            emitters[i].append(Emitter(x, y, radius, freq, bandwidth, sure))
        return [
            sorted(group, key=lambda e: e.freq_hz or 0) if known else None
            for group, known in zip(emitters, heard, strict=True)
        ]
