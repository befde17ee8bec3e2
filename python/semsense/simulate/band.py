"""A band of channels as a cheap receiver hears it, slot by slot."""

import numpy as np
import scipy

from semsense import dsp
from semsense.plan import ChannelPlan
from semsense.simulate.modulations import modulate

FILL = 0.7  # of a channel that a signal's main lobe takes
_BANK_SLOTS = 4


class SimulatedBand:
    """Noise of unit power, with sloping edges and a DC spike, and signals in channels on request.

    Each waveform is made once, some slots long, and played from a random point.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        plan: ChannelPlan,
        sample_rate: float,
        samples: int,
        droop_db: float = 6.0,
        dc: float = 3.0,
    ) -> None:
        self._rng, self._samples, self._dc = rng, samples, np.complex64(dc)
        self._edges = plan.edges(sample_rate)
        self._length = scipy.fft.next_fast_len(_BANK_SLOTS * samples)
        self._freq = scipy.fft.fftfreq(self._length).astype(np.float32)
        self._response = 10 ** (-droop_db / 20 * np.abs(2 * self._freq) ** 4)
        self._bank: dict[tuple[str, int], np.ndarray] = {}
        self._hiss = 10 ** (-droop_db / 20 * np.abs(2 * scipy.fft.fftfreq(samples)) ** 4).astype(
            np.float32
        )

    def noise(self) -> np.ndarray:
        """One slot."""
        return (
            scipy.fft.ifft(dsp.noise(self._rng, self._samples) * self._hiss, norm="ortho")
            + self._dc
        )

    def signal(self, channel: int, modulation: str, snr_db: float) -> np.ndarray:
        """One slot of a signal whose power is `snr_db` over the channel's noise."""
        low, high = self._edges[channel]
        if (modulation, channel) not in self._bank:
            # Made at four times the channel's width, then moved into it through a transmit filter.
            bins = max(round((high - low) * self._length), 1)
            narrow = scipy.fft.fft(modulate(self._rng, modulation, 4 * bins, FILL / 4))
            offsets = np.arange(-(bins // 2), bins // 2)
            spectrum = np.zeros(self._length, np.complex64)
            spectrum[(round((low + high) / 2 * self._length) + offsets) % self._length] = (
                dsp.unit_power(narrow[offsets])
            )
            scale = self._length**0.5 * self._response
            self._bank[modulation, channel] = scipy.fft.ifft(spectrum * scale).astype(np.complex64)
        start = self._rng.integers(self._length - self._samples)
        return self._bank[modulation, channel][start : start + self._samples] * np.float32(
            10 ** (snr_db / 20)
        )
