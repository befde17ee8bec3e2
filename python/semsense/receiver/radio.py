"""Sets a SoapySDR radio up as the site file says, and checks what it took.

GNU Radio's setters throw for some bad values, and only log or ignore others.
"""

import math
from collections.abc import Sequence
from typing import Any

from semsense.errors import SemsenseError
from semsense.site.band import band_mismatch
from semsense.site.receiver import REDUCTIONS, Radio

_GAIN_WITHIN_DB = 1.5
_NARROW = 0.75  # of the sample rate; radios' usual filters pass more
# The RTL-SDR's and HackRF's drivers, which take two bytes a sample.
DRIVER_SAMPLES = 1 << 17  # in each of their buffers, unless they are told otherwise
_DRIVER_BUFFERS = 15
_USB_BYTES = 1 << 14  # librtlsdr wants its buffers to be multiples of this
_BUFFER_S, _RING_S = 0.02, 1.0


class Refused(SemsenseError):
    """The radio is there, and cannot do what was asked. Trying again would not help."""


def stream_args(driver: str, sample_rate: float) -> str:
    """Short buffers, so that samples come promptly, and enough of them to outlast a busy moment."""
    ring_bytes = 2 * _RING_S * sample_rate
    if driver == "hackrf":
        return f"buffers={max(math.ceil(ring_bytes / (2 * DRIVER_SAMPLES)), _DRIVER_BUFFERS)}"
    if driver == "rtlsdr":
        size = math.ceil(2 * _BUFFER_S * sample_rate / _USB_BYTES) * _USB_BYTES
        count = math.ceil(ring_bytes / size)
        # Linux limits the memory of all USB transfers together, so take no more than the default does.
        transfers = min(count, _DRIVER_BUFFERS * 2 * DRIVER_SAMPLES // size)
        return f"bufflen={size},buffers={count},asyncBuffs={transfers}"
    return ""


def configure(source: Any, radio: Radio, sample_rate: float, center_hz: float) -> None:
    """`source` is a `gnuradio.soapy.source`. The order matters to the RTL-SDR's driver."""
    _allow("sample_rate", sample_rate, source.get_sample_rate_range(0))
    _allow("center_hz", center_hz, source.get_frequency_range(0))
    source.set_sample_rate(0, sample_rate)
    if radio.filter:
        ranges = source.get_bandwidth_range(0)
        widths = [min(max(sample_rate, r.minimum()), r.maximum()) for r in ranges] or [sample_rate]
        source.set_bandwidth(
            0, min(widths, key=lambda width: (width < sample_rate, abs(width - sample_rate)))
        )
    if radio.antenna:
        _choose("antenna", radio.antenna, source.list_antennas(0))
        source.set_antenna(0, radio.antenna)
    corrected = bool(radio.ppm) and source.has_frequency_correction(0)
    scale = 1 if corrected else 1 + (radio.ppm or 0) * 1e-6
    source.set_frequency(0, center_hz / scale)
    if corrected:
        source.set_frequency_correction(0, radio.ppm)
        if abs((taken := source.get_frequency_correction(0)) - (radio.ppm or 0)) > 1:
            raise Refused(f"the radio has ppm = {taken:g}, not the {radio.ppm:g} asked")
    if source.has_gain_mode(0):
        source.set_gain_mode(0, False)
    set_gain(source, radio)
    if problem := band_mismatch(
        source.get_sample_rate(0), source.get_frequency(0) * scale, sample_rate, center_hz
    ):
        raise Refused(f"the radio {problem} asked")


def narrow_filter(source: Any, sample_rate: float) -> str:
    """What to say if the radio is deaf to much of the band, where emitters would pass for absent."""
    width_hz = source.get_bandwidth(0)
    if not 0 < width_hz < _NARROW * sample_rate:
        return ""
    return (
        f"the radio's filter passes only the middle {width_hz / 1e6:g} MHz of the band's "
        f"{sample_rate / 1e6:g}; choose a sample_rate nearer to that"
    )


def set_gain(source: Any, radio: Radio) -> None:
    if not radio.gains and set(REDUCTIONS) <= set(source.list_gains(0)):
        raise Refused(
            "the radio's stages are reductions, so more gain_db would be less gain; "
            "give gains = { IFGR = 40, RFGR = 2 }, with lower numbers for more gain"
        )
    if radio.total_gain_db is None:
        raise Refused(
            f"give gain_db, from {_spell([source.get_gain_range(0)])}: this driver has no profile"
        )
    for stage, gain_db in (radio.gains or {"": radio.total_gain_db}).items():
        which, key = ((0, stage), f"gains.{stage}") if stage else ((0,), "gain_db")
        if stage:
            _choose("gain stage", stage, source.list_gains(0))
        _allow(key, gain_db, [source.get_gain_range(*which)])
        source.set_gain(*which, gain_db)
        if abs((taken := source.get_gain(*which)) - gain_db) > _GAIN_WITHIN_DB:
            raise Refused(f"the radio took {key} = {taken:g}, not the {gain_db:g} asked")


def _allow(key: str, value: float, ranges: Sequence[Any]) -> None:
    if ranges and not any(r.minimum() <= value <= r.maximum() for r in ranges):
        raise Refused(f"the radio refuses {key} = {value:.10g}; it takes {_spell(ranges, value)}")


def _choose(what: str, name: str, names: Sequence[str]) -> None:
    if name not in names:
        raise Refused(f"the radio has no {what} '{name}'; it has {', '.join(names)}")


def _spell(ranges: Sequence[Any], near: float = 0) -> str:
    pairs = sorted(
        ((r.minimum(), r.maximum()) for r in ranges), key=lambda pair: abs(pair[0] - near)
    )
    words = [f"{low:.10g}" + f" to {high:.10g}" * (high > low) for low, high in sorted(pairs[:8])]
    return ", ".join(words) + " and others" * (len(pairs) > 8)
