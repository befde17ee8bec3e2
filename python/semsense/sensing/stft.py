"""Short-time Fourier transforms of a stream that arrives in pieces of any size."""

from collections.abc import Callable, Iterator

import numba
import numpy as np
import pyfftw

_BLOCK_SAMPLES = 1 << 15  # frames are transformed in blocks that stay in the cache
Window = Callable[[int], np.ndarray]


def blackman_harris(size: int) -> np.ndarray:
    """Its sidelobes are 92 dB down, so that a strong signal hides no neighbour."""
    turns = np.linspace(0, 2 * np.pi, size)[:, None] * np.arange(4)
    return np.cos(turns) @ (0.35875, -0.48829, 0.14128, -0.01168)


class Stft:
    """Windowed frames. Results do not depend on how the stream was cut."""

    def __init__(self, size: int, hop: int, window: Window = np.hanning) -> None:
        self.size, self.hop = size, hop
        periodic = window(size + 1)[:-1]
        # Doubled for I and Q. White noise of unit power gives unit power in each bin.
        self._window = np.repeat(periodic / np.linalg.norm(periodic), 2).astype(np.float32)
        shape = (max(1, _BLOCK_SAMPLES // size), size)
        self._frames = pyfftw.zeros_aligned(shape, np.complex64)
        self._bins = pyfftw.zeros_aligned(shape, np.complex64)
        # A measured plan can differ from run to run, and the last bits of the result with it.
        self._fft = pyfftw.FFTW(self._frames, self._bins, flags=["FFTW_ESTIMATE"])
        self.reset()

    def reset(self) -> None:
        """Start anew: no frame will span this point."""
        self._tail = np.empty(0, np.complex64)

    def blocks(self, iq: np.ndarray) -> Iterator[np.ndarray]:
        """The frames that `iq` completes, as [frames, size] views that the next block reuses.

        Bins are in FFT order, with 0 Hz first.
        """
        tail, size, hop = self._tail, self.size, self.hop
        count = max(0, (len(tail) + len(iq) - size) // hop + 1)
        # Only the frames that start in the tail need a joined copy.
        seam = np.concatenate([tail, iq[:size]]) if len(tail) else tail
        self._tail = np.concatenate([tail[count * hop :], iq[max(count * hop - len(tail), 0) :]])
        values, frames = iq.view(np.float32), self._frames.view(np.float32)
        for first in range(0, count, len(frames)):
            used = min(len(frames), count - first)
            _window(
                seam.view(np.float32),
                2 * len(tail),
                values,
                self._window,
                2 * hop,
                first,
                frames[:used],
            )
            self._fft.execute()
            yield self._bins[:used]

    def powers(self, iq: np.ndarray) -> np.ndarray:
        """[frames, size] float32 powers of `iq` alone, lowest frequency first."""
        self.reset()
        out = np.empty((max(0, (len(iq) - self.size) // self.hop + 1), self.size), np.float32)
        done = 0
        for block in self.blocks(iq):
            _squares(block.view(np.float32), out[done:])
            done += len(block)
        return out

    def independent(self, frames: int, bins: np.ndarray) -> np.ndarray:
        """How many independent values a sum of noise over `frames` and adjacent `bins` is worth."""
        window = self._window[::2].astype(float)
        apart = np.arange(-8, 9)
        variance = np.zeros(np.shape(bins))
        for lag in range(min(frames, -(-self.size // self.hop))):
            overlap = window[lag * self.hop :] * window[: self.size - lag * self.hop]
            correlation = np.abs(np.fft.fft(overlap, self.size)[apart % self.size]) ** 2
            pairs = np.maximum(np.asarray(bins)[..., None] - np.abs(apart), 0)
            variance += (2 if lag else 1) * (frames - lag) * (pairs @ correlation)
        return (frames * np.asarray(bins, float)) ** 2 / np.maximum(variance, 1e-9)


class MeanSpectrum:
    """The mean power in each bin, over all that was added since the last `take`."""

    def __init__(self, size: int, hop: int, window: Window = np.hanning) -> None:
        self._stft = Stft(size, hop, window)
        self.independent = self._stft.independent
        self._sums = np.zeros(2 * size, np.float32)
        self._count = 0

    def add(self, iq: np.ndarray) -> None:
        for block in self._stft.blocks(iq):
            _add_squares(block.view(np.float32), self._sums)
            self._count += len(block)

    def take(self) -> np.ndarray:
        """[size] float32, lowest frequency first."""
        mean = _fold(self._sums, self._count)
        self.reset()
        return mean

    def reset(self) -> None:
        self._stft.reset()
        self._sums.fill(0)
        self._count = 0


class SlicedSpectrum:
    """The mean power in each bin, in each of `slices` equal parts of `samples`."""

    def __init__(self, size: int, hop: int, slices: int, samples: int, window: Window) -> None:
        self._stft = Stft(size, hop, window)
        self._frames = (samples - size) // hop + 1
        self._counts = np.diff(-(-np.arange(slices + 1) * self._frames // slices))
        self._sums = np.zeros((slices, 2 * size), np.float32)
        self._count = 0

    def add(self, iq: np.ndarray) -> None:
        for block in self._stft.blocks(iq):
            _add_slices(block.view(np.float32), self._count, self._frames, self._sums)
            self._count += len(block)

    def take(self) -> np.ndarray:
        """[slices, size] float32, lowest frequency first."""
        means = _fold_slices(self._sums, self._counts)
        self.reset()
        return means

    def reset(self) -> None:
        self._stft.reset()
        self._sums.fill(0)
        self._count = 0


class ComplexFrames:
    """Every frame of all that was added since the last `take`."""

    def __init__(self, size: int, hop: int) -> None:
        self._stft = Stft(size, hop)
        self._blocks: list[np.ndarray] = []

    def add(self, iq: np.ndarray) -> None:
        self._blocks += [np.fft.fftshift(block, axes=1) for block in self._stft.blocks(iq)]

    def take(self) -> np.ndarray:
        """[frames, size] complex64, lowest frequency first."""
        frames = np.concatenate(self._blocks)
        self.reset()
        return frames

    def reset(self) -> None:
        self._stft.reset()
        self._blocks = []


@numba.njit(cache=True, nogil=True)
def _window(
    seam: np.ndarray,
    held: int,
    values: np.ndarray,
    window: np.ndarray,
    hop: int,
    first: int,
    out: np.ndarray,
) -> None:
    """`values` follow the first `held` of `seam`."""
    for frame in range(len(out)):
        start, target = (first + frame) * hop, out[frame]
        source = seam[start:] if start < held else values[start - held :]
        for i in range(len(window)):
            target[i] = source[i] * window[i]


@numba.njit(cache=True, nogil=True)
def _add_squares(frames: np.ndarray, sums: np.ndarray) -> None:
    for frame in range(len(frames)):
        row = frames[frame]
        for i in range(len(sums)):
            sums[i] += row[i] * row[i]


@numba.njit(cache=True, nogil=True)
def _add_slices(frames: np.ndarray, first: int, total: int, sums: np.ndarray) -> None:
    for frame in range(min(len(frames), total - first)):
        _add_squares(frames[frame : frame + 1], sums[(first + frame) * len(sums) // total])


@numba.njit(cache=True, nogil=True)
def _squares(frames: np.ndarray, out: np.ndarray) -> None:
    half = out.shape[1] // 2
    for frame in range(len(frames)):
        for side in range(2):
            source, target = frames[frame, 2 * half * side :], out[frame, half * (1 - side) :]
            for i in range(half):
                target[i] = source[2 * i] * source[2 * i] + source[2 * i + 1] * source[2 * i + 1]


@numba.njit(cache=True, nogil=True)
def _fold(sums: np.ndarray, count: int) -> np.ndarray:
    size = len(sums) // 2
    mean = np.empty(size, np.float32)
    for side in range(2):
        source, target = sums[size * side :], mean[size // 2 * (1 - side) :]
        for i in range(size // 2):
            target[i] = (source[2 * i] + source[2 * i + 1]) / count
    return mean


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _fold_slices(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    means = np.empty((len(sums), sums.shape[1] // 2), np.float32)
    for row in range(len(sums)):
        means[row] = _fold(sums[row], counts[row])
    return means
