"""Whether a converter is dead or overdriven, which a spectrum does not show."""

import numpy as np

CLIPPED_SHARE = 0.004
_LOOKS = 512  # samples of an interval
_RAIL = 0.98, 1.01  # full scale; a recording that goes beyond it has no such limit


class Meter:
    def __init__(self, samples: int) -> None:
        self._stride = max(samples // _LOOKS, 1) | 1
        self._samples, self._first, self._varies = 0, 0j, False
        self._looks: list[np.ndarray] = []

    def add(self, iq: np.ndarray) -> None:
        if not self._varies:
            self._first = self._first if self._samples else iq[0]
            # A dead converter repeats one value, which need not be zero.
            self._varies = bool(iq[-1] != self._first or (iq != self._first).any())
        self._looks.append(iq[-self._samples % self._stride :: self._stride].copy())
        self._samples += len(iq)

    def take(self) -> tuple[bool, float]:
        """Since the last call: whether the samples varied, and what share of them clipped."""
        varies, looks = self._varies, self._looks
        self._samples, self._varies, self._looks = 0, False, []
        if not looks:
            return varies, 0.0
        sizes = np.abs(np.concatenate(looks).view(np.float32))
        if not _RAIL[0] <= sizes.max(initial=0) <= _RAIL[1]:
            return varies, 0.0
        return varies, float((np.maximum(sizes[::2], sizes[1::2]) >= _RAIL[0]).mean())
