"""An emitter's pattern of power across the receivers: comparing one with a reading, and learning it.

Shadows make two stations' patterns differ even where their places cannot be told apart. A pattern is
kept twice. The recent one follows a moving emitter, and decides what is the same emitter. The pooled
one gives the position, and restarts from the recent one when the two part.
"""

import math

import numpy as np

from semsense.dsp.jit import kernel
from semsense.fusion.readings import ABOVE, BELOW, POWER
from semsense.locating.likelihood import LIMITED_DB
from semsense.values import Records

# One receiver's part of a pattern. A weight is 1 / a variance, and 0 where nothing is known.
LEVEL_FIELDS = "recent_db", "recent_weight", "pooled_db", "pooled_weight", "below_db", "above_db"
LEVEL = np.dtype([(name, "f8") for name in LEVEL_FIELDS])
_OTHER_VARIANCE = 90.0  # dB², between the patterns of two unrelated emitters
_TAIL = 4  # degrees of freedom of Student's t
_RECENT_KEEP, _POOLED_KEEP = 0.6, 0.99
_WORST_MISFIT = 4.0  # the most, in log odds, that one receiver can count against a match


@kernel(inline="always")
def _is_limit(below_db: float, above_db: float) -> bool:
    return below_db > above_db + LIMITED_DB


@kernel(error_model="numpy")
def compare(levels: Records, reading: np.ndarray, fading: float) -> tuple[float, float, float, int]:
    """`reading` is [3, receivers], and `fading` the variance of a level between intervals.

    Gives the log odds of one emitter against two, whatever its power; how much stronger the reading
    is; the variance of its misfits, or NaN; and how many receivers hear both plainly.
    """
    offset_db = 0.0
    for again in range(3):  # reweighted means, so that one bad reading does not set the offset
        total = weighted = 0.0
        for r, level in enumerate(levels):
            if level.recent_weight and not np.isnan(reading[POWER, r]):
                error_db = reading[POWER, r] - level.recent_db - offset_db
                variance = fading + reading[BELOW, r] ** 2 + level.below_db**2
                weight = 1 / (_TAIL * variance + error_db**2 * (again > 0))
                total, weighted = total + weight, weighted + weight * error_db
        if not total:
            return 0.0, 0.0, np.nan, 0
        offset_db += weighted / total

    odds = sharpest = squares = 0.0
    plain = 0
    for r, level in enumerate(levels):
        if not level.recent_weight or np.isnan(reading[POWER, r]):
            continue
        error_db = reading[POWER, r] - level.recent_db - offset_db
        unheard, never_heard = (
            _is_limit(reading[BELOW, r], reading[ABOVE, r]),
            _is_limit(level.below_db, level.above_db),
        )
        variance = fading + (reading[ABOVE, r] ** 2 + level.above_db**2) / 2
        misfit = (_TAIL + 1) / 2 * math.log1p(error_db**2 / (_TAIL * variance))
        if unheard or never_heard:
            # A limit only speaks when the other is above it.
            broken = (unheard and not never_heard and error_db < 0) or (
                never_heard and not unheard and error_db > 0
            )
            odds += 0.3 - broken * min(misfit, _WORST_MISFIT)
            continue
        sharpness = math.log1p(_OTHER_VARIANCE / variance) / 2
        odds += max(
            sharpness - misfit + min(error_db**2 / (2 * _OTHER_VARIANCE), 1), -_WORST_MISFIT
        )
        sharpest, squares, plain = (
            max(sharpest, sharpness),
            squares + min(error_db**2, 9 * variance),
            plain + 1,
        )
    # One receiver only fixes the offset.
    return (
        odds - sharpest,
        offset_db * (plain > 0),
        squares / (plain - 1) if plain > 1 else np.nan,
        plain,
    )


@kernel(error_model="numpy")
def learn(
    levels: Records, reading: np.ndarray, offset_db: float, share: float, fading: float
) -> bool:
    """Adds a reading, and a `share` of its offset. Gives whether the emitter has moved."""
    total = first = second = heard = 0.0
    for r, level in enumerate(levels):
        level.recent_db += share * offset_db
        level.pooled_db += share * offset_db
        if np.isnan(reading[POWER, r]):
            continue
        power_db, below_db, above_db = (
            reading[POWER, r] - (1 - share) * offset_db,
            reading[BELOW, r],
            reading[ABOVE, r],
        )
        weight = 1 / (fading + (below_db**2 + above_db**2) / 4)
        level.recent_weight = _RECENT_KEEP * level.recent_weight + weight
        level.pooled_weight = _POOLED_KEEP * level.pooled_weight + weight
        level.recent_db += weight / level.recent_weight * (power_db - level.recent_db)
        part = weight / level.pooled_weight
        level.pooled_db += part * (power_db - level.pooled_db)
        # A reading's own doubt is mostly the same each time, so it is averaged and never shrinks.
        level.below_db += part * (below_db - level.below_db)
        level.above_db += part * (above_db - level.above_db)
        apart_db, weight = level.recent_db - level.pooled_db, level.recent_weight
        total, first, second, heard = (
            total + weight,
            first + weight * apart_db,
            second + weight * apart_db**2,
            heard + 1,
        )
    moved = second - first**2 / total > heard + 4 * math.sqrt(heard)
    if moved:
        for level in levels:
            level.pooled_db, level.pooled_weight = level.recent_db, level.recent_weight
    return moved
