"""Finds a bare carrier among spurs, while the receivers' tuning errors are still unknown."""

import math

import numpy as np

from semsense.dsp.jit import kernel
from semsense.values import Records

SAME_OFFSET_HZ = 200.0  # at which radios of one make have a spur
_BY_CHANCE = 0.03  # the share of sites whose spurs may pass for a carrier
_MISSING = 4.0  # how much stricter that is for each receiver without one


@kernel()
def carrier(tones: Records, span_hz: float, reach_hz: float, receivers: int) -> np.ndarray:
    """Which of the steady tones, in order of frequency, are one carrier as each receiver hears it.

    Any two spurs could be lined up. So nearly every receiver must have one, closer together than
    spurs would be by chance. Tones at the very same offset may be one make's spur, and show nothing.
    """
    enough, alike = max(math.ceil(0.8 * receivers), 4), np.zeros(len(tones), np.bool_)
    for i in range(len(tones) - enough + 1):
        if tones[i + enough - 1].freq_hz - tones[i].freq_hz < SAME_OFFSET_HZ:
            alike[i : i + enough] = True
    rest, chosen = np.nonzero(~alike)[0], np.zeros(len(tones), np.bool_)
    owners, freqs_hz = tones.receiver[rest], tones.freq_hz[rest]
    ends = np.searchsorted(freqs_hz, freqs_hz + reach_hz)
    least, best = _BY_CHANCE, (0, 0)
    for first in range(len(rest)):
        if ends[first] - first < enough:
            continue
        seen, count = np.zeros(owners.max() + 1, np.bool_), 0
        for last in range(first, ends[first]):
            count, seen[owners[last]] = count + (not seen[owners[last]]), True
            if count >= enough:
                share = (freqs_hz[last] - freqs_hz[first]) / span_hz
                chance = _chance(len(rest), share, count, receivers)
                if chance < least:
                    least, best = chance, (first, last + 1)
    # A receiver with two tones there cannot tell which it is.
    for i in range(*best):
        chosen[rest[i]] = (owners[best[0] : best[1]] == owners[i]).sum() == 1
    return chosen


@kernel()
def _chance(tones: int, share: float, count: int, receivers: int) -> float:
    """That `count` receivers have a spur within this share of the band, anywhere in it."""
    each, chance = 1 - math.exp(-tones / receivers * share), float(tones)
    for k in range(1, count):
        chance *= each * (receivers - k) / k
    return chance * _MISSING ** (receivers - count)
