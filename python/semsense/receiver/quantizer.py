"""The uniform quantizer between encoder and report."""

import numpy as np

from semsense.models import QuantizerRanges
from semsense.report.bits import BitFields


class Quantizer:
    """Maps each latent's range, `low` to `high`, onto its bits. Values beyond it are clipped."""

    def __init__(self, ranges: QuantizerRanges) -> None:
        self.size = len(ranges.low)
        bits = np.broadcast_to(ranges.bits, self.size)
        self.fields = BitFields(bits)
        self._top = 2**bits - 1
        self._low = np.array(ranges.low, np.float32)
        self._step = ((np.array(ranges.high, np.float32) - self._low) / self._top).astype(
            np.float32
        )

    def codes(self, latents: np.ndarray) -> np.ndarray:
        return np.rint((latents - self._low) / self._step).clip(0, self._top).astype(np.uint16)

    def latents(self, codes: np.ndarray) -> np.ndarray:
        return self._low + self._step * codes.astype(np.float32)
