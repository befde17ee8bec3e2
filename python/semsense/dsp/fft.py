"""The power spectra of windowed frames, by FFTW."""

from collections.abc import Iterator

import numpy as np
import pyfftw

_BATCH_SAMPLES = 1 << 14  # frames are transformed in batches that stay in the cache
_MOST_BATCH_SAMPLES = 3 << 14  # a batch may be this long, so that it holds the whole of a sum


class PowerFft:
    """For one thread at a time. Results do not depend on how the frames were handed over."""

    def __init__(self, window: np.ndarray, summed: int | None = None) -> None:
        """`summed` is the most frames between two calls of `take`, if that is known."""
        self.size = len(window)
        batch = max(_BATCH_SAMPLES // self.size, 1)
        if summed and batch > 1:  # equal batches, since a part of one costs as much as the whole
            batches = -(-summed // (_MOST_BATCH_SAMPLES // self.size))
            batch = -(-summed // batches)
        self._window = np.repeat(window, 2).astype(np.float32)  # for I and Q
        frames, bins = (pyfftw.zeros_aligned((batch, self.size), np.complex64) for _ in range(2))
        # A measured plan can differ from run to run, and the last bits of the result with it.
        self._fft = pyfftw.FFTW(frames, bins, flags=["FFTW_ESTIMATE", "FFTW_DESTROY_INPUT"])
        self._frames, self._bins = frames.view(np.float32), bins.view(np.float32)
        self.reset()

    def reset(self) -> None:
        self._waiting, self._sums = 0, np.zeros(2 * self.size, np.float32)

    def each(self, iq: np.ndarray, hop: int, frames: int) -> Iterator[np.ndarray]:
        """The powers of the first `frames`, a batch at a time. No sum may be under way."""
        for bins in self._batches(iq, hop, frames):
            yield _as_powers(np.square(bins, out=bins))
        if self._waiting:
            yield _as_powers(np.square(self._transform()))

    def add(self, iq: np.ndarray, hop: int, frames: int) -> None:
        for bins in self._batches(iq, hop, frames):
            self._sum(bins)

    def take(self) -> np.ndarray:
        """The sum of the powers of all that was added since the last call."""
        if self._waiting:
            self._sum(self._transform())
        powers = _as_powers(self._sums)
        self._sums.fill(0)
        return powers

    def _sum(self, bins: np.ndarray) -> None:
        if len(bins) == 1:  # for which einsum is slower
            self._sums += np.square(bins, out=bins)[0]
        else:
            self._sums += np.einsum("fk,fk->k", bins, bins)

    def _batches(self, iq: np.ndarray, hop: int, frames: int) -> Iterator[np.ndarray]:
        """The bins of each batch that these frames fill. The rest of them wait for more."""
        left: np.ndarray = np.ndarray((frames, 2 * self.size), np.float32, iq, strides=(8 * hop, 4))
        while len(left):
            room = self._frames[self._waiting :][: len(left)]
            np.multiply(left[: len(room)], self._window, out=room)
            left, self._waiting = left[len(room) :], self._waiting + len(room)
            if self._waiting == len(self._frames):
                yield self._transform()

    def _transform(self) -> np.ndarray:
        """Of the frames that wait, as real and imaginary parts. The next call reuses the array."""
        self._fft.execute()
        count, self._waiting = self._waiting, 0
        return self._bins[:count]


def _as_powers(squares: np.ndarray) -> np.ndarray:
    """From the squares of real and imaginary parts to each bin's power, lowest frequency first."""
    size = squares.shape[-1] // 2
    powers, half = np.empty((*squares.shape[:-1], size), np.float32), size // 2
    positive, negative = squares[..., : 2 * (size - half)], squares[..., 2 * (size - half) :]
    np.add(negative[..., ::2], negative[..., 1::2], out=powers[..., :half])
    np.add(positive[..., ::2], positive[..., 1::2], out=powers[..., half:])
    return powers
