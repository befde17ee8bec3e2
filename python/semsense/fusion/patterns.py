"""The memory of tracks: each one's band, and its pattern of power across the receivers.

A pattern is kept twice. The recent one follows a moving emitter, and decides what is the same
emitter. The pooled one gives the position, and restarts from the recent one when the two part.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

from semsense.receiver.signals import likeness

_OTHER_VARIANCE = 70.0  # dB², between the patterns of two unrelated emitters
_RECENT_KEEP, _POOLED_KEEP = 0.6, 0.99
_NEW_TRACK = 1.5  # the log odds that an old track must beat
_RUN = 3  # intervals; a shorter silence does not end a run

CENTER, WIDTH, LAST, HITS, MOVED = range(5)
RECENT, RECENT_WEIGHT, POOLED, POOLED_WEIGHT, BELOW, ABOVE = range(6)


class Patterns(NamedTuple):
    heads: np.ndarray  # [tracks, 5]; no hits is a free row
    levels: np.ndarray  # [tracks, 6, receivers]
    fading: np.ndarray  # [1]: dB², how much a reading changes between intervals at this site

    @classmethod
    def empty(cls, tracks: int, receivers: int) -> "Patterns":
        return cls(np.zeros((tracks, 5)), np.zeros((tracks, 6, receivers)), np.full(1, 0.4))


@numba.njit(cache=True, nogil=True)
def absorb(
    memory: Patterns, interval: int, interval_s: float, bands: np.ndarray, readings: np.ndarray
) -> np.ndarray:
    """Gives each emitter its row. `readings` is [emitters, 3, receivers]: SNR, below and above.

    The result is [emitters, 3]: the row, the intervals since that was last seen or 0 if it is new,
    and 1 if another track held the channel just before.
    """
    heads, count = memory.heads, len(bands)
    odds, offsets = np.full((count, len(heads)), -np.inf), np.zeros((count, len(heads)))
    out = np.zeros((count, 3), np.int64)
    out[:, 0], held = -1, np.zeros((count, len(heads)), np.bool_)
    for e in range(count):
        least = np.inf
        for t, head in enumerate(heads):
            if not head[HITS] or abs(head[CENTER] - bands[e, 0]) > bands[e, 1] + 0.004:
                continue
            alike, gap = (
                likeness(head[CENTER], head[WIDTH], bands[e, 0], bands[e, 1]),
                interval - head[LAST],
            )
            if alike > 0.4:
                # An emitter that was moving will have moved on.
                moving = (head[LAST] - head[MOVED]) * interval_s < 30
                drift = min(moving * (0.15 * abs(gap) * interval_s) ** 2, 25.0)
                fit, offsets[e, t], scatter = _compare(
                    memory.levels[t], readings[e], memory.fading[0] + drift
                )
                odds[e, t] = (
                    fit
                    + max(10 * (alike - 0.9), -4)
                    + 2.5 * (gap <= _RUN)
                    + min(math.log(head[HITS]), 3) / 2
                )
                # Of two that would do, the older wins, and a double dies out.
                odds[e, t] += math.log(head[HITS]) * (odds[e, t] > _NEW_TRACK)
                held[e, t] = gap == 1
                least = min(least, scatter) if gap <= _RUN and alike > 0.8 else least
        # A running median, which what is plainly another emitter does not raise.
        fading = memory.fading[0]
        step = 1 / 1.1 if least <= fading else 1.15 if least < 4 * fading + 4 else 0.995
        memory.fading[0] = min(max(fading * step, 0.15), 20)
    while count and odds.max() > _NEW_TRACK:
        e, t = divmod(int(odds.argmax()), len(heads))
        out[e, 0], out[e, 1] = t, max(interval - heads[t, LAST], 1)
        odds[e], odds[:, t], held[:, t] = -np.inf, -np.inf, False
        _add(
            heads[t],
            memory.levels[t],
            interval,
            bands[e],
            readings[e],
            offsets[e, t],
            memory.fading[0],
        )
    for e in range(count):
        out[e, 2] = held[e].any()
        if out[e, 0] < 0:
            out[e, 0] = t = _least_missed(heads, interval)
            heads[t], memory.levels[t] = 0, 0
            heads[t, MOVED] = -np.inf
            _add(heads[t], memory.levels[t], interval, bands[e], readings[e], 0.0, memory.fading[0])
    return out


@numba.njit(cache=True, nogil=True)
def _fleeting(scale_db: float) -> float:
    """The variance that changes between intervals. A clear reading's doubt is of what does not."""
    return 0.04 * scale_db**2 + 0.5 * max(scale_db**2 - 9, 0)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _least_missed(heads: np.ndarray, interval: int) -> int:
    """A free row; else what was seen seldom and long ago, so that blips do not push stations out."""
    row, most = 0, -1.0
    for t, head in enumerate(heads):
        if not head[HITS]:
            return t
        staleness = abs(interval - head[LAST]) / min(head[HITS], 20) ** 3
        if staleness > most:
            row, most = t, staleness
    return row


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _compare(levels: np.ndarray, reading: np.ndarray, fading: float) -> tuple[float, float, float]:
    """The log odds of one emitter against two, their difference in level, and the scatter around it."""
    offset = odds = best = squares = clean = 0.0
    for again in range(3):
        total = weighted = 0.0
        for r in range(reading.shape[1]):
            if np.isnan(reading[0, r]) or not levels[RECENT_WEIGHT, r]:
                continue
            error = reading[0, r] - levels[RECENT, r] - offset
            over = 1.5 * fading + _fleeting(reading[1, r]) + _fleeting(levels[ABOVE, r])
            under = 1.5 * fading + _fleeting(reading[2, r]) + _fleeting(levels[BELOW, r])
            variance, both = over if error > 0 else under, (over + under) / 2
            weight = 1 / (4 * variance + error**2) if again else 1 / both
            total, weighted = total + weight, weighted + weight * error
            if again == 2:
                sharpness = math.log1p(_OTHER_VARIANCE / both) / 2
                odds += sharpness - 2.5 * math.log1p(error**2 / (4 * variance))
                odds += min(error**2 / (2 * (_OTHER_VARIANCE + both)), 1.0)
                best = max(best, sharpness)
                if both < 1.5 * fading + 3:
                    squares, clean = squares + error**2, clean + 1
        if not total:
            return 0.0, 0.0, np.inf
        offset += weighted / total
    # One reading only fixes the level, which bursts and power control change.
    odds += 1 - math.log1p(offset**2 / 16) - best
    return odds, offset, squares / (1.5 * (clean - 1)) if clean > 2 else np.inf


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _add(
    head: np.ndarray,
    levels: np.ndarray,
    interval: int,
    band: np.ndarray,
    reading: np.ndarray,
    offset: float,
    fading: float,
) -> None:
    head[HITS], head[LAST] = head[HITS] + 1, interval
    share = max(1 / head[HITS], 0.1)
    head[CENTER] += share * (band[0] - head[CENTER])
    head[WIDTH] += share * (band[1] - head[WIDTH])
    total = first = second = heard = 0.0
    for r in range(reading.shape[1]):
        levels[RECENT, r] += share * offset
        levels[POOLED, r] += share * offset
        if np.isnan(reading[0, r]):
            continue
        level = reading[0, r] - (1 - share) * offset
        weight = 1 / (fading + (_fleeting(reading[1, r]) + _fleeting(reading[2, r])) / 2)
        for row, keep in ((RECENT, _RECENT_KEEP), (POOLED, _POOLED_KEEP)):
            levels[row + 1, r] = keep * levels[row + 1, r] + weight
            levels[row, r] += weight / levels[row + 1, r] * (level - levels[row, r])
        # A reading's own doubt is mostly the same each time, so it is averaged and never shrinks.
        part = weight / levels[POOLED_WEIGHT, r]
        levels[BELOW, r] += part * (reading[1, r] - levels[BELOW, r])
        levels[ABOVE, r] += part * (reading[2, r] - levels[ABOVE, r])
        apart, weight = levels[RECENT, r] - levels[POOLED, r], levels[RECENT_WEIGHT, r]
        total, first, second, heard = (
            total + weight,
            first + weight * apart,
            second + weight * apart**2,
            heard + 1,
        )
    if second - first**2 / total > heard + 3 * math.sqrt(heard):
        head[MOVED] = interval
        levels[POOLED], levels[POOLED_WEIGHT] = levels[RECENT], levels[RECENT_WEIGHT]
