"""GNSS stamps along a recording, which say how far its sample clock has strayed."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

_NEAR_S, _FEWEST = 1.0, 4
_SCATTER_S = 1e-6  # stamps that fit a line worse than this have a gap among them


@dataclass(frozen=True, eq=False)
class Stamps:
    start_s: Fraction  # of the recording, in UTC
    into_s: np.ndarray  # each one's place, by the stated sample rate
    errors_s: np.ndarray  # its time, less the start and that

    def error_at(self, time_s: Fraction) -> tuple[float, float] | None:
        """What to add to a time by the stated rate, and how fast that grows. None if it is unsure."""
        at_s = float(time_s - self.start_s)
        near = slice(*np.searchsorted(self.into_s, [at_s - _NEAR_S, at_s + _NEAR_S]))
        away_s, errors_s = self.into_s[near] - at_s, self.errors_s[near]
        if len(away_s) < _FEWEST:
            return None
        slope, error_s = np.polyfit(away_s, errors_s, 1)
        sure = np.abs(errors_s - error_s - slope * away_s).max() < _SCATTER_S
        return (float(error_s), float(slope)) if sure else None
