"""Finds frames on every channel at once, and cuts each out ready for one demodulator.

One FFT of the band gives every channel's matched filter at two samples a symbol. The preamble is
sought in the turns from one symbol to the next, which tuning error does not spoil.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from semsense import dsp
from semsense.access.secondary import waveform
from semsense.access.secondary.waveform import PREAMBLE_SYMBOLS, SPAN, SYMBOLS_A_BYTE, Waveform
from semsense.dsp.jit import kernel
from semsense.plan import AccessPlan

_BLOCK = 256  # symbols in one FFT
_STEP = _BLOCK - PREAMBLE_SYMBOLS - SPAN - 2  # the rest overlaps the next block
_LIKE_PREAMBLE = 0.42  # the share of the turns' power; noise reaches it once in ten million tries
_LIKE_HEAD = 0.6  # the share of the symbols' power that the best length must explain
_TUNING_BINS = 1024


@dataclass(frozen=True)
class Cut:
    """A frame at 0 Hz, with unit symbols of phase 0.

    Through the pulse's filter and one sample in `sps` kept, it gives a symbol for each of the
    frame's. The first SPAN are spoiled by what went before.
    """

    start: int  # the sample, counted from 1970, at which its first symbol peaks
    channel: int
    size: int  # in bytes
    snr_db: float
    iq: np.ndarray


@dataclass(frozen=True)
class _Lock:
    start: int
    channel: int
    size: int
    snr_db: float
    cycles: float  # its frequency, in cycles a sample
    gain: complex  # at `start`


class Search:
    def __init__(self, plan: AccessPlan, sender: int) -> None:
        self._heads = waveform.heads(sender)
        preamble = self._heads[0, :PREAMBLE_SYMBOLS]
        self._turns = preamble[1:] * preamble[:-1].conj()
        form = Waveform(plan)
        self._sps, self._pulse, size = form.sps, form.pulse / form.sps, form.sps * _BLOCK
        self._size, self._reach = size, SPAN * form.sps // 2
        centers = np.round(plan.band.offsets_hz / plan.sample_rate * size).astype(int)
        around = scipy.fft.fftfreq(2 * _BLOCK, 1 / (2 * _BLOCK)).astype(int)
        self._cycles, self._bins = centers / size, (centers[:, None] + around) % size
        centred = np.roll(np.pad(self._pulse, (0, size - len(self._pulse))), -self._reach)
        self._response = scipy.fft.fft(centred).real[around].astype(np.float32)
        self._room = np.empty(form.samples(waveform.LONGEST_BODY) + 64 * size, np.complex64)
        self.restart(0)

    def rehearse(self) -> None:
        """Loads the kernels, so that the first frames are not late."""
        self.push(dsp.noise(np.random.default_rng(0), 2 * self._size))
        self._lock(self._block, 0, 0.0)
        self.restart(0)

    def restart(self, at: int) -> None:
        """The next sample is `at`, and follows a gap."""
        # Zeros before it, so that a frame at the very start is found.
        self._held = 2 * self._reach
        self._room[: self._held] = 0
        self._first, self._block = at - self._held, at - self._held + self._sps
        self._found: list[tuple[int, int, float]] = []  # start, channel and turn a symbol
        self._locks: list[_Lock] = []

    @property
    def done_until(self) -> int:
        """Every frame that starts before this sample has been given."""
        waiting = [start for start, _, _ in self._found] + [lock.start for lock in self._locks]
        return min([self._block + self._reach, *waiting])

    def push(self, iq: np.ndarray) -> list[Cut]:
        cuts = []
        while len(iq):
            if self._held + len(iq) > len(self._room):
                self._make_room()
            count = min(len(iq), len(self._room) - self._held)
            self._room[self._held : self._held + count] = iq[:count]
            self._held, iq = self._held + count, iq[count:]
            self._search()
            cuts += self._cut()
        return cuts

    def _make_room(self) -> None:
        spent = max(self.done_until - self._reach - self._sps - self._first, 0)
        self._room[: self._held - spent] = self._room[spent : self._held]
        self._first, self._held = self._first + spent, self._held - spent

    def _search(self) -> None:
        hop, iq = _STEP * self._sps, self._room[self._block - self._first : self._held]
        if len(iq) < self._size:
            return
        blocks = np.lib.stride_tricks.sliding_window_view(iq, self._size)[::hop]
        spectra = scipy.fft.fft(blocks).take(self._bins, axis=1)
        spectra *= self._response
        narrow = scipy.fft.ifft(spectra, overwrite_x=True)
        for block, channel, half, turn in _preambles(narrow, self._turns):
            start = self._block + block * hop + half * self._sps // 2
            self._found.append((start, channel, turn))
        self._block += len(blocks) * hop

    def _cut(self) -> list[Cut]:
        end, sps = self._first + self._held, self._sps
        last = end - (self._heads.shape[1] + 1) * sps - self._reach
        self._locks += filter(None, (self._lock(*f) for f in self._found if f[0] <= last))
        self._found = [found for found in self._found if found[0] > last]
        cuts, waiting = [], []
        for lock in sorted(self._locks, key=lambda lock: lock.start):
            first, count = lock.start + self._reach, lock.size * SYMBOLS_A_BYTE * sps
            if first + count > end:
                waiting.append(lock)
                continue
            iq = dsp.shift(self._room[first - self._first :][:count], -lock.cycles)
            iq *= np.complex64(np.exp(-2j * np.pi * lock.cycles * self._reach) / lock.gain)
            # One bad sample would stay in the demodulator's loop for good.
            if np.isfinite(iq.sum()):
                cuts.append(Cut(lock.start, lock.channel, lock.size, lock.snr_db, iq))
        self._locks = waiting
        return cuts

    def _lock(self, start: int, channel: int, turn: float) -> _Lock | None:
        """Reads a frame's timing, frequency, phase and length from its head."""
        sps, count, known = self._sps, self._heads.shape[1], PREAMBLE_SYMBOLS
        cycles, lead = self._cycles[channel] + turn / (2 * np.pi * sps), self._reach + sps
        near = dsp.shift(
            self._room[start - lead - self._first :][: count * sps + 2 * lead], -cycles
        )

        def symbols(late: int) -> np.ndarray:
            return _filtered(near[sps + late :], self._pulse, sps, count)

        step = max(sps // 3, 1)
        tries = (
            np.array([symbols(late)[:known] for late in (-step, 0, step)])
            * self._heads[0, :known].conj()
        )
        lines = np.abs(scipy.fft.fft(tries, _TUNING_BINS // 4))
        line = int(lines[1].argmax())
        early, middle, after = lines[:, line].tolist()
        bend = 2 * middle - early - after
        if not bend > 0:
            return None
        late = round(step * min(max((after - early) / (2 * bend), -1.5), 1.5))
        head = symbols(late)
        turned = dsp.shift(head, -line / lines.shape[1])
        length = int(np.abs((self._heads * turned.conj()).sum(1)).argmax())
        spectrum = scipy.fft.fft(head * self._heads[length].conj(), _TUNING_BINS) / count
        line = int(np.abs(spectrum).argmax())
        share = abs(spectrum[line]) ** 2 / (float(dsp.power(head).mean()) + 1e-30)
        if not share > _LIKE_HEAD:
            return None
        error = ((line / _TUNING_BINS + 0.5) % 1 - 0.5) / sps
        return _Lock(
            start + late,
            channel,
            waveform.frame_bytes((length + 1) * waveform.BODY_STEP),
            float(10 * np.log10(share / max(1 - share, 1e-6))),
            cycles + error,
            spectrum[line] * np.exp(2j * np.pi * cycles * (lead + late)),
        )


@kernel(fastmath=True)
def _filtered(iq: np.ndarray, pulse: np.ndarray, sps: int, count: int) -> np.ndarray:
    out = np.empty(count, np.complex64)
    for n in range(count):
        near, real, imag = iq[n * sps :], np.float32(0), np.float32(0)
        for k in range(len(pulse)):
            real += pulse[k] * near[k].real
            imag += pulse[k] * near[k].imag
        out[n] = complex(real, imag)
    return out


@kernel(fastmath={"contract", "reassoc"}, error_model="numpy")
def _preambles(narrow: np.ndarray, turns: np.ndarray) -> list[tuple[int, int, int, float]]:
    """Block, channel, half-symbol, and turn in radians a symbol, of each preamble in `narrow`."""
    found = []
    places = 2 * _STEP + 4  # two more on each side, to tell a peak
    real, imag, power = np.empty((3, places + 2 * len(turns) - 2), np.float32)
    sum_real, sum_imag, total, like = np.empty((4, places), np.float32)
    for block, channel in np.ndindex(narrow.shape[:2]):
        row = narrow[block, channel, SPAN - 2 :]
        # Fourth powers of very weak or strong samples would leave the range of float32.
        level = np.float32(1e-35)
        for n in range(len(row)):
            level += row[n].real * row[n].real + row[n].imag * row[n].imag
        scale, later = np.float32(1) / level, row[2:]
        for n in range(len(real)):
            turn = later[n] * row[n].conjugate()
            real[n], imag[n] = turn.real * scale, turn.imag * scale
            power[n] = real[n] * real[n] + imag[n] * imag[n]
        sum_real[:], sum_imag[:], total[:] = 0, 0, 1e-20
        for k in range(len(turns)):
            a, b = turns[k].real, turns[k].imag
            re, im, p = real[2 * k :], imag[2 * k :], power[2 * k :]
            for n in range(places):
                sum_real[n] += re[n] * a + im[n] * b
                sum_imag[n] += im[n] * a - re[n] * b
                total[n] += p[n]
        for n in range(places):
            like[n] = (sum_real[n] * sum_real[n] + sum_imag[n] * sum_imag[n]) / total[n]
        for n in range(2, places - 2):
            if like[n] > _LIKE_PREAMBLE * len(turns) and like[n - 2 : n + 3].argmax() == 2:
                found.append(
                    (block, channel, SPAN - 2 + n, np.arctan2(sum_imag[n], sum_real[n]) * 1.0)
                )
    return found
