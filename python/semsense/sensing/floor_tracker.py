"""Follows the noise floor from slot to slot, as one gain times a level for each group of bins.

A group's quiet level is the mean of its idle slots. Where that stands above the floor's smooth
shape, a signal is always on there, and the shape serves instead.

A group's worth is how many independent values of noise its power in one slot averages, so noise
alone varies by one part in the square root of that. Guards are the groups between channels.
"""

from typing import NamedTuple

import numpy as np

from semsense.dsp.jit import kernel
from semsense.sensing.floor_shape import fit_floor_db

_RIPPLE_DB = 0.4  # how far a true floor may stand above its fitted shape
_FIT_DB = 0.3  # and how far from it a quiet level may be, besides chance, to count in the fit
_DB = 10 / np.log(10)

# In slots.
_MEMORY, _GAIN_MEMORY = 2000, 32
_REFIT_SLOTS, _STALE_REFIT_SLOTS = 512, 16
_SHAPE_SLOTS = 4  # what the shape is as good as, since it rests on many channels

# In standard deviations of noise alone.
_GATE, _GROUP_GATE = 3.2, 3.7  # beyond it, a channel or a group holds a signal and is not learned
_RESTART = -4.5  # below it, what was learned so far was a signal
_ALWAYS_ON, _GROUP_ALWAYS_ON = 3, 4  # of a quiet level above the shape and its ripple
_FIT_CHANCE = 2.5
_EXPLAINED = 2  # within it, a gain explains a group's power
_QUIETEST_LOW, _QUIETEST_HIGH = -4.5, 1.5  # where the quietest groups are if the gain is unchanged
_JUMP = 4.5  # an error in the gain beyond it is taken whole, and not averaged in
_CHANNELS_ROSE, _GUARDS_ROSE, _ROSE_LESS = 0.5, 2.5, -3.5

_QUIETEST_ONE_IN = 14  # groups; so many must be free of signals to show a step in the gain
_LEAST_MOVED = 0.12  # of the bins must agree on a step
_SMALL_RISE = 1.5  # the largest, as a factor
_JUMPS = 3  # in one slot

