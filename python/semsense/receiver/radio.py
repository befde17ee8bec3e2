"""Sets a SoapySDR radio up as the site file says, and checks what it took.

Drivers throw for some bad values, and only log or ignore others.
"""

import threading
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from semsense.errors import SemsenseError
from semsense.site.band import band_mismatch
from semsense.site.receiver import REDUCTIONS, Radio
from semsense.sweep import Edges

_GAIN_WITHIN_DB, _TUNED_WITHIN_HZ = 1.5, 2e3
_NARROW = 0.75  # of the sample rate; radios' usual filters pass more
RX = 1  # SoapySDR's direction


class Refused(SemsenseError):
    """The radio is there, and cannot do what was asked. Trying again would not help."""


class Channel:
    """A SoapySDR device's first receiving channel: its methods, less their first two arguments."""

    def __init__(self, device: Any) -> None:
        self._device = device

    def __getattr__(self, name: str) -> Any:
        return partial(getattr(self._device, name), RX, 0)


def configure(source: Channel, radio: Radio, sample_rate: float, center_hz: float) -> None:
    """The order matters to the RTL-SDR's driver."""
    _allow("sample_rate", sample_rate, source.getSampleRateRange())
    _allow("center_hz", center_hz, source.getFrequencyRange())
    source.setSampleRate(sample_rate)
    if radio.filter:
        ranges = source.getBandwidthRange()
        widths = [min(max(sample_rate, r.minimum()), r.maximum()) for r in ranges] or [sample_rate]
        source.setBandwidth(
            min(widths, key=lambda width: (width < sample_rate, abs(width - sample_rate)))
        )
    if radio.antenna:
        _choose("antenna", radio.antenna, source.listAntennas())
        source.setAntenna(radio.antenna)
    corrected = bool(radio.ppm) and source.hasFrequencyCorrection()
    scale = 1 if corrected else 1 + (radio.ppm or 0) * 1e-6
    source.setFrequency(center_hz / scale)
    if corrected:
        source.setFrequencyCorrection(radio.ppm)
        if abs((taken := source.getFrequencyCorrection()) - (radio.ppm or 0)) > 1:
            raise Refused(f"the radio has ppm = {taken:g}, not the {radio.ppm:g} asked")
    if source.hasGainMode():
        source.setGainMode(False)
    set_gain(source, radio)
    if problem := band_mismatch(
        source.getSampleRate(), source.getFrequency() * scale, sample_rate, center_hz
    ):
        raise Refused(f"the radio {problem} asked")


class Dial:
    """Sets the frequency and gain of a radio that is streaming, one call at a time."""

    def __init__(self, source: Channel, radio: Radio, ranges: Edges) -> None:
        self._source, self._radio, self._ranges = source, radio, ranges
        corrected = bool(radio.ppm) and source.hasFrequencyCorrection()
        self._scale = 1 if corrected else 1 + (radio.ppm or 0) * 1e-6
        self._gain_db: float | None = None
        self._lock = threading.Lock()

    def check(self, centers_hz: Iterable[float]) -> None:
        for center_hz in centers_hz:
            _allow("the step's center_hz", center_hz, self._source.getFrequencyRange())

    def tune(self, center_hz: float) -> None:
        with self._lock:
            self._source.setFrequency(center_hz / self._scale)
            if abs(self._source.getFrequency() * self._scale - center_hz) > _TUNED_WITHIN_HZ:
                raise RuntimeError(f"it did not tune to {center_hz:.10g} Hz")
            if gains_db := self._radio.sweep_gain_db:
                away_hz = [max(low - center_hz, center_hz - high) for low, high in self._ranges]
                if (gain_db := gains_db[away_hz.index(min(away_hz))]) != self._gain_db:
                    set_gain(self._source, Radio(gain_db=gain_db))
                    self._gain_db = gain_db

    def set_gain(self, radio: Radio) -> None:
        with self._lock:
            set_gain(self._source, radio if self._gain_db is None else Radio(gain_db=self._gain_db))


def narrow_filter(source: Channel, sample_rate: float) -> str:
    """What to say if the radio is deaf to much of the band, where emitters would pass for absent."""
    width_hz = source.getBandwidth()
    if not 0 < width_hz < _NARROW * sample_rate:
        return ""
    return (
        f"the radio's filter passes only the middle {width_hz / 1e6:g} MHz of the band's "
        f"{sample_rate / 1e6:g}; choose a sample_rate nearer to that"
    )


def set_gain(source: Channel, radio: Radio) -> None:
    if not radio.gains and set(REDUCTIONS) <= set(source.listGains()):
        raise Refused(
            "the radio's stages are reductions, so more gain_db would be less gain; "
            "give gains = { IFGR = 40, RFGR = 2 }, with lower numbers for more gain"
        )
    if radio.total_gain_db is None:
        raise Refused(
            f"give gain_db, from {_spell([source.getGainRange()])}: this driver has no profile"
        )
    for stage, gain_db in (radio.gains or {"": radio.total_gain_db}).items():
        which, key = ((stage,), f"gains.{stage}") if stage else ((), "gain_db")
        if stage:
            _choose("gain stage", stage, source.listGains())
        _allow(key, gain_db, [source.getGainRange(*which)])
        source.setGain(*which, gain_db)
        if abs((taken := source.getGain(*which)) - gain_db) > _GAIN_WITHIN_DB:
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
