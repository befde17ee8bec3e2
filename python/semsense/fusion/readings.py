"""Each emitter's power at every receiver, or a limit on it where a receiver does not list it."""

import math
from collections import deque

import numpy as np

from semsense import bands
from semsense.bands import TONE_HZ
from semsense.dsp.jit import kernel
from semsense.dsp.sorting import order
from semsense.fusion.ledger import KEYED
from semsense.locating.likelihood import CLIPPED_DOUBT_DB, LIMIT_DB
from semsense.values import ALWAYS, SLICES, Records

POWER, BELOW, ABOVE = range(3)  # as in Readings
_CLEAR_DB, _FAINT_DB = 0.5, 1.5  # the doubt of a plain reading, and what a faint one adds
_UNHEARD_DB, _UNHEARD_ABOVE_DB = -2.0, 2.0  # what a receiver may miss, over the noise in its band
_CLEAR_SNR_DB, _SPLIT_DB = 8.0, 9.0
_UNMOVED_DB, _MOVED_DB, _WITNESSES = 2.0, 6.0, 3
_SAME_CARRIER_HZ = 400.0


@kernel()
def read(
    rows: Records,
    kept: np.ndarray,
    owners: np.ndarray,
    signals: Records,
    states: Records,
    shifts_hz: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """`rows` are the candidates `kept`. Gives [rows, receivers] of their signals or -1, and readings."""
    members, readings = (
        np.full((len(rows), len(states)), -1),
        np.full((3, len(rows), len(states)), np.nan),
    )
    starts = np.searchsorted(signals.receiver, np.arange(len(states) + 1))
    for e, row in enumerate(rows):
        width_hz, loudest, moved = row.width_hz + bands.BLUR_HZ, -1, 0
        for r, state in enumerate(states):
            noise_db = 10 * math.log10(width_hz) + state.rise_db
            power_db, below_db, above_db = noise_db + _UNHEARD_DB, LIMIT_DB, _UNHEARD_ABOVE_DB
            cover_db = -np.inf
            for i in range(starts[r], starts[r + 1]):
                other = signals[i]
                if owners[i] == kept[e]:
                    members[e, r] = i
                elif abs(other.tuned_hz - row.freq_hz) < width_hz + other.width_hz:
                    # What it puts into this band, which is at least its skirt.
                    other_hz = other.width_hz + bands.BLUR_HZ
                    share = bands.shared(other.tuned_hz, other_hz, row.freq_hz, width_hz) / other_hz
                    cover_db = max(cover_db, other.power_db + 10 * math.log10(max(share, 1e-3)))
            if members[e, r] >= 0:
                own = signals[members[e, r]]
                power_db, noise_db = (
                    own.power_db,
                    max(noise_db - state.rise_db * (own.confidence == 0), cover_db),
                )
                doubt_db = _CLEAR_DB + _FAINT_DB * math.exp(min(noise_db - power_db, 5) / 6)
                below_db = above_db = doubt_db + 2 * (own.stale > 0 and own.on != ALWAYS)
                moved += own.power_db > own.least_db + _MOVED_DB and own.widest_hz >= TONE_HZ
                if loudest < 0 or power_db > signals[loudest].power_db:
                    loudest = members[e, r]
            elif (
                state.unknown
                or not state.reports
                or 2 * abs(row.freq_hz + shifts_hz[r] - state.center_hz) > state.span_hz
            ):
                continue
            power_db = power_db if members[e, r] >= 0 else max(power_db, cover_db)
            readings[POWER, e, r] = power_db
            readings[BELOW, e, r] = below_db + state.clipped * CLIPPED_DOUBT_DB[0]
            readings[ABOVE, e, r] = above_db + state.clipped * CLIPPED_DOUBT_DB[1]
        for r, i in enumerate(members[e]):
            if i >= 0 and _is_spur(signals[i], signals[loudest], row.freq_hz, moved >= _WITNESSES):
                readings[BELOW, e, r] = LIMIT_DB
    return members, readings


@kernel()
def _is_spur(own: Records, loudest: Records, freq_hz: float, moved: bool) -> bool:
    """Whether this is a receiver's own steady tone, which only limits the emitter that it lies in.

    A faint emitter can show as its carrier alone, but that is on its frequency, and keys with it.
    `moved` says that a modulated emitter has risen at several receivers; a spur stays as it was.
    """
    steady = own.width_hz < TONE_HZ and own.absent < KEYED / 5
    apart = abs(own.tuned_hz - freq_hz) > _SAME_CARRIER_HZ and loudest.widest_hz >= TONE_HZ
    left = moved and abs(own.power_db - own.least_db) < _UNMOVED_DB
    return steady and (apart or left or loudest.absent > KEYED or loudest.width_hz > 2 * TONE_HZ)


class TimeSplitter:
    """Two emitters that share a channel by time slots become two rows.

    They show as parts of the interval whose levels differ by other amounts at different receivers.
    Fading can look like that once, so it must have shown a moment ago too.
    """

    def __init__(self) -> None:
        self._lately: deque[list[float]] = deque(maxlen=3)  # frequencies, in the last intervals

    def split(
        self, rows: Records, members: np.ndarray, readings: np.ndarray, signals: Records
    ) -> tuple[np.ndarray, np.ndarray]:
        keyed = np.append((signals["on"] != ALWAYS) & (signals["stale"] == 0), False)[members].sum(
            1
        )
        before_hz = np.array([freq_hz for own in self._lately for freq_hz in own])
        self._lately.append([])
        for e in np.flatnonzero(keyed > 1)[::-1]:
            heard = np.flatnonzero(members[e] >= 0)
            parts = np.empty((2, len(heard)))
            if on := _parts(signals[members[e, heard]], parts):
                self._lately[-1].append(rows[e]["freq_hz"])
                if (np.abs(before_hz - rows[e]["freq_hz"]) < bands.BLUR_HZ).any():
                    rows, readings = _doubled(rows, readings, e, on, heard, parts)
        return rows, readings


def _doubled(
    rows: Records, readings: np.ndarray, e: int, on: int, heard: np.ndarray, parts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    rows, readings = np.insert(rows, e, rows[e]), np.insert(readings, e, readings[:, e], 1)
    rows["on"][e : e + 2] = on, ALWAYS & ~on
    for row, power_db in enumerate(parts, e):
        # Where a part is drowned by the other, that one's level limits it.
        limit = np.isinf(power_db)
        readings[POWER, row, heard] = np.where(limit, readings[POWER, row, heard] - 6, power_db)
        readings[BELOW, row, heard] = np.where(limit, LIMIT_DB, readings[BELOW, row, heard] + 1.5)
        readings[ABOVE, row, heard] += 1.5
    return rows, readings


@kernel()
def _in_two_camps(offs: np.ndarray, first: int) -> bool:
    """Whether these receivers' weak slices are all one part or the other, as fading would not make them."""
    alike = against = odd = 0
    for off in offs:
        if off and bands.in_step(off, first) >= 0.6:
            alike += 1
        elif off & first:
            odd += bands.slices_on(off) > 1
        else:
            against += bands.slices_on(off) > 1
    return alike + against >= min(3, len(offs)) and odd <= len(offs) // 6


@kernel()
def _parts(own: Records, parts: np.ndarray) -> int:
    """The slices of the first part, or 0 if there is one emitter. Fills in each part's powers."""
    levels_db, clear = np.empty((len(own), SLICES)), np.empty(len(own), np.bool_)
    bits, first = 1 << np.arange(SLICES), -1
    for i, signal in enumerate(own):
        count = bands.slices_on(signal.on)
        on_db = signal.power_db - 10 * math.log10(
            (count + (SLICES - count) * 10 ** (signal.rest_db / 10)) / SLICES
        )
        for k in range(SLICES):
            levels_db[i, k] = on_db + (0.0 if signal.on >> k & 1 else max(signal.rest_db, -200.0))
        clear[i] = (
            on_db - 10 * math.log10(signal.width_hz + bands.BLUR_HZ) > _CLEAR_SNR_DB
            and not signal.stale
        )
        if (
            clear[i]
            and 2 <= count <= SLICES - 2
            and (first < 0 or signal.power_db > own[first].power_db)
        ):
            first = i
    if first < 0 or not _in_two_camps(ALWAYS & ~own.on[clear], ALWAYS & ~own[first].on):
        return 0
    inside = (bits & own[first].on) > 0
    for i in range(len(own)):
        for part, slices in enumerate((inside, ~inside)):
            # The middle level, since a slice at a boundary holds some of each.
            own_db = levels_db[i][slices]
            level_db = own_db[order(own_db, 1.0)[(len(own_db) - 1) // 2]]
            parts[part, i] = (
                level_db + 10 * math.log10(slices.mean()) if level_db > -50 else -np.inf
            )
    # Each part must be plain at two receivers, and the second must hold its own at one.
    plain = parts > 10 * np.log10(own.width_hz + bands.BLUR_HZ) + _CLEAR_SNR_DB - 3
    contrast_db = (np.maximum(parts[0], -50) - np.maximum(parts[1], -50))[clear]
    differs = np.ptp(contrast_db) > _SPLIT_DB and contrast_db.min() < _SPLIT_DB / 2
    return own[first].on if differs and min(plain[0].sum(), plain[1].sum()) > 1 else 0