_FACTOR, _SLOTS = range(2)  # the gain, and how many slots it averages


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
        # Each group's quiet level, how many slots that averages, and the shape there.
        self._quiet, self._count, self._shape = np.ones((3, len(groups.bins)))
        self.shape_db = np.zeros(len(groups.bins))  # the floor in each group, below its highest
        self._low = np.zeros(len(groups.bins), bool)  # far below its quiet level in the last slot
        self._gain = np.ones(2)
        self._slots = self._fitted = 0
        self._stale = False  # whether a quiet level has started again since the fit

    @property
    def gain(self) -> float:
        """Of the whole floor, since the first slot."""
        return float(self._gain[_FACTOR])

    def follow(self, power: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Take a slot's mean power in each group.

        Gives the floor in each group, how many slots each channel's floor rests on, and the factor
        of a step in the gain, or 1.
        """
        if not self._slots:
            self._quiet[:] = power
        # At first the shape is fitted again each time that the slots behind it have doubled.
        wait = min(self._fitted, _STALE_REFIT_SLOTS if self._stale else _REFIT_SLOTS)
        if self._slots - self._fitted >= wait:
            self._fit_shape()
        floor, slots = _floor(self._quiet, self._count, self._shape, self._groups)
        step = _follow_gain(power, floor, self._gain, self._count, self._groups)
        if self._slots and step == 1:
            self._stale |= _learn(
                power / self._gain[_FACTOR], self._quiet, self._count, self._low, self._groups
            )
        self._slots += 1
        return floor * self._gain[_FACTOR], slots, step

    def _fit_shape(self) -> None:
        chance_db = _FIT_CHANCE * _DB / np.sqrt(self._groups.worth * self._count)
        quiet_db, tolerance_db = _DB * np.log(self._quiet), np.hypot(_FIT_DB, chance_db)
        self._shape = 10 ** (fit_floor_db(self._groups.across, quiet_db, tolerance_db) / 10)
        self.shape_db = _DB * np.log(self._shape / self._shape.max())
        self._fitted, self._stale = self._slots, False


@kernel()
def span_means(values: np.ndarray, groups: Groups) -> np.ndarray:
    """From a value for each group to their mean in each channel; 1 for a channel with no group."""
    bins, spans = groups.bins, groups.spans
    out = np.ones(len(spans))
    for c in range(len(spans)):
        total = weight = 0.0
        for g in range(spans[c, 0], spans[c, 1]):
            total += values[g] * bins[g]
            weight += bins[g]
        if weight:
            out[c] = total / weight
    return out


@kernel()
def _deviations(ratio: np.ndarray, worth: np.ndarray) -> np.ndarray:
    """Ratios of noise power to its mean, as standard normal values (Wilson and Hilferty)."""
    return (np.cbrt(ratio) - 1 + 1 / (9 * worth)) * 3 * np.sqrt(worth)


@kernel()
def _from_floor(ratio: np.ndarray, worth: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Likewise, for ratios to a floor that is itself the mean of only `count` slots."""
    return _deviations(ratio, worth) / np.sqrt(1 + 1 / count)


@kernel()
def _noise_only(
    power: np.ndarray, floor: np.ndarray, count: np.ndarray, groups: Groups
) -> tuple[np.ndarray, np.ndarray]:
    """Groups that look like the floor, and those far below it; each judged alone and by channel."""
    spans = groups.spans
    alone = _from_floor(power / floor, groups.worth, count)
    alike, below = alone < _GROUP_GATE, alone < _RESTART
    ratio = span_means(power, groups) / span_means(floor, groups)
    together = _from_floor(ratio, groups.span_worth, span_means(count, groups))
    for c in range(len(spans)):
        if together[c] > _GATE:
            alike[max(spans[c, 0] - 1, 0) : spans[c, 1] + 1] = False  # with the guards
        elif together[c] < _RESTART:
            below[spans[c, 0] : spans[c, 1]] = True
    return alike & ~below, below


@kernel()
def _floor(
    quiet: np.ndarray, count: np.ndarray, shape: np.ndarray, groups: Groups
) -> tuple[np.ndarray, np.ndarray]:
    """The floor in each group, before the gain; and how many slots each channel's rests on."""
    spans, ripple = groups.spans, 10 ** (_RIPPLE_DB / 10)
    highest = shape * (ripple + _GROUP_ALWAYS_ON / np.sqrt(groups.worth * count))
    floor = np.where(quiet > highest, shape, quiet)
    slots = span_means(count, groups)
    above = span_means(quiet, groups) / span_means(shape, groups)
    for c in range(len(spans)):
        always_on = above[c] > ripple + _ALWAYS_ON / np.sqrt(groups.span_worth[c] * slots[c])
        span = slice(spans[c, 0], spans[c, 1])
        floor[span] = shape[span] if always_on else quiet[span]
        if always_on:
            slots[c] = max(slots[c], _SHAPE_SLOTS)
    return floor, slots


@kernel()
def _follow_gain(
    power: np.ndarray, floor: np.ndarray, gain: np.ndarray, count: np.ndarray, groups: Groups
) -> float:
    """Update `gain`. Gives the factor of a step, or 1."""
    ratio = power / (floor * gain[_FACTOR])
    step = _step(ratio, count, groups)
    change = _small_rise(ratio, groups) if step == 1 else step
    if change != 1:
        gain[_FACTOR], gain[_SLOTS] = gain[_FACTOR] * change, 1
    # The groups that hold only noise then correct it. After a jump, those may be others.
    for _ in range(_JUMPS):
        alike = _noise_only(power / gain[_FACTOR], floor, count, groups)[0]
        total = groups.worth[alike].sum()
        if not total:
            break
        error = (power / (floor * gain[_FACTOR]) * groups.worth)[alike].sum() / total - 1
        jumped = abs(error) > _JUMP * np.sqrt((1 + 1 / gain[_SLOTS]) / total)
        gain[_SLOTS] = 1 if jumped else min(gain[_SLOTS] + 1, _GAIN_MEMORY)
        gain[_FACTOR] *= 1 + error / gain[_SLOTS]
        if not jumped:
            break
    return step


@kernel()
def _step(ratio: np.ndarray, count: np.ndarray, groups: Groups) -> float:
    """The factor of a plain step in the gain, or 1. `ratio` is each group's power over its floor."""
    bins, worth = groups.bins, groups.worth
    deviation = _from_floor(ratio, worth, count)
    # Signals only add power, so the quietest groups tell the gain.
    rank = max(1, len(ratio) // _QUIETEST_ONE_IN)
    if _QUIETEST_LOW < np.partition(deviation, rank)[rank] < _QUIETEST_HIGH:
        return 1.0
    by_chance = np.maximum(1 - 1 / np.sqrt(worth), 0.3)  # the quietest are about a deviation low
    level = np.partition(ratio / by_chance, rank)[rank]
    moved = bins[np.abs(_deviations(ratio / level, worth)) < _EXPLAINED].sum()
    stayed = bins[np.abs(deviation) < _EXPLAINED].sum()
    return level if moved > max(stayed, _LEAST_MOVED * bins.sum()) else 1.0


@kernel()
def _small_rise(ratio: np.ndarray, groups: Groups) -> float:
    """A step of a fraction of a dB looks like weak signals everywhere, but it lifts the guards too."""
    spans, guards = groups.spans, groups.worth.copy()
    for c in range(len(spans)):
        guards[spans[c, 0] : spans[c, 1]] = 0
    if not guards.sum():
        return 1.0
    level = (ratio * guards).sum() / guards.sum()
    guards_rose = 1 + _GUARDS_ROSE / np.sqrt(guards.sum()) < level < _SMALL_RISE
    seen = spans[:, 1] > spans[:, 0]
    channels, worth = span_means(ratio, groups)[seen], groups.span_worth[seen]
    # Skirts lift the guards as well, but leave an idle channel where it was.
    channels_rose = _deviations(channels, worth).min() > _CHANNELS_ROSE
    alike = _ROSE_LESS < _deviations(channels / level, worth).min() < _EXPLAINED
    return level if guards_rose and channels_rose and alike else 1.0


@kernel()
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
