"""A receiver's noise floor as it is when nothing disturbs it, and how far the noise is above that.

The gain is fixed, so a rise is never the floor: it is a jammer, or the neighbourhood's noise.
"""

import numpy as np

RISE_DB = 2.5  # the least that counts
_SETTLING, _MEMORY = 2, 200  # intervals
_FALLS = 3  # intervals in a row, before a lower floor is believed
_DRIFT_DB = 1.5
_OVERLOAD_DB = 15.0


class RememberedFloor:
    """Takes each interval's floor by cell of frequency, as an encoder estimates it."""

    def __init__(self) -> None:
        self.floor_db = np.empty(0)
        self.overloaded = False  # whether a rise is better explained by a strong signal
        self._was_risen = False
        self._count = self._falls = 0
        self._calm_power = 0.0  # all that the receiver heard, when its noise was last usual

    def follow(self, now_db: np.ndarray, covered: np.ndarray, power: float) -> np.ndarray:
        """How far each cell is above its floor, in dB.

        Cells that a wide signal has `covered` say little. `power` is the mean of the spectrum.
        """
        self._count += 1
        if self._count <= _SETTLING:
            self.floor_db, self._calm_power = now_db.astype(float), power
        above_db = now_db - self.floor_db
        seen = ~covered if covered.mean() < 0.9 else np.ones_like(covered)
        low_db, high_db = np.sort(above_db[seen])[(seen.sum() * np.array([0.3, 0.7])).astype(int)]
        # A strong signal that compresses the receiver lowers its noise too, but only while it lasts.
        fell = low_db < -_DRIFT_DB and power < 2 * self._calm_power
        self._falls = (self._falls + 1) * fell
        if self._falls >= _FALLS:
            self.floor_db[seen] += np.minimum(above_db[seen], 0)
            self.floor_db[~seen] += min(np.median(above_db[seen]), 0)
            self._count, self._falls = _SETTLING, 0
        elif low_db > -_DRIFT_DB and high_db < _DRIFT_DB:
            usual = seen & (above_db < RISE_DB)
            self.floor_db[usual] += above_db[usual] / min(self._count, _MEMORY)
            self._calm_power = power
        risen = np.maximum(10 ** (now_db / 10) - 10 ** (self.floor_db / 10), 0).mean()
        # A signal that keys up later does not explain a rise that was there before it.
        loud = bool(power - self._calm_power > risen * 10 ** (_OVERLOAD_DB / 10))
        self.overloaded = loud and (self.overloaded or not self._was_risen)
        self._was_risen = bool(high_db > RISE_DB)
        return now_db - self.floor_db
