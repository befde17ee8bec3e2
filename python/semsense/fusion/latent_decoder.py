"""The decoder of a model that sends latents, as `compact` and the paper's do."""

from collections.abc import Sequence

import numpy as np
import scipy

from semsense.errors import SemsenseError
from semsense.fusion.found import FOUND, Closed, Found
from semsense.fusion.knowledge import Knowledge
from semsense.locating.likelihood import CLIPPED_DOUBT_DB, Readings
from semsense.locating.prior import Prior
from semsense.models import Model, MonitorManifest
from semsense.receiver.quantizer import Quantizer
from semsense.report.frame import Frame
from semsense.values import ALWAYS, Span


class WrongReceivers(SemsenseError):
    """The decoder takes a fixed number of reports."""


class LatentDecoder:
    tuning = None  # its signals are too wide to show a tuning error

    def __init__(self, model: Model[MonitorManifest], receivers: int) -> None:
        assert model.manifest.quantizer
        self._network, self._receivers = model.network("decoder"), receivers
        self.quantizer = Quantizer(model.manifest.quantizer)
        fixed = self._network.shapes["latents"][1]
        if isinstance(fixed, int) and fixed != receivers:
            raise WrongReceivers(
                f"model '{model.name}' takes exactly {fixed} receivers, not {receivers}"
            )

    def decode(self, batch: Sequence[Closed], known: Knowledge) -> list[Found]:
        at = (
            [row for row, (_, reports) in enumerate(batch) for _ in reports],
            [r for _, reports in batch for r in reports],
        )
        frames = [f for _, reports in batch for f in reports.values() if isinstance(f, Frame)]
        alive, clipped = np.zeros((2, len(batch), self._receivers), bool)
        latents = np.zeros((*alive.shape, self.quantizer.size), np.float32)
        alive[at], clipped[at] = True, [frame.clipped for frame in frames]
        latents[at] = self.quantizer.latents(
            self.quantizer.fields.unpack([f.payload for f in frames])
        )
        return self.separate(
            latents, alive, known.layout.positions_m, known.prior, known.span, clipped
        )

    def separate(
        self,
        latents: np.ndarray,
        alive: np.ndarray,
        receivers_m: np.ndarray,
        prior: Prior,
        span: Span,
        clipped: np.ndarray | None = None,
    ) -> list[Found]:
        """`latents` is [batch, receivers, size]; `alive` and `clipped` are [batch, receivers].

        `alive` is False where a report is missing. `receivers_m` is [receivers, 2] or has a batch too.
        """
        corner, far = np.transpose([prior.x_m, prior.y_m])
        positions = np.broadcast_to((receivers_m - corner) / (far - corner), (*alive.shape, 2))
        existence, *rest = self._network(
            latents=latents * alive[..., None],
            alive=alive.astype(np.float32),
            positions=np.nan_to_num(positions).astype(np.float32),
        )
        rows, slots = np.nonzero((existence > 0) & alive.any(1, keepdims=True))
        table, parts = np.zeros(len(rows), FOUND), np.searchsorted(rows, np.arange(len(alive) + 1))
        own = [
            slice(first, end)
            for first, end in zip(parts[:-1].tolist(), parts[1:].tolist(), strict=True)
        ]
        if len(rest) == 1:
            table["confidence"] = scipy.special.expit(existence[rows, slots])
            places_m = rest[0][rows, slots] * (far - corner) + corner
            return [Found(table[part], places_m=places_m[part]) for part in own]

        slots = slots[np.lexsort((rest[0][rows, slots], rows))]
        center, width, snr_db, below_db, above_db = (
            values[rows, slots].astype(float) for values in rest
        )
        table["freq_hz"], table["width_hz"] = (
            span.center_hz + center * span.width_hz,
            width * span.width_hz,
        )
        table["confidence"], table["on"] = scipy.special.expit(existence[rows, slots]), ALWAYS
        snr_db[~alive[rows]] = np.nan
        if clipped is not None:
            below_db += CLIPPED_DOUBT_DB[0] * clipped[rows]
            above_db += CLIPPED_DOUBT_DB[1] * clipped[rows]
        readings = Readings(snr_db + 10 * np.log10(span.width_hz), below_db, above_db)
        return [Found(table[part], readings.rows(part)) for part in own]
