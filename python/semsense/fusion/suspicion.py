"""For each signal in one report, the signs that the receiver made it itself.

A receiver mirrors strong signals, mixes them with each other, and gives them sidebands and skirts.
"""

import math

import numpy as np

from semsense import bands
from semsense.bands import TONE_HZ
from semsense.dsp.jit import kernel
from semsense.dsp.sorting import order
from semsense.fusion.ledger import KEYED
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
_PARENT_DB = 6.0  # over a product
_SKIRT = 30  # half widths to which a skirt is followed
_REACH = 5.0  # doubts from a product's frequency, beyond which nothing fits it
# Rows of a table of products: the three parents, and their powers' sum; how far a product may be
# from where it is expected; and where that is, for mixing and for clipping.
_FIRST, _SECOND, _THIRD, _CUBED, _DOUBT, _MIXED, _CLIPPED = range(7)
_COPY_DB, _COPY_REACH_HZ = 22.0, 400e3


@kernel()
def suspect(
    signals: Records, known: Records, center_hz: float, span_hz: float, out: Records
) -> None:
    """`known` also has the signals that are off now, since a faint twin is not always found."""
    parents = signals[order(signals.power_db, -1.0)[:_PARENTS]]
    tones = math.log1p((signals.widest_hz < TONE_HZ).sum()) / 2
    products, ends = _products_of(parents, center_hz, span_hz)
    freqs_hz, reaches_hz = signals.freq_hz.copy(), (signals.width_hz + bands.BLUR_HZ) / 2
    densities_db = signals.power_db - 10 * np.log10(2 * reaches_hz)
    for i, signal in enumerate(signals):
        signs, louder = out[i], 0
        signs.loudest, signs.tones = (parents[0].power_db - signal.power_db) / 10, tones
        for parent in parents:
            louder += parent.power_db > signal.power_db + _PARENT_DB
            if parent.power_db > signal.power_db + _COPY_DB:
                _sideband(signal, parent, known, signs)
        _products(signal, parents, products[: ends[louder]], center_hz, span_hz, signs)
        for k in range(len(signals)):
            away_hz = abs(freqs_hz[k] - freqs_hz[i])
            mirrors = abs(2 * center_hz - freqs_hz[k] - freqs_hz[i]) < reaches_hz[k]
            if k != i and (mirrors or away_hz < max(_SKIRT * reaches_hz[k], reaches_hz[i])):
                _neighbour(signal, signals[k], densities_db[k] - densities_db[i], center_hz, signs)


@kernel(inline="always")
def _neighbour(
    signal: Records, other: Records, denser_db: float, center_hz: float, signs: Records
) -> None:
    over_db, away_hz = other.power_db - signal.power_db, abs(other.freq_hz - signal.freq_hz)
    mirror_hz = 2 * center_hz - other.freq_hz
    if over_db > 10 and abs(mirror_hz - signal.freq_hz) < (other.width_hz + bands.BLUR_HZ) / 2:
        fit = bands.alike(mirror_hz, other.width_hz, signal.freq_hz, signal.width_hz)
        fit *= 0.5 + 0.5 * bands.in_step(signal.on, other.on)
        if fit > signs.mirror_fit:
            signs.mirrored, signs.mirror_fit = over_db / 10, fit
    reach_hz = (other.width_hz + bands.BLUR_HZ) / 2
    if away_hz < reach_hz and other.width_hz > signal.width_hz:
        signs.inside = max(signs.inside, (denser_db + 20) / 10)
    elif away_hz < signal.width_hz / 2:
        signs.holds = min(signs.holds + 10 ** (over_db / 10) * other.confidence, 2)
    elif over_db > 0 and away_hz < _SKIRT * reach_hz and denser_db + 20 > 10 * signs.skirt:
        skirt_db = denser_db - 30 * math.log10(max(away_hz / reach_hz, 1))
        signs.skirt = max(signs.skirt, (skirt_db + 20) / 10)


