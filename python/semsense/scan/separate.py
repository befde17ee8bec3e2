"""Cuts a region above the floor into the signals that touch in it."""

from itertools import pairwise

import numpy as np
import scipy

from semsense.scan.boxes import Box
from semsense.scan.regions import Region

_VALLEY = 6.0  # two peaks are apart if the dip between is this far below the lower
# The least energy, in cells of noise. Real noise has clicks that Gaussian noise lacks.
_FAINTEST, _FAINTEST_CLICK = 200, 700
_SIDELOBE = 6.0  # a peak this much weaker than another may be its sideband


def separate(region: Region, noise: np.ndarray, depth: int = 3) -> list[Box]:
    """Cut across frequency, then across time, and so on in turn."""
    boxes = []
    bands = _bands(region.excess, noise[region.bins], region.steady)
    for low, high in bands:
        bins = slice(region.bins.start + low, region.bins.start + high)
        excess = region.excess[:, low:high]
        times = _times(excess, noise[bins], region.steady)
        for start, end in times:
            frames = slice(region.frames.start + start, region.frames.start + end)
            part = Region(frames, bins, excess[start:end], region.steady)
            if depth and len(times) * len(bands) > 1 and end - start < len(excess):
                boxes += separate(part, noise, depth - 1)
            elif box := _measure(part, noise):
                boxes.append(box)
    return boxes


def _bands(excess: np.ndarray, noise: np.ndarray, steady: bool) -> list[tuple[int, int]]:
    """Ranges of bins, cut at the deep valleys between independent signals."""
    if len(noise) < 8 or len(excess) < 12:
        return [(0, len(noise))]
    profile = scipy.ndimage.uniform_filter1d(np.maximum(excess.mean(0), 0) + noise / 2, 3)
    cuts = [0, *_valleys(profile), len(profile)]
    parts = list(pairwise(cuts))
    if len(parts) == 1:
        return parts
    traces = [excess[:, low:high].sum(1) for low, high in parts]
    peaks = [low + int(profile[low:high].argmax()) for low, high in parts]
    owner = list(range(len(parts)))
    # Strongest first, each takes in the neighbours that are its own sidebands or other tones.
    for main in sorted(owner, key=lambda i: -profile[peaks[i]]):
        if owner[main] != main:
            continue
        for direction in (-1, 1):
            other = main + direction
            while (
                0 <= other < len(parts)
                and owner[other] == other
                and profile[peaks[other]] <= profile[peaks[main]]
            ):
                mine = [i for i, o in enumerate(owner) if o == main]
                low, high = parts[mine[0]][0], parts[mine[-1]][1]
                mirror = (
                    round(2 * np.average(np.arange(low, high), weights=profile[low:high] ** 2))
                    - peaks[other]
                )
                opposite = profile[max(mirror - 2, 0) : max(mirror + 3, 0)].max(initial=0)
                sideband = (
                    _SIDELOBE * profile[peaks[other]] < profile[peaks[main]]
                    and 0.3 < opposite / profile[peaks[other]] < 3
                )
                touching = (
                    not steady and profile[cuts[max(other, other - direction)]] > 3 * noise.mean()
                )
                trace = np.sum([traces[i] for i in mine], axis=0)
                if not (
                    sideband
                    or belong_together(trace, traces[other])
                    or (touching and _same_times(trace, traces[other]))
                ):
                    break
                owner[other], other = main, other + direction
    return list(
        pairwise(
            [0, *(cuts[i] for i in range(1, len(parts)) if owner[i] != owner[i - 1]), len(profile)]
        )
    )


def _valleys(profile: np.ndarray) -> list[int]:
    cuts, peak, dip = [], 0.0, 0
    for i, level in enumerate(profile.tolist()):
        if min(level, peak) > _VALLEY * profile[dip]:
            cuts.append(dip)
            peak, dip = level, i
        elif level > peak:
            peak, dip = level, i
        elif level < profile[dip]:
            dip = i
    return cuts


