"""The baseline for `field`: peaks over a running floor, which two receivers must share."""

import numpy as np
import scipy

_FLOOR_HZ, _FLOOR_PERCENTILE = 300e3, 15
_SMOOTH_HZ, _APART_HZ, _AGREE_HZ = 6e3, 9e3, 5e3
# Of 24 settings tried on other towns, these gave the fewest misses and ghosts together.
_HEIGHT_DB, _PROMINENCE_DB, _DC_HZ = 9.0, 9.0, 2e3
_STEP_BINS = 4  # the floor is smooth, so it is worked out for one bin in so many


def peaks_hz(slices: np.ndarray, bin_hz: float) -> np.ndarray:
    """From the centre, in one receiver's [slices, bins] of power."""
    power, size = slices.mean(0), slices.shape[1]
    span = max(round(_FLOOR_HZ / bin_hz / _STEP_BINS), 3)
    floor = scipy.ndimage.percentile_filter(
        power[::_STEP_BINS], _FLOOR_PERCENTILE, span, mode="nearest"
    )
    smooth = scipy.ndimage.uniform_filter1d(power.astype(float), max(round(_SMOOTH_HZ / bin_hz), 1))
    over_db = 10 * np.log10(np.maximum(smooth / floor.repeat(_STEP_BINS)[:size], 1e-3))
    _, shape = scipy.signal.find_peaks(
        over_db,
        _HEIGHT_DB,
        distance=max(_APART_HZ / bin_hz, 1),
        prominence=_PROMINENCE_DB,
        width=0,
        rel_height=0.3,
    )
    # The middle of its top, so that a wide signal has one frequency at every receiver.
    offsets_hz = ((shape["left_ips"] + shape["right_ips"]) / 2 - 0.5 - size // 2) * bin_hz
    return offsets_hz[(np.abs(offsets_hz) > _DC_HZ) | (shape["widths"] * bin_hz > 2 * _SMOOTH_HZ)]


def shared_hz(lists: list[np.ndarray]) -> list[float]:
    """The frequencies that at least two of these receivers' lists have."""
    freqs_hz = np.sort(np.concatenate(lists))
    found, first = [], 0
    while first < len(freqs_hz):
        end = int(np.searchsorted(freqs_hz, freqs_hz[first] + _AGREE_HZ, "right"))
        if end - first >= min(2, len(lists)):
            found.append(float(np.median(freqs_hz[first:end])))
        first = end
    return found
