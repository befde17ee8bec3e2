"""Cuts one signal out of a band, centres it, and resamples it to a fixed bandwidth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from semsense import dsp
from semsense.dsp.jit import kernel

BANDWIDTH = 0.4  # of an isolated signal, as a fraction of its sample rate
LONGEST, SHORTEST = 8192, 64
_PASSBAND = 0.7  # kept on each side of the centre, in bandwidths
_TAILS = 0.02  # the share of the power left outside the bandwidth, on each side
_FEWEST_BINS = 40
_PAUSE = 0.3  # of its power is unpredicted in a pause; a signal that fills its band has 0.5
_AS_STRONG, _LIVELIER = 0.5, 1.3  # times the strongest stretch, for another to be taken instead


@dataclass(frozen=True)
class Isolated:
    iq: np.ndarray  # of unit power
    offset: float  # as fractions of the original sample rate
    bandwidth: float
    power: float  # of all that was in the band, over the noise
    cells: int  # its duration times its bandwidth: about how many symbols it could hold


def samples_wanted(width: float) -> int:
    """How many samples of a band this wide are worth isolating. Signals often fill only a part."""
    return min(int(1.5 * LONGEST * BANDWIDTH / width), 1 << 19)


def transform(iq: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    return scipy.fft.fft(iq, scipy.fft.next_fast_len(max(iq.shape[-1], SHORTEST)))


def transforms(pieces: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The `transform` of each. scipy takes pieces of one length four at a time, at little more cost."""
    made: dict[int, np.ndarray] = {}
    for length in set(map(len, pieces)):
        alike = [i for i, piece in enumerate(pieces) if len(piece) == length]
        rows = np.zeros((len(alike) + -len(alike) % 4 * (len(alike) > 1), length), np.complex64)
        np.stack([pieces[i] for i in alike], out=rows[: len(alike)])
        made.update(zip(alike, transform(rows), strict=False))
    return [made[i] for i in range(len(pieces))]


def isolate(
    iq: np.ndarray,
    low: float,
    high: float,
    noise_power: float = 0.0,
    transformed: np.ndarray | None = None,
) -> Isolated:
    """The signal between `low` and `high`, in fractions of the sample rate.

    `noise_power` is that of the whole band if it were all like this part; 0 if it is unknown.
    Several signals in one `iq` can share its `transform`.
    """
    whole = transform(iq) if transformed is None else transformed
    size = len(whole)
    first = int(np.floor(low * size))
    count = min(max(int(np.ceil(high * size)) - first, 2), size)
    first_in = first % size
    band = np.concatenate([whole[first_in:][:count], whole[: max(first_in + count - size, 0)]])
    power = dsp.power(band)
    start, end, modulated = _extent(power, noise_power * len(iq))
    center, width = round((start + end) / 2), max(end - start, _FEWEST_BINS)

    length = scipy.fft.next_fast_len(int(width / BANDWIDTH))
    bins = np.arange(
        max(center - int(_PASSBAND * width), 0), min(center + int(_PASSBAND * width), count)
    )
    taper = np.clip((_PASSBAND - np.abs(bins - center) / width) / 0.1, 0, 1).astype(np.float32)
    spectrum = np.zeros(length, np.complex64)
    spectrum[bins - center] = band[bins] * taper
    narrow = _trim(scipy.fft.ifft(spectrum)[: max(length * len(iq) // size, SHORTEST)])
    return Isolated(
        dsp.unit_power(narrow),
        (first + (start + end) / 2) / size,
        (end - start if modulated else 2) / size,
        (float(power.sum()) / len(iq) - count * noise_power) / size,
        end - start if modulated else count,
    )


@kernel()
def _extent(power: np.ndarray, noise: float) -> tuple[int, int, bool]:
    """The bins that hold the signal, and whether it is more than a bare carrier."""
    excess = power.astype(np.float64) - noise
    peak = int(excess.argmax())
    line = excess[max(peak - 3, 0) : peak + 4].sum()
    whole = excess.sum()
    # A carrier would outweigh its sidebands, which are what tells modulations apart.
    if line > 0.3 * whole:
        excess[max(peak - 3, 0) : peak + 4] = 0
    total = excess.sum()
    doubt = noise * (4 * np.sqrt(len(power)) + 0.08 * len(power))  # chance, and an error in `noise`
    if line > 0.3 * whole and line > 20 * noise and total < max(doubt, 0.004 * line):
        return peak, peak, False
    if total <= 4 * noise * np.sqrt(len(power)):
        return 0, len(power), True
    # Walk outward from the middle, so that noise far from the signal cannot widen it.
    summed = excess.cumsum()
    start = end = int(np.argmax(summed >= total / 2))
    slack = max(_TAILS * total, min(2 * noise * np.sqrt(len(power)), 0.15 * total))
    while start > 0 and summed[start - 1] > slack:
        start -= 1
    while end < len(power) - 1 and summed[end] < total - slack:
        end += 1
    return start, end + 1, True


def _trim(iq: np.ndarray) -> np.ndarray:
    """Without the silence at its ends, and cut to its most telling stretch if it is too long."""
    energy = np.concatenate([[0], dsp.power(iq).cumsum(dtype=float)])
    smooth = energy[16:] - energy[:-16]
    on = np.flatnonzero(smooth >= 0.35 * smooth.mean())
    start, end = (on[0] + 12 * (on[0] > 0), on[-1] + 16 - 12 * (on[-1] < len(smooth) - 1))
    if end - start > LONGEST:
        start += _most_telling(iq[start:end], energy[start : end + 1])
    return iq[start : min(end, start + LONGEST)] if end - start >= SHORTEST else iq[:LONGEST]


def _most_telling(iq: np.ndarray, energy: np.ndarray) -> int:
    """Where the strongest stretch starts; or the liveliest, if that one is a pause in FM speech.

    `energy` is the running sum of the power of `iq`, and is one longer.
    """
    strength = energy[LONGEST:] - energy[:-LONGEST]
    strongest = int(strength.argmax())
    # What a steady carrier does not predict, in each stretch's middle half, which is measured most.
    turn = np.complex64(np.exp(1j * np.angle(np.vdot(iq[:-1], iq[1:]))))
    change = dsp.power(iq[1:] - turn * iq[:-1]).cumsum(dtype=float)
    inner = change[LONGEST // 4 - 1 : len(iq) - LONGEST // 4]
    lively = inner[LONGEST // 2 :] - inner[: -LONGEST // 2]
    if 2 * lively[strongest] > _PAUSE * strength[strongest]:
        return strongest
    liveliest = int((lively * (strength > _AS_STRONG * strength[strongest])).argmax())
    return liveliest if lively[liveliest] > _LIVELIER * lively[strongest] else strongest
