"""A SoapySDR radio's samples, in the form that is cheapest to take from its driver."""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from semsense.dsp.numbers import to_floats
from semsense.receiver.radio import RX

# The zero and the step of the drivers that are read as bytes. Their own floats are the same, but slow.
_BYTES = {"rtlsdr": (-0.6, 1 / 128), "hackrf": (0.0, 1 / 127)}
_DRIVER_BYTES, _DRIVER_BUFFERS = 1 << 18, 15  # their buffers, unless they are told otherwise
_USB_BYTES = 1 << 14  # librtlsdr wants its buffers to be multiples of this
_RING_S = 1.0
_WAIT_US = 100_000
_TIMEOUT, _HAS_TIME = -1, 4  # SoapySDR's one code that loses no samples, and its flag


class Read(NamedTuple):
    raw: np.ndarray  # a row for each sample, for `to_iq`; it may have none
    fresh: bool  # whether they are the first, or the first since the driver lost some
    radio_s: Fraction | None  # the first one's time by the radio's own clock, if it has one


class Stream:
    """Samples flow from now until `close`.

    Each read costs, so a driver's small packets are gathered into reads of `least` samples. Where a
    driver can be told, its buffers last `buffer_s`.
    """

    def __init__(
        self, device: Any, driver: str, sample_rate: float, buffer_s: float, least: int
    ) -> None:
        self._device, self._least, self._fresh = device, least, True
        self._bytes = driver in _BYTES and "CS8" in device.getStreamFormats(RX, 0)
        options = _options(driver, sample_rate, buffer_s)
        self._stream = device.setupStream(RX, "CS8" if self._bytes else "CF32", [0], options)
        # Given less room than a whole buffer, the HackRF's driver stays part of one behind for good.
        self._room = self._least + device.getStreamMTU(self._stream)
        if code := device.activateStream(self._stream):
            device.closeStream(self._stream)
            raise RuntimeError(f"its stream would not start (SoapySDR's code {code})")

    def read(self) -> Read:
        """The next samples with no gap among them. It waits about a tenth of a second at most."""
        raw = np.empty((self._room, 2), np.int8 if self._bytes else np.float32)
        count, fresh, radio_s = 0, self._fresh, None
        while count < self._least:
            got = self._device.readStream(
                self._stream, [raw[count:]], self._room - count, timeoutUs=_WAIT_US
            )
            if got.ret <= 0:
                self._fresh |= got.ret not in (0, _TIMEOUT)
                break
            if self._fresh and got.flags & _HAS_TIME:
                radio_s = Fraction(got.timeNs, 10**9)
            count, self._fresh = count + got.ret, False
        return Read(raw[:count], fresh, radio_s)

    def close(self) -> None:
        self._device.deactivateStream(self._stream)
        self._device.closeStream(self._stream)


def to_iq(raw: np.ndarray, driver: str, out: np.ndarray) -> None:
    """Writes what this driver's `Stream` gave into `out`, which is complex64."""
    if raw.dtype == np.int8:
        to_floats(raw.ravel(), *_BYTES[driver], out.view(np.float32))
    else:
        out.view(np.float32)[:] = raw.ravel()


def _options(driver: str, sample_rate: float, buffer_s: float) -> dict[str, str]:
    """Short buffers, so that samples come promptly, and enough of them to outlast a busy moment."""
    ring_bytes = 2 * _RING_S * sample_rate
    if driver == "hackrf":
        return {"buffers": str(max(math.ceil(ring_bytes / _DRIVER_BYTES), _DRIVER_BUFFERS))}
    if driver == "rtlsdr":
        size = math.ceil(2 * buffer_s * sample_rate / _USB_BYTES) * _USB_BYTES
        count = math.ceil(ring_bytes / size)
        # Linux limits the memory of all USB transfers together, so take no more than the default does.
        transfers = min(count, _DRIVER_BUFFERS * _DRIVER_BYTES // size)
        return {"bufflen": str(size), "buffers": str(count), "asyncBuffs": str(transfers)}
    return {}
