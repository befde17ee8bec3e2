"""A receiver's last seconds of IQ, and the cutting of one signal from them."""

import math
import secrets
from collections import deque
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from semsense.report.clip import Grid

KEPT_S = 3.0
_UNREPORTED = 1 << 21  # samples that a replay may hear before it reports
_TAPS_A_STEP, _KAISER_BETA = 8, 6.0  # aliases into the middle half of a clip's band are 60 dB down


class Stream(NamedTuple):
    """Samples with no gap."""

    number: int
    late_s: float  # by which its samples are after their places
    center_hz: float | None = None  # on a site that sweeps


class Cut(NamedTuple):
    stream: Stream
    first: int  # the place of its first sample
    spectrum: np.ndarray  # in the FFT's order


class Recent:
    """A sample's place counts from 1970 at the start of its stream, and by samples from there."""

    def __init__(self, sample_rate: float, grid: Grid, memory_mb: float, live: bool) -> None:
        self._rate, self._grid = Fraction(str(sample_rate)), grid
        self.kept = int(min(KEPT_S * sample_rate, memory_mb * 1e6 / 8))
        self._most = self.kept + _UNREPORTED * (not live)
        self._pieces: deque[tuple[Stream, int, np.ndarray]] = deque()  # each with its place
        # A receiver that starts again must not seem to go on with its old stream.
        self.stream, self.end = Stream(secrets.randbits(16) * live, 0.0), 0
        step, fade = grid.decimation, grid.size - grid.hop
        taps = _TAPS_A_STEP * step
        lowpass = (
            np.sinc((np.arange(taps) - taps / 2) / step) * np.kaiser(taps + 1, _KAISER_BETA)[:-1]
        )
        self._lowpass = lowpass / lowpass.sum() if step > 1 else np.ones(1)
        rising = np.sin(np.pi / 2 * (np.arange(fade) + 0.5) / fade) ** 2
        self._window = np.r_[rising, np.ones(grid.hop - fade), rising[::-1]].astype(np.float32)

    def set_time(self, time_s: Fraction, center_hz: float | None) -> None:
        place = round(time_s * self._rate)
        if place < self.end:
            self._pieces.clear()
        late_s = float(time_s - place / self._rate)
        self.stream, self.end = (
            Stream((self.stream.number + 1) % (1 << 16), late_s, center_hz),
            place,
        )

    def keep(self, iq: np.ndarray) -> None:
        self._pieces.append((self.stream, self.end, iq.copy()))
        self.end += len(iq)
        while self.end - self._pieces[0][1] - len(self._pieces[0][2]) > self._most:
            self._pieces.popleft()

    def cut(self, end: int, offset_hz: float) -> Cut | None:
        """The band around `offset_hz`, in the block before `end`. None if a sample of it is missing."""
        step, size, taps = self._grid.decimation, self._grid.size, len(self._lowpass)
        start = end - (size - 1) * step - taps
        parts = [
            (stream, iq[max(start - at, 0) : end - at])
            for stream, at, iq in self._pieces
            if at < end and start < at + len(iq)
        ]
        if sum(len(iq) for _, iq in parts) != end - start or parts[0][0] != parts[-1][0]:
            return None
        cycles = Fraction(offset_hz) / self._rate
        bandpass = self._lowpass * np.exp(-2j * np.pi * float(cycles) * np.arange(taps))
        # Each output is the sum of several rows of the filter, on as many rows of samples.
        rows = np.concatenate([iq for _, iq in parts]).reshape(-1, step)
        sums = bandpass.astype(np.complex64).reshape(-1, step) @ rows.T
        iq = np.sum([row[k : k + size] for k, row in enumerate(sums)], 0)
        # The phase counts from 1970, so that clips in a row join.
        phase = float(cycles * start % 1) + float(cycles * step % 1) * np.arange(size)
        iq *= np.exp(-2j * np.pi * phase) * self._window
        if not math.isfinite(power := np.vdot(iq, iq).real) or not power:
            return None
        return Cut(parts[0][0], start + taps // 2, np.fft.fft(iq, norm="forward"))
