"""Cuts a region above the floor into the signals that touch in it, and measures each."""

import numpy as np
import scipy

from semsense.scan.boxes import Box
from semsense.scan.regions import Region
from semsense.scan.traces import first_and_last, spans_on
from semsense.scan.valleys import bands

_ROUNDS = 3  # of cutting a part again

# The least energy, in cells of noise. Real noise has clicks that Gaussian noise lacks.
_FAINTEST, _FAINTEST_CLICK = 200, 700
_CLICK_FRAMES = 8
_TONE_SHARE = 0.7  # a tone has this much of its power in three bins
_TAIL = 0.02  # the share of the power left outside the band, on each side
_EDGE_POWER = 0.05  # of the usual: a frame that only overlaps a burst's end has less
_PEAK_FRAMES = 32  # the strongest moment is the best mean over this many

# Clipping adds a pair of lines to a carrier, with 1/9 and 1/25 of its power.
_HARMONIC_POWERS = (0.02, 0.16)
_HARMONIC_NEAREST, _HARMONIC_REACH = 6, 3  # bins from the carrier, and around each such line
_LOPSIDED = 2  # times the power at the mirror frequency


def separate(region: Region, noise: np.ndarray, rounds: int = _ROUNDS) -> list[Box]:
    """Cut across frequency, then across time, and so on in turn. `noise` covers all bins."""
    boxes = []
    ranges = bands(region.excess, noise[region.bins], region.steady)
    for low, high in ranges:
        bins = slice(region.bins.start + low, region.bins.start + high)
        excess = region.excess[:, low:high]
        spans = spans_on(excess.sum(1), noise[bins])
        if region.steady and spans:
            spans = [(spans[0][0], spans[-1][1])]
        was_cut = len(spans) * len(ranges) > 1
        for start, end in spans:
            frames = slice(region.frames.start + start, region.frames.start + end)
            part = Region(frames, bins, excess[start:end], region.steady)
            # A shorter part has a spectrum of its own, which may show new valleys.
            if rounds and was_cut and end - start < len(excess):
                boxes += separate(part, noise, rounds - 1)
            elif box := _measure(part, noise):
                boxes.append(box)
    return boxes


def _measure(region: Region, noise: np.ndarray) -> Box | None:
    """None if it is too faint to be a signal."""
    spectrum, trace = np.maximum(region.excess.sum(0).astype(float), 0), region.excess.sum(1)
    energy, floor = float(trace.sum()), float(noise[region.bins].mean())
    if energy < (_FAINTEST_CLICK if len(trace) < _CLICK_FRAMES else _FAINTEST) * floor:
        return None
    line = int(spectrum.argmax())
    tone = bool(spectrum[max(line - 1, 0) : line + 2].sum() > _TONE_SHARE * spectrum.sum())
    if tone:
        spectrum = _without_harmonics(spectrum, line)
    share_below = np.concatenate([[0], spectrum.cumsum()]) / spectrum.sum()
    low, median, high = region.bins.start + np.interp(
        [_TAIL, 0.5, 1 - _TAIL], share_below, np.arange(len(share_below))
    )
    first, last = (0, len(trace) - 1) if region.steady else first_and_last(trace, _EDGE_POWER)
    peak = scipy.ndimage.uniform_filter1d(trace, min(len(trace), _PEAK_FRAMES)).argmax()
    return Box(
        start=int(region.frames.start + first),
        end=int(region.frames.start + last + 1),
        low=float(low),
        high=float(high),
        center=float(median if tone else (low + high) / 2),
        reach=(region.bins.start, region.bins.stop),
        energy=energy,
        noise=floor,
        peak=int(region.frames.start + peak),
        loudest=float(trace.max()),
        tone=tone,
    )


def _without_harmonics(spectrum: np.ndarray, line: int) -> np.ndarray:
    """A carrier's own sidebands are symmetric; the lines that clipping adds are not."""
    bins = np.arange(len(spectrum))
    away = np.abs(bins - line)
    mirrored = np.pad(spectrum, len(spectrum))[len(spectrum) + 2 * line - bins]
    least, most = (share * spectrum[line] for share in _HARMONIC_POWERS)
    stray = (spectrum > _LOPSIDED * mirrored) & (spectrum > least) & (spectrum < most)
    around = np.arange(-_HARMONIC_REACH, _HARMONIC_REACH + 1)
    harmonic = np.isin(away, away[stray & (away > _HARMONIC_NEAREST), None] + around)
    return np.where(harmonic, 0, spectrum)
