"""The air that a link's two nodes share with the TACAN paper's primaries, as each node hears it."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy

from semsense import dsp
from semsense.access.traffic import WARM_UP, Devices, modulation_shares
from semsense.dsp.jit import kernel
from semsense.plan import AccessPlan
from semsense.sensing.clock import IntervalClock
from semsense.simulate.band import FILL, moved
from semsense.simulate.modulations import modulate
from semsense.simulate.radio_network import MODULATIONS

NODES = 2
_PRIMARY_SNR_DB = 10.0, 30.0
_OWN_DB = 30.0  # how much stronger a node hears itself than its peer
_JAMMER_DB = 30.0
_NOISE = 1e-3  # its amplitude, so that all that is heard fits a radio's full scale
_CELLS = 40  # in a slot, for measuring harm
_SENDING = 10**-1.5  # of the power of a node's strongest cell, above which it is in a channel
_RUN = 256  # samples that share a table of phases
_LOOP_SLOTS = 4
_NOISE_SAMPLES = 1 << 20


@dataclass
class Harm:
    """Since the start, in seconds of one channel."""

    primary_s: float = 0.0
    secondary_s: float = 0.0
    hit_s: float = 0.0  # in which both were on


@lru_cache(maxsize=32)
def _loop(modulation: str, width: float, samples: int) -> np.ndarray:
    """A primary around 0 Hz, of unit power. It may be played round and round."""
    bins = max(round(width * samples), 2)
    narrow = modulate(np.random.default_rng(0), modulation, 4 * bins, FILL / 4)
    once = dsp.unit_power(scipy.fft.ifft(moved(narrow, bins, 0, samples)))
    return np.concatenate([once, once])


class SharedAir:
    """The peer is heard `snr_db` over a channel's noise if it sends on one at `amplitude`.

    The nodes' oscillators are `ppm` apart. Unless they are `aligned`, each primary's slots begin
    at a time of their own. `load` and `jammed` may be changed at any time.
    """

    def __init__(
        self,
        plan: AccessPlan,
        amplitude: float,
        load: float = 1.0,
        snr_db: float = 20.0,
        ppm: float = 2.0,
        aligned: bool = True,
        seed: int = 0,
    ) -> None:
        self._plan, self._clock = plan, IntervalClock(plan.sample_rate, plan.slot_s)
        self._rng = rng = np.random.default_rng(seed)
        self.load, self.jammed, self.harm = load, False, Harm()
        self._devices = devices = Devices(rng, np.array([load]), len(plan.band))
        for _ in range(WARM_UP):
            self._on = devices.step()[0]
        self._channel, samples = devices.channel[0], self._clock.samples
        widths = plan.band.widths_hz / plan.sample_rate
        length = scipy.fft.next_fast_len(_LOOP_SLOTS * samples)
        self._loops = [
            _loop(rng.choice(MODULATIONS, p=modulation_shares()[kind]), widths[channel], length)
            for kind, channel in zip(devices.kind, self._channel, strict=True)
        ]
        count = len(self._loops)
        snrs = 10 ** (rng.uniform(*_PRIMARY_SNR_DB, count) / 10)
        self._levels = _NOISE * np.sqrt(snrs * widths[self._channel])
        self._places = rng.integers(length, size=count)
        self._lags = rng.integers(samples, size=count) * (not aligned)
        self._noise = dsp.noise(rng, _NOISE_SAMPLES + samples) * np.float32(_NOISE)
        self._gain = _NOISE * np.sqrt(10 ** (snr_db / 10) * widths.min()) / amplitude
        self._cycles = ppm * 1e-6 * plan.center_hz / plan.sample_rate
        self._cell = max(samples // _CELLS, 1)
        bins = scipy.fft.fftfreq(self._cell)
        low, high = plan.band.edges(plan.sample_rate).T
        self._in_channel = ((bins[:, None] >= low) & (bins[:, None] < high)).astype(np.float32)
        self._taper = np.hanning(self._cell).astype(np.float32)
        self._primaries = np.zeros(samples + 1, np.complex64)
        self._sent = np.zeros((NODES, samples + 1), np.complex64)
        _sounding(self._primaries[:1])  # loads the kernel, so that the first slot is not late
        self.start(0)

    def start(self, slot: int) -> None:
        """The next sample is the first of this slot."""
        self.slot, self.at = slot, self._clock.start(slot)
        self._begin_slot()

    @property
    def left(self) -> int:
        """The samples that remain of this slot."""
        return self._clock.start(self.slot + 1) - self.at

    def hear(self, sent: list[np.ndarray], heard: list[np.ndarray]) -> None:
        """Fills what each node hears from what each sends, for up to `left` samples."""
        first = self.at - self._clock.start(self.slot)
        span = slice(first, first + len(sent[0]))
        for node in range(NODES):
            np.add(self._primaries[span], self._hiss[node][span], out=heard[node])
        for node, iq in enumerate(sent):
            begin, end = _sounding(iq)
            if begin < end:
                iq, at = iq[begin:end], first + begin
                self._sent[node, at : first + end] = iq
                self._spans[node] = min(self._spans[node][0], at), first + end
                _add(heard[node][begin:], iq, self._gain * 10 ** (_OWN_DB / 20), 0.0, 0)
                _add(heard[1 - node][begin:], iq, self._gain, self._cycles * (2 * node - 1), at)
        self.at += len(sent[0])
        if not self.left:
            self._measure()
            self.start(self.slot + 1)

    def _begin_slot(self) -> None:
        count, plan = self.left, self._plan
        self._devices.set_load(np.array([self.load]))
        was, self._on = self._on, self._devices.step()[0]
        self._primaries[:] = 0
        self._busy = np.zeros((count // self._cell, len(plan.band)), bool)
        for device in np.flatnonzero(was | self._on):
            lag, channel, loop = self._lags[device], self._channel[device], self._loops[device]
            begin, end = 0 if was[device] else lag, count if self._on[device] else lag
            cycles, place = plan.band.offsets_hz[channel] / plan.sample_rate, self._places[device]
            iq = loop[place % (len(loop) // 2) :][: end - begin]
            _add(self._primaries[begin:], iq, self._levels[device], cycles, place)
            self._places[device] += end - begin
            self._busy[round(begin / self._cell) : round(end / self._cell), channel] = True
        *self._hiss, jammer = (
            self._noise[start : start + count]
            for start in self._rng.integers(_NOISE_SAMPLES, size=NODES + 1)
        )
        if self.jammed:
            _add(self._primaries, jammer, 10 ** (_JAMMER_DB / 20), 0.0, 0)
        self._spans = [(count, 0)] * NODES  # from each node's first sample to its last

    def _measure(self) -> None:
        """Where the nodes were is taken from their samples, and not from their grants."""
        used, cell = np.zeros_like(self._busy), self._cell
        for iq, (begin, end) in zip(self._sent, self._spans, strict=True):
            first, last = begin // cell, min(-(-end // cell), len(used))
            if first < last:
                cells = iq[first * cell : last * cell].reshape(-1, cell) * self._taper
                power = dsp.power(scipy.fft.fft(cells, overwrite_x=True)) @ self._in_channel
                used[first:last] |= power > _SENDING * power.max()
            iq[begin:end] = 0
        cell_s = cell / self._plan.sample_rate
        self.harm.primary_s += int(self._busy.sum()) * cell_s
        self.harm.secondary_s += int(used.sum()) * cell_s
        self.harm.hit_s += int((used & self._busy).sum()) * cell_s


@kernel()
def _sounding(iq: np.ndarray) -> tuple[int, int]:
    """The span that is left without the zeros at its ends."""
    begin, end = 0, len(iq)
    while begin < end and iq[begin] == 0:
        begin += 1
    while end > begin and iq[end - 1] == 0:
        end -= 1
    return begin, end


@kernel(fastmath=True)
def _add(out: np.ndarray, iq: np.ndarray, level: float, cycles: float, first: int) -> None:
    """Adds `iq`, moved by `cycles` a sample, as if the oscillator had started `first` samples ago."""
    turns = np.exp(2j * np.pi * cycles * np.arange(_RUN)).astype(np.complex64)
    for at in range(0, len(iq), _RUN):
        source, target = iq[at : at + _RUN], out[at:]
        phasor = np.complex64(level * np.exp(2j * np.pi * cycles * (first + at)))
        for n in range(len(source)):
            target[n] += source[n] * (turns[n] * phasor)