@kernel()
def _products_of(
    parents: Records, center_hz: float, span_hz: float
) -> tuple[np.ndarray, np.ndarray]:
    """Of the third order: two parents' frequencies less a third's, or minus the sum of all three.

    Each is aliased into the band, and counted from its low edge. The first `ends[n]` are those of
    the n strongest parents.
    """
    products, ends = (
        np.empty((len(parents) ** 3, _CLIPPED + 1)),
        np.zeros(len(parents) + 1, np.int64),
    )
    count, low_hz = 0, center_hz - span_hz / 2
    for n in range(1, len(parents) + 1):
        for a, b, c in np.ndindex(n, n, n):
            if a <= b and max(b, c) == n - 1:
                first, second, third, own = parents[a], parents[b], parents[c], products[count]
                own[_FIRST], own[_SECOND], own[_THIRD] = a, b, c
                own[_CUBED] = first.power_db + second.power_db + third.power_db + 6 * (a != b)
                own[_DOUBT] = 700 + 0.2 * max(first.width_hz, second.width_hz, third.width_hz)
                pair_hz, count = first.freq_hz + second.freq_hz, count + 1
                own[_MIXED] = (pair_hz - third.freq_hz - low_hz) % span_hz
                own[_CLIPPED] = (4 * center_hz - pair_hz - third.freq_hz - low_hz) % span_hz
        ends[n] = count
    return products, ends


@kernel()
def _products(
    signal: Records,
    parents: Records,
    products: np.ndarray,
    center_hz: float,
    span_hz: float,
    signs: Records,
) -> None:
    at_hz = (signal.freq_hz - center_hz + span_hz / 2) % span_hz
    for p in range(len(products)):
        mix_fit = _fit(products[p, _MIXED] - at_hz, products[p, _DOUBT], span_hz)
        clip_fit = _fit(products[p, _CLIPPED] - at_hz, products[p, _DOUBT], span_hz)
        if not (mix_fit or clip_fit):
            continue
        cubed_db = products[p, _CUBED] - signal.power_db
        level = (cubed_db - 2 * parents[0].power_db) / 10
        signs.clip_fit = max(signs.clip_fit, clip_fit * (level > 1.2))
        a, b, c = int(products[p, _FIRST]), int(products[p, _SECOND]), int(products[p, _THIRD])
        likelier = mix_fit > 0.02 and mix_fit * level > signs.mix_fit * signs.mixed
        if level >= 0.5 and c != a and c != b and likelier:
            signs.mixed, signs.mix_fit = level, mix_fit
            signs.intercept = (cubed_db / 2 - 10 * math.log10(span_hz)) / 10 - 3
            last = parents[a] if parents[a].run < parents[b].run else parents[b]
            last = last if last.run < parents[c].run else parents[c]
            signs.mix_keyed = last.absent > KEYED and abs(signal.run - last.run) <= 1


@kernel(error_model="numpy")
def _fit(miss_hz: float, doubt_hz: float, span_hz: float) -> float:
    """From 0 to 1. The band's two edges meet."""
    miss_hz = min(abs(miss_hz), span_hz - abs(miss_hz))
    return math.exp(-((miss_hz / doubt_hz) ** 2) / 2) if miss_hz < _REACH * doubt_hz else 0.0


@kernel()
def _sideband(signal: Records, parent: Records, known: Records, signs: Records) -> None:
    # A copy is never on without its parent.
    together = signal.run <= parent.run + 1 and signal.absent > 0.8 * parent.absent - 0.05
    if not together or abs(parent.freq_hz - signal.freq_hz) > _COPY_REACH_HZ:
        return
    level = (parent.power_db - signal.power_db) / 10
    same = bands.alike(0, parent.width_hz, 0, signal.width_hz) * bands.in_step(parent.on, signal.on)
    signs.copied = max(signs.copied, level * same)
    twinned = parent.absent > KEYED and abs(signal.run - parent.run) <= 1
    twin_hz, doubt_hz = 2 * parent.freq_hz - signal.freq_hz, 2000 + 0.2 * parent.width_hz
    for other in known:
        if abs(other.freq_hz - twin_hz) < doubt_hz and abs(other.power_db - signal.power_db) < 10:
            twinned = True
    signs.twinned = max(signs.twinned, level * twinned)
