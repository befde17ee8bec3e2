"""Follows the noise floor from slot to slot, as one gain times a level for each group of bins.

A group's quiet level is the mean of its idle slots. Where that stands above the floor's smooth
shape, a signal is always on there, and the shape serves instead.
"""

from typing import NamedTuple

import numba
import numpy as np

from semsense.sensing.floor_shape import fit_floor_db

_RIPPLE_DB = 0.4  # how far a true floor may stand above its fitted shape
_GATE = 3.2  # in standard deviations: beyond it, a value is a signal and is not learned
_RESTART = -4.5  # below it, what was learned so far was a signal
_MEMORY, _GAIN_MEMORY = 2000, 32  # slots
_REFIT_SLOTS = 512
_DB = 10 / np.log(10)


class Groups(NamedTuple):
    """Runs of adjacent bins that tile the passband."""

    across: np.ndarray  # where each lies, from -1 to 1
    bins: np.ndarray  # how many each holds
    worth: np.ndarray  # how many independent values those are worth in a slot
    spans: np.ndarray  # [channels, 2]: each channel's range of groups
    span_worth: np.ndarray


class FloorTracker:
    def __init__(self, groups: Groups) -> None:
        self._groups = groups
        self._quiet, self._count, self._shape = np.ones((3, len(groups.bins)))
        self.shape_db = np.zeros(len(groups.bins))  # the floor in each group, below its highest
        self._low = np.zeros(len(groups.bins), bool)  # far below its quiet level in the last slot
        self._gain = np.array([1.0, 1.0])  # and the slots behind it
        self._slots = self._fitted = 0
        self._stale = False

    @property
    def gain(self) -> float:
        """Of the whole floor, since the first slot."""
        return float(self._gain[0])

    def follow(self, power: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Take a slot's mean power in each group.

        Gives the floor in each group, how many slots each channel's floor rests on, and the factor
        of a step in the gain, or 1.
        """
        if not self._slots:
            self._quiet[:] = power
        since = self._slots - self._fitted
        if since >= min(self._fitted, 16 if self._stale else _REFIT_SLOTS):
            tolerance_db = np.hypot(0.3, 2.5 * _DB / np.sqrt(self._groups.worth * self._count))
            self._shape = 10 ** (
                fit_floor_db(self._groups.across, _DB * np.log(self._quiet), tolerance_db) / 10
            )
            self.shape_db = _DB * np.log(self._shape / self._shape.max())
            self._fitted, self._stale = self._slots, False
        floor, slots = _floor(self._quiet, self._count, self._shape, self._groups)
        step = _follow_gain(power, floor, self._gain, self._count, self._groups)
        if self._slots and step == 1:
            self._stale |= _learn(
                power / self._gain[0], self._quiet, self._count, self._low, self._groups
            )
        self._slots += 1
        return floor * self._gain[0], slots, step


@numba.njit(cache=True, nogil=True)
def span_means(values: np.ndarray, groups: Groups) -> np.ndarray:
    _, bins, _, spans, _ = groups
    out = np.ones(len(spans))
    for c in range(len(spans)):
        total = weight = 0.0
        for g in range(spans[c, 0], spans[c, 1]):
            total += values[g] * bins[g]
            weight += bins[g]
        if weight:
            out[c] = total / weight
    return out


@numba.njit(cache=True, nogil=True)
def _deviations(ratio: np.ndarray, worth: np.ndarray) -> np.ndarray:
    """Ratios of noise power to its mean, as standard normal values (Wilson and Hilferty)."""
    return (np.cbrt(ratio) - 1 + 1 / (9 * worth)) * 3 * np.sqrt(worth)


@numba.njit(cache=True, nogil=True)
def _noise_only(
    power: np.ndarray, floor: np.ndarray, count: np.ndarray, groups: Groups
) -> tuple[np.ndarray, np.ndarray]:
    """Groups that look like the floor, and those far below it; each judged alone and by channel."""
    _, _, worth, spans, span_worth = groups
    alone = _deviations(power / floor, worth) / np.sqrt(1 + 1 / count)
    alike, below = alone < _GATE + 0.5, alone < _RESTART
    ratio = span_means(power, groups) / span_means(floor, groups)
    together = _deviations(ratio, span_worth) / np.sqrt(1 + 1 / span_means(count, groups))
    for c in range(len(spans)):
        if together[c] > _GATE:
            alike[max(spans[c, 0] - 1, 0) : spans[c, 1] + 1] = False  # with the guards
        elif together[c] < _RESTART:
            below[spans[c, 0] : spans[c, 1]] = True
    return alike & ~below, below


@numba.njit(cache=True, nogil=True)
def _floor(
    quiet: np.ndarray, count: np.ndarray, shape: np.ndarray, groups: Groups
) -> tuple[np.ndarray, np.ndarray]:
    _, _, worth, spans, span_worth = groups
    ripple = 10 ** (_RIPPLE_DB / 10)
    floor = np.where(quiet > shape * (ripple + 4 / np.sqrt(worth * count)), shape, quiet)
    slots = span_means(count, groups)
    above = span_means(quiet, groups) / span_means(shape, groups)
    for c in range(len(spans)):
        always_on = above[c] > ripple + 3 / np.sqrt(span_worth[c] * slots[c])
        span = slice(spans[c, 0], spans[c, 1])
        floor[span] = shape[span] if always_on else quiet[span]
        if always_on:
            slots[c] = max(slots[c], 4)  # the shape rests on many channels
    return floor, slots


@numba.njit(cache=True, nogil=True)
def _follow_gain(
    power: np.ndarray, floor: np.ndarray, gain: np.ndarray, count: np.ndarray, groups: Groups
) -> float:
    """Update `gain`. Gives the factor of a step, or 1."""
    _, bins, worth, _, _ = groups
    ratio = power / (floor * gain[0])
    deviation = _deviations(ratio, worth) / np.sqrt(1 + 1 / count)
    rank = max(1, len(ratio) // 14)
    step = 1.0
    # Signals only add power, so the quietest groups tell the gain.
    if not -4.5 < np.partition(deviation, rank)[rank] < 1.5:
        level = np.partition(ratio / np.maximum(1 - 1 / np.sqrt(worth), 0.3), rank)[rank]
        moved = bins[np.abs(_deviations(ratio / level, worth)) < 2].sum()
        if moved > max(bins[np.abs(deviation) < 2].sum(), 0.12 * bins.sum()):
            step = level
            gain[0], gain[1] = gain[0] * level, 1
    rise = _small_rise(ratio, groups)
    if step == 1 and rise > 1:
        gain[0], gain[1] = gain[0] * rise, 1
    for _attempt in range(3):
        alike = _noise_only(power / gain[0], floor, count, groups)[0]
        total = worth[alike].sum()
        if not total:
            break
        error = (power / (floor * gain[0]) * worth)[alike].sum() / total - 1
        jumped = abs(error) > 4.5 * np.sqrt((1 + 1 / gain[1]) / total)
        gain[1] = 1 if jumped else min(gain[1] + 1, _GAIN_MEMORY)
        gain[0] *= 1 + error / gain[1]
        if not jumped:
            break
    return step


@numba.njit(cache=True, nogil=True)
def _small_rise(ratio: np.ndarray, groups: Groups) -> float:
    """A step of a fraction of a dB looks like weak signals everywhere, but it lifts the guards too."""
    _, _, worth, spans, span_worth = groups
    guards = worth.copy()
    for c in range(len(spans)):
        guards[spans[c, 0] : spans[c, 1]] = 0
    if not guards.sum():
        return 1.0
    level = (ratio * guards).sum() / guards.sum()
    seen = spans[:, 1] > spans[:, 0]
    channels = span_means(ratio, groups)[seen]
    # Skirts lift the guards as well, but leave an idle channel where it was.
    all_rose = _deviations(channels, span_worth[seen]).min() > 0.5
    lowest = _deviations(channels / level, span_worth[seen]).min()
    if all_rose and 1 + 2.5 / np.sqrt(guards.sum()) < level < 1.5 and -3.5 < lowest < 2:
        return level
    return 1.0


@numba.njit(cache=True, nogil=True)
def _learn(
    power: np.ndarray, quiet: np.ndarray, count: np.ndarray, low: np.ndarray, groups: Groups
) -> bool:
    """Update the quiet levels. Gives whether any had to start again."""
    alike, below = _noise_only(power, quiet, count, groups)
    again = below & low  # once may be chance
    low[:] = below & ~again
    for g in range(len(power)):
        if alike[g] or again[g]:
            count[g] = 1 if again[g] else min(count[g] + 1, _MEMORY)
            quiet[g] += (power[g] - quiet[g]) / count[g]
    return bool(again.any())
