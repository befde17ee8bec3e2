"""Short-time Fourier transforms of a stream that arrives in pieces of any size."""

from collections.abc import Callable, Iterator

import numpy as np

from semsense.dsp.fft import PowerFft

Window = Callable[[int], np.ndarray]


def blackman_harris(size: int) -> np.ndarray:
    """Its sidelobes are 92 dB down, so that a strong signal hides no neighbour."""
    turns = np.linspace(0, 2 * np.pi, size)[:, None] * np.arange(4)
    return np.cos(turns) @ (0.35875, -0.48829, 0.14128, -0.01168)


class Stft:
    """Windowed frames. Results do not depend on how the stream was cut."""

    def __init__(
        self, size: int, hop: int, window: Window = np.hanning, summed: int | None = None
    ) -> None:
        """`summed` is as for `PowerFft`."""
        self.size, self.hop = size, hop
        periodic = window(size + 1)[:-1]
        # White noise of unit power gives unit power in each bin.
        self.window = periodic / np.linalg.norm(periodic)
        self.fft = PowerFft(self.window, summed)
        self.reset()

    def reset(self) -> None:
        """Start anew: no frame will span this point."""
        self._tail = np.empty(0, np.complex64)
        self.fft.reset()

    def runs(self, iq: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
        """The frames that `iq` completes, in runs: the samples of each, and how many frames it has."""
        tail, size, hop = self._tail, self.size, self.hop
        count = max(0, (len(tail) + len(iq) - size) // hop + 1)
        self._tail = np.concatenate([tail[count * hop :], iq[max(count * hop - len(tail), 0) :]])
        # Only the frames that start in the tail need a joined copy.
        if joined := min(-(-len(tail) // hop), count):
            yield np.concatenate([tail, iq[: (joined - 1) * hop + size - len(tail)]]), joined
        if count > joined:
            yield iq[joined * hop - len(tail) :], count - joined

    def powers(self, iq: np.ndarray) -> np.ndarray:
        """[frames, size] float32 powers of `iq` alone, lowest frequency first."""
        out = np.zeros((max(0, (len(iq) - self.size) // self.hop + 1), self.size), np.float32)
        done = 0
        for powers in self.fft.each(iq, self.hop, len(out)) if len(out) else ():
            out[done : done + len(powers)], done = powers, done + len(powers)
        return out

    def independent(self, frames: int, bins: np.ndarray) -> np.ndarray:
        """How many independent values a sum of noise over `frames` and adjacent `bins` is worth."""
        window = self.window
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
        self._count = 0

    def add(self, iq: np.ndarray) -> None:
        for run, frames in self._stft.runs(iq):
            self._stft.fft.add(run, self._stft.hop, frames)
            self._count += frames

    def take(self) -> np.ndarray:
        """[size] float32, lowest frequency first."""
        mean = self._stft.fft.take() / np.float32(self._count)
        self.reset()
        return mean

    def reset(self) -> None:
        self._stft.reset()
        self._count = 0


class SlicedSpectrum:
    """The mean power in each bin, in each of `slices` equal parts of `samples`."""

    _slice: int  # the one under way
    _count: int  # its frames so far

    def __init__(self, size: int, hop: int, slices: int, samples: int, window: Window) -> None:
        edges = -(-np.arange(slices + 1) * ((samples - size) // hop + 1) // slices)  # in frames
        self._frames: list[int] = np.diff(edges).tolist()  # of each slice
        self._stft = Stft(size, hop, window, max(self._frames))
        self.reset()

    def add(self, iq: np.ndarray) -> None:
        fft, hop = self._stft.fft, self._stft.hop
        for run, frames in self._stft.runs(iq):
            while frames and self._slice < len(self._frames):
                count = min(frames, self._frames[self._slice] - self._count)
                fft.add(run, hop, count)
                run, frames, self._count = run[count * hop :], frames - count, self._count + count
                if self._count == self._frames[self._slice]:
                    np.multiply(fft.take(), 1 / self._count, out=self._means[self._slice])
                    self._slice, self._count = self._slice + 1, 0

    def take(self) -> np.ndarray:
        """[slices, size] float32, lowest frequency first."""
        means = self._means
        self.reset()
        return means

    def reset(self) -> None:
        self._stft.reset()
        self._means = np.zeros((len(self._frames), self._stft.size), np.float32)
        self._slice = self._count = 0


class ComplexFrames:
    """Every frame of all that was added since the last `take`."""

    def __init__(self, size: int, hop: int) -> None:
        self._stft = Stft(size, hop)
        self._window = self._stft.window.astype(np.float32)
        self._frames: list[np.ndarray] = []

    def add(self, iq: np.ndarray) -> None:
        for run, frames in self._stft.runs(iq):
            every = np.lib.stride_tricks.sliding_window_view(run, self._stft.size)
            self._frames.append(every[:: self._stft.hop][:frames] * self._window)

    def take(self) -> np.ndarray:
        """[frames, size] complex64, lowest frequency first."""
        import scipy.fft

        frames = np.concatenate(self._frames)
        self.reset()
        return np.fft.fftshift(scipy.fft.fft(frames, overwrite_x=True), axes=1)

    def reset(self) -> None:
        self._stft.reset()
        self._frames = []