def _times(excess: np.ndarray, noise: np.ndarray, steady: bool) -> list[tuple[int, int]]:
    """Ranges of frames in which a band is on."""
    trace = excess.sum(1)
    loud = _loud_level(trace)
    weak = loud < 12 * noise.mean() * np.sqrt(len(noise))
    if weak:
        trace = scipy.ndimage.uniform_filter1d(trace, 7)
        loud = _loud_level(trace)
    on = trace > (0.25 * loud if weak else min(0.1 * loud, max(3 * noise.sum(), 1e-3 * loud)))
    edges = np.flatnonzero(np.diff(on, prepend=False, append=False)).reshape(-1, 2)
    if not len(edges):
        return []
    if steady:
        return [(edges[0, 0], edges[-1, 1])]
    apart = np.flatnonzero(edges[1:, 0] - edges[:-1, 1] > (16 if weak else 2))
    return list(
        zip(edges[[0, *(apart + 1)], 0].tolist(), edges[[*apart, -1], 1].tolist(), strict=True)
    )


def _measure(region: Region, noise: np.ndarray) -> Box | None:
    profile, trace = np.maximum(region.excess.sum(0).astype(float), 0), region.excess.sum(1)
    energy, floor = float(trace.sum()), float(noise[region.bins].mean())
    if energy < (_FAINTEST_CLICK if len(trace) < 8 else _FAINTEST) * floor:
        return None
    line = int(profile.argmax())
    tone = bool(profile[max(line - 1, 0) : line + 2].sum() > 0.7 * profile.sum())
    if tone:
        profile = _without_harmonics(profile, line)
    summed = np.concatenate([[0], profile.cumsum()]) / profile.sum()
    low, median, high = region.bins.start + np.interp(
        [0.02, 0.5, 0.98], summed, np.arange(len(summed))
    )
    # Frames overlap a burst's ends by a little; those are not part of it.
    heard = np.flatnonzero(trace >= 0.05 * _loud_level(trace))
    first, last = (0, len(trace) - 1) if region.steady else (heard[0], heard[-1])
    return Box(
        start=int(region.frames.start + first),
        end=int(region.frames.start + last + 1),
        low=float(low),
        high=float(high),
        center=float(median if tone else (low + high) / 2),
        reach=(region.bins.start, region.bins.stop),
        energy=energy,
        noise=floor,
        peak=int(
            region.frames.start
            + scipy.ndimage.uniform_filter1d(trace, min(len(trace), 32)).argmax()
        ),
        loudest=float(trace.max()),
        tone=tone,
    )


def _without_harmonics(profile: np.ndarray, line: int) -> np.ndarray:
    """A carrier's own sidebands are symmetric. Clipping adds a pair of lines, at 1/9 and 1/25 of it."""
    away = np.abs(np.arange(len(profile)) - line)
    mirror = np.pad(profile, len(profile))[len(profile) + 2 * line - np.arange(len(profile))]
    stray = (
        (profile > 2 * mirror) & (profile > 0.02 * profile[line]) & (profile < 0.16 * profile[line])
    )
    harmonic = np.isin(away, away[stray & (away > 6), None] + np.arange(-3, 4))
    return np.where(harmonic, 0, profile)


def _loud_level(trace: np.ndarray) -> float:
    """The power of a typical frame in which the signal is on."""
    positive = np.maximum(trace, 0).astype(float)
    return float(positive @ positive / (positive.sum() + 1e-300))


def _same_times(one: np.ndarray, other: np.ndarray) -> bool:
    if min(one.max(), other.max()) <= 0:
        return False
    a, b = (np.flatnonzero(trace >= 0.1 * _loud_level(trace))[[0, -1]] for trace in (one, other))
    return bool(np.abs(a - b).max() <= 2 + 0.03 * len(one))


def _link(one: np.ndarray, other: np.ndarray) -> float:
    """How much `other` rises when `one` rises by 1 from frame to frame; 0 if that may be chance."""
    if len(one) < 16:
        return 0.0
    # Differences, since signals that merely overlap in time would correlate too.
    a, b = (np.subtract(t[2:], t[:-2], dtype=float) for t in (one, other))
    correlation = a @ b / (np.sqrt((a @ a) * (b @ b)) + 1e-300)
    return a @ b / (a @ a) if abs(correlation) > max(0.15, 3.5 / np.sqrt(len(a))) else 0.0


def belong_together(strong: np.ndarray, weak: np.ndarray) -> bool:
    """Whether two bands' powers take turns, as FSK's tones do, or the weak mostly follows the strong."""
    # Without the ends, where any two bursts that start together would seem linked.
    slope = _link(strong[2:-2], weak[2:-2])
    return slope < -0.1 or (slope > 0 and slope * strong.sum() > 0.4 * weak.sum())
