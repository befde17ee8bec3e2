"""Whether a band is as it was, so that the encoder's network need not look at it again."""

import math

import numpy as np

_LONGEST = 10  # intervals, after which the network looks again anyway
_TAIL = 4.3  # times the bins; it sets limits that noise passes in about one interval of ten
_POOLED = 4  # each width that is tested is this many times the last, in bins
_CORRELATED = 2.8  # the bins that the window makes as good as one


class Stillness:
    """Compares each interval's spectrum with the mean of those since the last change."""

    def __init__(self, frames: int) -> None:
        self._frames, self._count, self._usual = frames, 0, np.empty(0, np.float32)

    def holds(self, slices: np.ndarray, possible: bool) -> bool:
        """`slices` is [slices, bins] of power. Unless it is `possible`, a new mean begins."""
        mean = slices.mean(0) + np.float32(1e-30)
        if possible and 0 < self._count < _LONGEST and self._is_usual(slices, mean):
            self._count += 1
            self._usual += (mean - self._usual) / self._count
            return True
        self._count, self._usual = 1, mean
        return False

    def _is_usual(self, slices: np.ndarray, mean: np.ndarray) -> bool:
        """The whole interval shows faint changes, and its slices show short bursts."""
        unsure = 1 / (self._frames * self._count)  # the variance of the usual, over its square
        return _is_noise(mean / self._usual, 1 / self._frames + unsure) and _is_noise(
            slices / self._usual, len(slices) / self._frames + unsure
        )


def _is_noise(ratios: np.ndarray, variance: float) -> bool:
    """Whether they are near 1 over every width. `variance` is that of one."""
    bins, deviations = 1, math.sqrt(2 * math.log(_TAIL * ratios.shape[-1]))
    while (cells := ratios.shape[-1] // _POOLED) > 1:
        ratios = sum(ratios[..., k::_POOLED][..., :cells] for k in range(_POOLED))  # type: ignore[assignment]
        bins *= _POOLED
        # The cube root of a sum of powers is close to Gaussian.
        spread = (variance * _CORRELATED / (bins + 1) / 9) ** 0.5
        low, high = (1 - spread**2 + sign * deviations * spread for sign in (-1, 1))
        if not bins * low**3 < ratios.min() <= ratios.max() < bins * high**3:
            return False
    return True
