"""For each signal in one report, the signs that the receiver made it itself.

A receiver mirrors strong signals, mixes them with each other, and gives them sidebands and skirts.
"""

import math

import numba
import numpy as np

from semsense import bands
from semsense.fusion.tuning import TONE_HZ
from semsense.values import Records

# Each is 0 where there is no such sign. Levels are in tens of dB over the signal.
SIGNS = np.dtype(
    [
        (name, "f4")
        for name in (
            "mirrored",  # the level of a signal at the opposite offset
            "mirror_fit",  # how alike that one's band and keying are
            "mixed",  # the level that strong signals' third-order product would have if they saturated it
            "mix_fit",  # how well its frequency fits
            "intercept",  # the receiver's third-order intercept that this implies, over its noise
            "mix_keyed",  # whether it began when the last of those did
            "clip_fit",  # how well its frequency fits a product of clipping I and Q
            "twinned",  # the level of one that keyed with it, or lies midway between it and a twin
            "copied",  # the level of a nearby signal that has this one's width and keying
            "skirt",  # the density of the nearest stronger signal's skirt, plus 20 dB
            "inside",  # the density of a wider signal that holds it, plus 20 dB
            "holds",  # the share of its power that narrower signals inside it have
            "loudest",  # the level of the report's strongest
            "tones",  # how many steady tones the report has, as a logarithm
        )
    ]
)
_PARENTS = 6  # only the strongest make products
_COPY_DB, _COPY_REACH_HZ = 22.0, 400e3


@numba.njit(cache=True, nogil=True)
def suspect(
    signals: Records, known: Records, center_hz: float, span_hz: float, out: Records
) -> None:
    """`known` also has the signals that are off now, since a faint twin is not always found."""
    parents = signals[np.argsort(-signals.power_db)[:_PARENTS]]
    tones = math.log1p((signals.widest_hz < TONE_HZ).sum()) / 2
    for i, signal in enumerate(signals):
        signs = out[i]
        signs.loudest, signs.tones = (parents[0].power_db - signal.power_db) / 10, tones
        _products(
            signal, parents[parents.power_db > signal.power_db + 6], center_hz, span_hz, signs
        )
        _sidebands(signal, parents[parents.power_db > signal.power_db + _COPY_DB], known, signs)
        for k, other in enumerate(signals):
            if k != i:
                _neighbour(signal, other, center_hz, signs)


@numba.njit(cache=True, nogil=True, inline="always")
def _density_db(signal: Records) -> float:
    return signal.power_db - 10 * math.log10(signal.width_hz + bands.BLUR_HZ)


@numba.njit(cache=True, nogil=True)
def _neighbour(signal: Records, other: Records, center_hz: float, signs: Records) -> None:
    over_db, away_hz = other.power_db - signal.power_db, abs(other.freq_hz - signal.freq_hz)
    mirror_hz = 2 * center_hz - other.freq_hz
    if over_db > 10 and abs(mirror_hz - signal.freq_hz) < (other.width_hz + bands.BLUR_HZ) / 2:
        fit = bands.alike(mirror_hz, other.width_hz, signal.freq_hz, signal.width_hz)
        fit *= 0.5 + 0.5 * bands.in_step(signal.on, other.on)
        if fit > signs.mirror_fit:
            signs.mirrored, signs.mirror_fit = over_db / 10, fit
    reach_hz = (other.width_hz + bands.BLUR_HZ) / 2
    if away_hz < reach_hz and other.width_hz > signal.width_hz:
        signs.inside = max(signs.inside, (_density_db(other) - _density_db(signal) + 20) / 10)
    elif away_hz < signal.width_hz / 2:
        signs.holds = min(signs.holds + 10 ** (over_db / 10) * other.confidence, 2)
    elif over_db > 0 and away_hz < 30 * reach_hz:
        skirt_db = _density_db(other) - 30 * math.log10(max(away_hz / reach_hz, 1))
        signs.skirt = max(signs.skirt, (skirt_db - _density_db(signal) + 20) / 10)


@numba.njit(cache=True, nogil=True)
def _products(
    signal: Records, parents: Records, center_hz: float, span_hz: float, signs: Records
) -> None:
    """Of the third order: two parents' frequencies less a third's, or minus the sum of all three."""
    for a in range(len(parents)):
        for b in range(a, len(parents)):
            for c in range(len(parents)):
                first, second, third = parents[a], parents[b], parents[c]
                cubed_db = (
                    first.power_db
                    + second.power_db
                    + third.power_db
                    + 6 * (a != b)
                    - signal.power_db
                )
                level = (cubed_db - 2 * parents[0].power_db) / 10
                if level < 0.5:
                    continue
                doubt_hz = 700 + 0.2 * max(first.width_hz, second.width_hz, third.width_hz)
                pair_hz = first.freq_hz + second.freq_hz
                fit = _fit(pair_hz - third.freq_hz - signal.freq_hz, doubt_hz, span_hz)
                if c != a and c != b and fit > 0.02 and fit * level > signs.mix_fit * signs.mixed:
                    signs.mixed, signs.mix_fit = level, fit
                    signs.intercept = (cubed_db / 2 - 10 * math.log10(span_hz)) / 10 - 3
                    last = first if first.run < second.run else second
                    last = last if last.run < third.run else third
                    signs.mix_keyed = last.absent > 0.05 and abs(signal.run - last.run) <= 1
                fit = _fit(
                    pair_hz + third.freq_hz + signal.freq_hz - 4 * center_hz, doubt_hz, span_hz
                )
                signs.clip_fit = max(signs.clip_fit, fit * (level > 1.2))


@numba.njit(cache=True, nogil=True, inline="always")
def _fit(miss_hz: float, doubt_hz: float, span_hz: float) -> float:
    """From 0 to 1. A product beyond the band is aliased into it."""
    return math.exp(-((((miss_hz + span_hz / 2) % span_hz - span_hz / 2) / doubt_hz) ** 2) / 2)


@numba.njit(cache=True, nogil=True)
def _sidebands(signal: Records, parents: Records, known: Records, signs: Records) -> None:
    for parent in parents:
        level = (parent.power_db - signal.power_db) / 10
        if abs(parent.freq_hz - signal.freq_hz) > _COPY_REACH_HZ:
            continue
        same = bands.alike(0, parent.width_hz, 0, signal.width_hz) * bands.in_step(
            parent.on, signal.on
        )
        # A copy is never on without its parent.
        together = signal.run <= parent.run + 1 and signal.absent > 0.8 * parent.absent - 0.05
        signs.copied = max(signs.copied, level * same * together)
        keyed_together = parent.absent > 0.05 and abs(signal.run - parent.run) <= 1
        twin = False
        for other in known:
            miss_hz = other.freq_hz + signal.freq_hz - 2 * parent.freq_hz
            twin |= (
                abs(miss_hz) < 2000 + 0.2 * parent.width_hz
                and abs(other.power_db - signal.power_db) < 10
            )
        signs.twinned = max(signs.twinned, level * together * (twin or keyed_together))
