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
            "clip_fit",  # the same, for a product of clipping I and Q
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
    offset_hz = signal.freq_hz - center_hz
    for a in range(len(parents)):
        for b in range(a, len(parents)):
            for c in range(len(parents)):
                trio = parents[a], parents[b], parents[c]
                level_db = (
                    trio[0].power_db + trio[1].power_db + trio[2].power_db - 2 * parents[0].power_db
                )
                level_db += 6 * (a != b) - signal.power_db
                if level_db < 5:
                    continue
                doubt_hz = 700 + 0.2 * max(trio[0].width_hz, trio[1].width_hz, trio[2].width_hz)
                both_hz, third_hz = (
                    trio[0].freq_hz + trio[1].freq_hz - 2 * center_hz,
                    trio[2].freq_hz - center_hz,
                )
                miss_hz = (both_hz - third_hz - offset_hz + span_hz / 2) % span_hz - span_hz / 2
                fit = math.exp(-((miss_hz / doubt_hz) ** 2) / 2)
                if (
                    c != a
                    and c != b
                    and fit * level_db / 10 > signs.mix_fit * signs.mixed
                    and fit > 0.02
                ):
                    signs.mixed, signs.mix_fit = level_db / 10, fit
                miss_hz = (both_hz + third_hz + offset_hz + span_hz / 2) % span_hz - span_hz / 2
                signs.clip_fit = max(
                    signs.clip_fit, math.exp(-((miss_hz / doubt_hz) ** 2) / 2) * (level_db > 12)
                )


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
