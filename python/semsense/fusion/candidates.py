"""From the signal lists of one interval to candidate emitters, and what each receiver says of each.

A network then decides which candidates exist. Training calls the same code.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

from semsense.receiver.signals import (
    BIN,
    CENTER,
    CLUTTER,
    COLUMNS,
    CROWDED,
    LOG_WIDTH,
    MARK,
    NO_CHANNELS,
    NONE_DB,
    OTHER_MARK,
    SIGNALS,
    SNR,
    SURE,
    likeness,
    on_channel,
)

MOST = 40
HEARD, PAIRED, LEVELS = 42, 14, 4  # how many features of each kind
_RELATED = 13
_SPUR_DB = -4.0  # over the whole band's noise; a stronger tone is no spur of the receiver
# Further columns of a signal, once unpacked.
_SURE, _WIDTH, _RECEIVER, _DENSITY = range(COLUMNS, COLUMNS + 4)


class Candidates(NamedTuple):
    """Each has the axes [batch, candidates] first."""

    used: np.ndarray  # 0 where the row only pads the batch
    bands: np.ndarray  # [..., 2]: centre and width, in fractions of the sample rate
    heard: np.ndarray  # [..., receivers, HEARD]
    levels_db: np.ndarray  # [..., receivers, LEVELS]: what its SNR would be, on several readings
    pairs: np.ndarray  # [..., candidates, PAIRED]

    def unheard(self, rows: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """[rows, receivers]: the report had room for it, and lists nothing like it or over it."""
        heard, levels_db = self.heard[rows], self.levels_db[rows]
        covered = levels_db[..., 2] > levels_db[..., 3]
        return (heard[..., 2] < 0.1) & ~covered & (heard[..., 2 * _RELATED + 4] < 0.5)

    def plain(self, alive: np.ndarray) -> np.ndarray:
        """[batch, candidates]: most reports list it, well clear of any other signal, image or spur."""
        heard, (center, width) = self.heard, np.moveaxis(self.bands, 2, 0)
        snr_db, own_db, cover_db, width_db = np.moveaxis(self.levels_db, 3, 0)
        mirror_db = 30 * heard[..., 2 * _RELATED + 2] + width_db
        clear = (heard[..., 1] > 0.5) & (heard[..., 9] > 0.8) & (own_db > mirror_db - 15)
        clear &= own_db > np.maximum(cover_db, width_db) + 15
        clear &= (snr_db > _SPUR_DB) | (width > 4 * BIN)[..., None]
        most = np.maximum(alive.sum(1, keepdims=True) / 2, 2)
        return (clear.sum(2) >= most) & (np.abs(center) > 3 * BIN)


def gather(
    latents: np.ndarray, alive: np.ndarray, watch: np.ndarray = NO_CHANNELS, most: int = MOST
) -> Candidates:
    """`latents` is [batch, receivers, size], and `alive` is False where a report is missing."""
    return Candidates(*_gather(latents, alive, watch, most))


@numba.njit(cache=True, nogil=True)
def _gather(latents: np.ndarray, alive: np.ndarray, watch: np.ndarray, most: int) -> tuple:
    batch, receivers = alive.shape
    lists = [_unpack(latents[b], alive[b]) for b in range(batch)]
    seeded = [_seeds(signals, watch, most) for signals in lists]
    count = max([2] + [len(seeds) for seeds in seeded])
    used, bands = np.zeros((batch, count), np.float32), np.full((batch, count, 2), 0.01, np.float32)
    heard = np.zeros((batch, count, receivers, HEARD), np.float32)
    levels_db = np.zeros((batch, count, receivers, LEVELS), np.float32)
    pairs = np.zeros((batch, count, count, PAIRED), np.float32)
    for b in range(batch):
        seeds, n = seeded[b], len(seeded[b])
        used[b, :n], bands[b, :n, 0], bands[b, :n, 1] = 1, seeds[:, CENTER], seeds[:, _WIDTH]
        if n:
            _hear(seeds, lists[b], latents[b], heard[b], levels_db[b])
            _pair(seeds, heard[b], levels_db[b], pairs[b])
    return used, bands, heard, levels_db, pairs


@numba.njit(cache=True, nogil=True)
def _unpack(latents: np.ndarray, alive: np.ndarray) -> np.ndarray:
    signals, count = np.empty((len(alive) * SIGNALS, _DENSITY + 1)), 0
    for r in np.nonzero(alive)[0]:
        for row in range(SIGNALS):
            if latents[r, row * COLUMNS + SNR] > NONE_DB + 0.1:
                signal = signals[count]
                signal[:COLUMNS] = latents[r, row * COLUMNS : (row + 1) * COLUMNS]
                signal[_SURE] = min(max(latents[r, SURE] + 0.4 - row, 0.2), 1.0)
                signal[_WIDTH], signal[_RECEIVER] = math.exp(signal[LOG_WIDTH]), r
                signal[_DENSITY] = signal[SNR] - 10 * math.log10(signal[_WIDTH])
                count += 1
    return signals[:count]


@numba.njit(cache=True, nogil=True, fastmath=True)
def _same(a: np.ndarray, b: np.ndarray) -> float:
    """From 0 to 1, by band and marks."""
    alike = likeness(a[CENTER], a[_WIDTH], b[CENTER], b[_WIDTH])
    marks = (a[MARK] - b[MARK]) ** 2 + (a[OTHER_MARK] - b[OTHER_MARK]) ** 2
    return alike * (0.45 + 0.55 / (1 + 14 * marks))


@numba.njit(cache=True, nogil=True, fastmath=True)
def _seeds(signals: np.ndarray, watch: np.ndarray, most: int) -> np.ndarray:
    """Signals that are each unlike those before; `_SURE` becomes how much was left to explain."""
    score = np.empty(len(signals))
    jury = signals[:: len(signals) // 256 + 1]  # keeps the cost linear in the receivers
    for i, signal in enumerate(signals):
        support = 0.0
        for other in jury:
            support += _same(signal, other) ** 4 * other[_SURE]
        # The small terms break ties by content, so that the order of the reports does not matter.
        tie = signal[_DENSITY] / 300 + signal[CENTER] / 1e4 + signal[MARK] / 1e5
        watched = 4 if on_channel(signal[CENTER], signal[_WIDTH], watch) else 1
        score[i] = watched * signal[_SURE] * (1.3 - 1 / (1 + support) + tie)
    left, seeds = np.ones(len(signals)), np.empty((most, signals.shape[1]))
    for count in range(most):
        if not len(signals) or (score * left).max() < 0.04:
            return seeds[:count]
        best = (score * left).argmax()
        seeds[count] = seed = signals[best]
        seeds[count, _SURE] = min(score[best] * left[best], 1.5)
        for i, signal in enumerate(signals):
            # Two signals in one report are distinct, however alike.
            if i == best or signal[_RECEIVER] != seed[_RECEIVER]:
                left[i] = min(left[i], max((0.78 - _same(seed, signal)) * 3, 0.0))
    return seeds


@numba.njit(cache=True, nogil=True, fastmath=True)
def _soft(x: float) -> float:
    return x / (1 + abs(x))


@numba.njit(cache=True, nogil=True, fastmath=True)
def _relate(seed: np.ndarray, other: np.ndarray, out: np.ndarray) -> None:
    """Nine features of another band, as seen from a seed's."""
    width, width2, away = seed[_WIDTH], other[_WIDTH], other[CENTER] - seed[CENTER]
    shared = max(min((width + width2) / 2 + BIN - abs(away), width, width2), 0.0)
    marks = math.hypot(seed[MARK] - other[MARK], seed[OTHER_MARK] - other[OTHER_MARK])
    out[0], out[1] = _same(seed, other), likeness(seed[CENTER], width, other[CENTER], width2)
    out[2], out[3] = shared / width, shared / width2
    out[4] = _soft(abs(away) / (BIN + 0.05 * min(width, width2)))
    out[5] = _soft(abs(away) / (2 * max(width, width2)))
    out[6] = 1.5 * _soft(2 * (other[LOG_WIDTH] - seed[LOG_WIDTH]))
    out[7] = 2 * _soft(3 * marks)
    out[8] = likeness(-seed[CENTER], width, other[CENTER], width2)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _hear(
    seeds: np.ndarray,
    signals: np.ndarray,
    latents: np.ndarray,
    heard: np.ndarray,
    levels_db: np.ndarray,
) -> None:
    """In each report: the signal most like the candidate, and the other that covers it most."""
    same = np.empty((len(seeds), len(signals)))
    for c, seed in enumerate(seeds):
        for i, signal in enumerate(signals):
            same[c, i] = _same(seed, signal)
    ends = np.searchsorted(signals[:, _RECEIVER], np.arange(len(latents) + 1))
    for c, seed in enumerate(seeds):
        width_db = 10 * math.log10(seed[_WIDTH])
        for r in range(len(latents)):
            out, first, last = heard[c, r], ends[r], ends[r + 1]
            best = first + same[c, first:last].argmax() if last > first else -1
            best = best if best >= 0 and same[c, best] > 0.02 else -1
            cover, cover_db, mirror_db, weakest_db, strongest_db = -1, -15.0, 0.0, 40.0, NONE_DB
            for i in range(first, last):
                signal = signals[i]
                weakest_db, strongest_db = (
                    min(weakest_db, signal[SNR]),
                    max(strongest_db, signal[SNR]),
                )
                if i != best:
                    reach = signal[_WIDTH] / 2 + BIN
                    away = max(abs(signal[CENTER] - seed[CENTER]) - seed[_WIDTH] / 4, reach)
                    skirt_db = signal[_DENSITY] - 30 * math.log10(away / reach)
                    if skirt_db > cover_db:
                        cover, cover_db = i, skirt_db
                    if abs(signal[CENTER] + seed[CENTER]) < reach + seed[_WIDTH] / 2:
                        mirror_db = max(mirror_db, signal[_DENSITY])
            own_db = signals[best, _DENSITY] if best >= 0 else -5.0
            for slot, i in enumerate((best, cover)):
                if i >= 0:
                    part = out[slot * _RELATED :]
                    _relate(seed, signals[i], part)
                    rival = 0.0
                    for other in range(len(seeds)):
                        rival = max(rival, same[other, i] * (other != c))
                    part[9], part[10] = signals[i, _SURE], signals[i, _DENSITY] / 20
                    part[11], part[12] = rival, 1.5 * _soft(8 * (same[c, i] - rival))
            rest = out[2 * _RELATED :]
            rest[0], rest[1] = cover_db / 20, 1.5 * _soft((own_db - cover_db) / 8)
            rest[2], rest[3] = (
                mirror_db / 30,
                (mirror_db > 0) * _soft((mirror_db - own_db - 25) / 8),
            )
            rest[4], rest[5] = latents[r, CROWDED], latents[r, CLUTTER] / 15
            rest[6], rest[7] = (last - first == SIGNALS) * (weakest_db + 30) / 20, strongest_db / 25
            rest[8], rest[9], rest[10] = r == seed[_RECEIVER], seed[_SURE], width_db / 10 + 1.5
            rest[11], rest[12] = 1 / (1 + 300 * abs(seed[CENTER])), (2 * seed[CENTER]) ** 8
            rest[13], rest[14] = 2 * seed[MARK] - 1, 2 * seed[OTHER_MARK] - 1
            rest[15] = min(own_db, 12) / 8
            levels_db[c, r, 0] = signals[best, SNR] if best >= 0 else width_db - 5
            levels_db[c, r, 1], levels_db[c, r, 2] = own_db + width_db, cover_db + width_db
            levels_db[c, r, 3] = width_db


@numba.njit(cache=True, nogil=True, fastmath=True)
def _pair(seeds: np.ndarray, heard: np.ndarray, levels_db: np.ndarray, pairs: np.ndarray) -> None:
    """Two parts of one emitter differ by the same dB at every receiver."""
    for c, seed in enumerate(seeds):
        for k, other in enumerate(seeds):
            if c != k:
                out, total, first, second = pairs[c, k], 1e-3, 0.0, 0.0
                for r in range(heard.shape[1]):
                    weight = (heard[c, r, 1] * heard[k, r, 1]) ** 2
                    gap_db = levels_db[c, r, 0] - levels_db[k, r, 0]
                    total, first, second = (
                        total + weight,
                        first + weight * gap_db,
                        second + weight * gap_db**2,
                    )
                spread_db = math.sqrt(max(second / total - (first / total) ** 2, 0.0))
                _relate(seed, other, out)
                out[9], out[10] = 2 / (1 + spread_db / 2), 2 * _soft(first / total / 12)
                out[11], out[12], out[13] = 2 * _soft(total / 2), 1 if k < c else -1, 1
