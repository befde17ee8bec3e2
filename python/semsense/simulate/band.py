"""A band of channels as a cheap receiver hears it, slot by slot."""

import numpy as np
import scipy

from semsense import dsp
from semsense.plan import ChannelPlan
from semsense.simulate.modulations import modulate

FILL = 0.7  # of a channel that a signal's main lobe takes
_BANK_SLOTS = 4
_EDGE_DB, _DC = 6.0, np.complex64(3)


def droop(samples: int, edge_db: float) -> np.ndarray:
    """A receiver's filter, as the amplitude in each bin of an FFT. It loses `edge_db` at the edges."""
    return 10 ** (-edge_db / 20 * np.abs(2 * scipy.fft.fftfreq(samples).astype(np.float32)) ** 4)


def moved(iq: np.ndarray, bins: int, center: float, length: int) -> np.ndarray:
    """A spectrum of `length` bins, with the middle `bins` of `iq`'s at `center`, each of mean power 1."""
    offsets, spectrum = np.arange(-(bins // 2), bins // 2), np.zeros(length, np.complex64)
    spectrum[(round(center * length) + offsets) % length] = dsp.unit_power(
        scipy.fft.fft(iq)[offsets]
    )
    return spectrum


class SimulatedBand:
    """Noise of unit power, with sloping edges and a DC spike, and signals in channels on request.

    Each waveform is made once, some slots long, and played from a random point.
    """

    def __init__(
        self, rng: np.random.Generator, plan: ChannelPlan, sample_rate: float, samples: int
    ) -> None:
        self._rng, self._samples = rng, samples
        self._edges = plan.edges(sample_rate)
        self._length = scipy.fft.next_fast_len(_BANK_SLOTS * samples)
        self._response, self._hiss = droop(self._length, _EDGE_DB), droop(samples, _EDGE_DB)
        self._bank: dict[tuple[str, int], np.ndarray] = {}

    def noise(self) -> np.ndarray:
        """One slot."""
        return scipy.fft.ifft(dsp.noise(self._rng, self._samples) * self._hiss, norm="ortho") + _DC

    def signal(self, channel: int, modulation: str, snr_db: float) -> np.ndarray:
        """One slot of a signal whose power is `snr_db` over the channel's noise."""
        low, high = self._edges[channel]
        if (modulation, channel) not in self._bank:
            # Made at four times the channel's width, then moved into it through a transmit filter.
            bins = max(round((high - low) * self._length), 1)
            narrow = modulate(self._rng, modulation, 4 * bins, FILL / 4)
            spectrum = moved(narrow, bins, (low + high) / 2, self._length)
            scale = self._length**0.5 * self._response
            self._bank[modulation, channel] = scipy.fft.ifft(spectrum * scale).astype(np.complex64)
        start = self._rng.integers(self._length - self._samples)
        return self._bank[modulation, channel][start : start + self._samples] * np.float32(
            10 ** (snr_db / 20)
        )
