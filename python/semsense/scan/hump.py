"""The hump of noise that many receivers have around 0 Hz: flicker, and their oscillator's skirt."""

from dataclasses import dataclass

import numpy as np
import scipy

_OFFSET_BINS = 2  # this near to 0 Hz the DC offset rules, and says nothing of the hump's shape
_SMOOTHING_BINS = 5
_FOOT = 1.3  # times the floor, where a hump ends
_CLEAR = 2.0  # and above which its shape can be read
_FEWEST_BINS = 6  # from its top to its foot
_HIGHEST = 1000.0  # times the floor; a higher top is a carrier's
_SLOPING = 0.6  # halfway out it has less than this share of its top; a signal's top is flat
_FLICKER_FALL = 3.3  # flicker falls less than this in an octave; keying's sidebands fall by 4
_STICKS_OUT = 2.0  # times the hump, for a signal on its side
_MOST_ON_BOTH, _MOST_ON_ONE = 0.1, 0.6  # shares of its reach, for what sticks out of its sides


@dataclass(frozen=True)
class Hump:
    gain: np.ndarray  # for each bin, the noise over the floor's smooth shape
    foot_bins: int  # how far from 0 Hz it reaches
    clear_bins: int  # and how far no signal stands on it
    flicker: bool  # it falls as slowly as flicker noise does


def find_hump(over_floor: np.ndarray, dc: int) -> Hump | None:
    """A rise that is highest at bin `dc`, and slopes away alike on both sides.

    A signal may have this shape too, so the caller must look at what it holds.
    """
    reach = min(dc, len(over_floor) - 1 - dc)
    if reach < 2 * _FEWEST_BINS:
        return None
    sides = np.stack([over_floor[dc::-1][:reach], over_floor[dc:][:reach]])
    sides = scipy.ndimage.median_filter(sides, (1, _SMOOTHING_BINS), mode="nearest")
    # By distance from 0 Hz. What only one side has, or what rises again, is a signal.
    gain = np.maximum(np.minimum.accumulate(sides.min(0)), 1)
    foot = int(np.argmax(gain < _FOOT))
    if foot < _FEWEST_BINS or gain[_OFFSET_BINS] > _HIGHEST:
        return None
    excess = gain - 1
    if excess[(foot + _OFFSET_BINS) // 2] > _SLOPING * excess[_OFFSET_BINS]:
        return None
    # Near the foot, the floor's own error would pass for a steep fall.
    octaves = np.arange(_OFFSET_BINS, max(np.count_nonzero(gain > _CLEAR), _FEWEST_BINS) // 2)
    standing = sides[:, :foot] > _STICKS_OUT * gain[:foot]
    if standing.all(0).mean() > _MOST_ON_BOTH:
        return None  # a comb, such as OFDM's pilots or a keyed signal's sidelobes
    if standing.any(0).mean() > _MOST_ON_ONE:
        return None  # the skirt of a signal to one side
    away = np.abs(np.arange(len(over_floor)) - dc)
    return Hump(
        gain=gain[np.minimum(away, reach - 1)].astype(np.float32),
        foot_bins=foot,
        clear_bins=int(np.argmax(np.append(standing.any(0), True))),
        flicker=bool((excess[octaves] < _FLICKER_FALL * excess[2 * octaves]).all()),
    )
