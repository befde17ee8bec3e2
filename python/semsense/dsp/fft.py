"""The power spectra of windowed frames, by FFTW."""

from collections.abc import Iterator

import numpy as np
import pyfftw

_BATCH_SAMPLES = 1 << 14  # frames are transformed in batches that stay in the cache
_ALONE = 2048  # a frame this long goes faster by itself


class PowerFft:
    """For one thread at a time. A frame's result does not depend on which others came with it."""

    def __init__(self, window: np.ndarray) -> None:
        self.size = len(window)
        batch = _BATCH_SAMPLES // self.size if self.size < _ALONE else 1
        self._window = np.repeat(window, 2).astype(np.float32)  # for I and Q
        frames = pyfftw.zeros_aligned((batch, self.size), np.complex64)
        bins = pyfftw.zeros_aligned(
            (1 + batch, self.size), np.complex64
        )  # after a row for the sums
        # A measured plan can differ from run to run, and the last bits of the result with it.
        self._fft = pyfftw.FFTW(frames, bins[1:], flags=["FFTW_ESTIMATE", "FFTW_DESTROY_INPUT"])
        self._frames, self._bins = frames.view(np.float32), bins.view(np.float32)

    def squares(self, iq: np.ndarray, hop: int, frames: int) -> Iterator[np.ndarray]:
        """Of the real and imaginary parts of the first `frames`' bins, in batches that the next reuses."""
        every: np.ndarray = np.ndarray(
            (frames, 2 * self.size), np.float32, iq, strides=(8 * hop, 4)
        )
        for first in range(0, frames, len(self._frames)):
            batch = every[first : first + len(self._frames)]
            np.multiply(batch, self._window, out=self._frames[: len(batch)])
            self._fft.execute()
            yield np.square(own := self._bins[1 : 1 + len(batch)], out=own)

    def add(self, iq: np.ndarray, hop: int, frames: int, sums: np.ndarray) -> None:
        """Adds those squares to `sums`, one frame after another."""
        for squares in self.squares(iq, hop, frames):
            if len(squares) == 1:
                sums += squares[0]
            else:
                self._bins[0] = sums
                np.add.reduce(self._bins[: 1 + len(squares)], out=sums)


def as_powers(squares: np.ndarray) -> np.ndarray:
    """From squares, or sums of them, to each bin's power, lowest frequency first."""
    size = squares.shape[-1] // 2
    powers, half = np.empty((*squares.shape[:-1], size), np.float32), size // 2
    positive, negative = squares[..., : 2 * (size - half)], squares[..., 2 * (size - half) :]
    np.add(negative[..., ::2], negative[..., 1::2], out=powers[..., :half])
    np.add(positive[..., ::2], positive[..., 1::2], out=powers[..., half:])
    return powers
