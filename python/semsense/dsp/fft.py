"""The power spectra of windowed frames, in one compiled loop from samples to sums.

A vector holds neighbouring samples, one in each lane. So a frame of `size` is `lanes` interleaved
sequences of `size / lanes` points, and all of them are transformed at once with no shuffling. One last
step transposes the results, and joins them by a transform across the lanes. Since the window is applied
as samples are first read, and the power is taken as bins are last written, a frame stays in the cache.
"""

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, reduce
from operator import add

import numpy as np

from semsense.dsp.simd import Routine, Value, address, aligned
from semsense.errors import SemsenseError

_ODD_RADICES = 3, 5, 7, 11, 13


class PowerFft:
    """For one thread at a time."""

    def __init__(self, window: np.ndarray) -> None:
        self.size = size = len(window)
        self._routine, lanes = _compile(size), _lanes(size)
        self._window, self._work = aligned(size), aligned(2 * size)
        self._window[:] = window.reshape(-1, lanes)[:, _phases(lanes)].ravel()
        self._own = address(self._window), address(self._work)

    def add(self, iq: np.ndarray, hop: int, frames: int, sums: np.ndarray) -> None:
        """Adds the power in each bin of the first `frames` of `iq` to `sums`, lowest frequency first.

        `sums` is float32: [size] for all the frames together, or [frames, size].
        """
        if not (
            (iq.dtype, sums.dtype) == (np.complex64, np.float32)
            and 0 <= (frames - 1) * hop <= len(iq) - self.size
            and sums.shape in ((self.size,), (frames, self.size))
        ):
            raise ValueError("the samples or the sums do not fit the frames")
        row = self.size * (sums.ndim - 1)
        self._routine(address(iq), 2 * hop, frames, address(sums), row, *self._own)


@dataclass(frozen=True)
class _Complex:
    """A vector of complex numbers."""

    re: Value
    im: Value

    def __add__(self, other: "_Complex") -> "_Complex":
        return _Complex(self.re + other.re, self.im + other.im)

    def __sub__(self, other: "_Complex") -> "_Complex":
        return _Complex(self.re - other.re, self.im - other.im)

    def scaled(self, by: Value | float) -> "_Complex":
        return _Complex(self.re * by, self.im * by)

    def times(self, re: Value | float, im: Value | float) -> "_Complex":
        return _Complex(self.re * re - self.im * im, self.re * im + self.im * re)

    def minus_plus_i(self, other: "_Complex") -> tuple["_Complex", "_Complex"]:
        """`self` - i `other`, and `self` + i `other`."""
        return (
            _Complex(self.re + other.im, self.im - other.re),
            _Complex(self.re - other.im, self.im + other.re),
        )


def _dft(points: list[_Complex]) -> list[_Complex]:
    """Of a few points, unrolled."""
    count = len(points)
    if count == 1:
        return points
    if count % 2:
        return _odd_dft(points)
    pairs = []
    for k, (even, odd) in enumerate(zip(_dft(points[::2]), _dft(points[1::2]), strict=True)):
        if 4 * k == count:
            pairs.append(even.minus_plus_i(odd))
        else:
            turn = cmath.exp(-2j * math.pi * k / count)
            odd = odd.times(turn.real, turn.imag) if k else odd
            pairs.append((even + odd, even - odd))
    return [pair[half] for half in range(2) for pair in pairs]


def _odd_dft(points: list[_Complex]) -> list[_Complex]:
    """Points n and -n share their cosines and sines, and so do bins k and -k."""
    count, half = len(points), range(1, len(points) // 2 + 1)
    sums, differences = (
        [op(points[n], points[-n]) for n in half] for op in (add, _Complex.__sub__)
    )
    bins = [reduce(add, sums, points[0])] * count
    for k in half:
        angles = [2 * math.pi * n * k / count for n in half]
        even = reduce(add, map(_Complex.scaled, sums, map(math.cos, angles)), points[0])
        odd = reduce(add, map(_Complex.scaled, differences, map(math.sin, angles)))
        bins[k], bins[-k] = even.minus_plus_i(odd)
    return bins


class _Writer:
    """Writes the routine for one size."""

    def __init__(self, size: int) -> None:
        self._size, self._lanes = size, _lanes(size)
        self._points = size // self._lanes
        self.routine = routine = Routine(7, self._lanes)
        iq, hop, frames, sums, row, window, self._work = routine.arguments
        radices = _radices(self._points)
        with routine.loop(frames) as frame:

            def windowed(point: Value) -> _Complex:
                at = frame * hop + point * (2 * self._lanes)
                parts = _unzip(routine.load(iq, at), routine.load(iq, at + self._lanes))
                return _Complex(*parts).scaled(routine.load(window, point * self._lanes))

            self._transform(0, radices, windowed)
            self._join(radices, sums, frame * row)

    def _transform(
        self, first: Value | int, radices: list[int], read: Callable[[Value], _Complex]
    ) -> None:
        """In place, by decimation in frequency. It goes depth first, so that parts fit the cache."""
        routine, (radix, *rest) = self.routine, radices
        part = math.prod(rest)
        turns = np.outer(np.arange(part), np.arange(radix)) / (part * radix)
        twiddles = routine.table(np.exp(-2j * np.pi * turns).astype(np.complex64))
        with routine.loop(part) as n:
            start, row = n + first, n * (2 * radix)
            for k, point in enumerate(_dft([read(start + q * part) for q in range(radix)])):
                if k and rest:
                    point = point.times(
                        *(routine.spread(twiddles, row + (2 * k + i)) for i in (0, 1))
                    )
                at = (start + k * part) * (2 * self._lanes)
                routine.store(self._work, at, point.re)
                routine.store(self._work, at + self._lanes, point.im)
        if rest:
            with routine.loop(radix) as which:
                self._transform(which * part + first, rest, self._read)

    def _read(self, point: Value) -> _Complex:
        return self._pair(self._work, point * (2 * self._lanes))

    def _pair(self, array: Value, at: Value) -> _Complex:
        return _Complex(self.routine.load(array, at), self.routine.load(array, at + self._lanes))

    def _join(self, radices: list[int], sums: Value, row: Value) -> None:
        """Bin k + j × points of the frame is bin j of a transform over bin k of each lane."""
        routine, lanes, points = self.routine, self._lanes, self._points
        # Bins go in groups. The last overlaps the one before it, and adds nothing where it does.
        wanted = np.arange(0, points, lanes)
        starts = np.minimum(wanted, points - lanes)
        bins = starts[:, None] + np.arange(lanes)
        factors = np.exp(-2j * np.pi * bins[:, None] * np.arange(lanes)[:, None] / self._size)
        factors *= (bins >= wanted[:, None])[:, None]
        twiddles = routine.table(np.stack([factors.real, factors.imag], 2).astype(np.float32))
        # Decimation in frequency leaves each bin where its digits, reversed, say.
        places = np.arange(points, dtype=np.int64).reshape(radices).T.ravel()
        offsets, firsts = (
            routine.table(places[bins] * 2 * lanes),
            routine.table(starts.astype("i8")),
        )
        with routine.loop(len(starts)) as group:
            rows = [
                self._pair(self._work, routine.look_up(offsets, group * lanes + k))
                for k in range(lanes)
            ]
            columns = map(
                _Complex, _transposed([r.re for r in rows]), _transposed([r.im for r in rows])
            )
            turned = {}
            for phase, column in zip(_phases(lanes), columns, strict=True):
                twiddle = self._pair(twiddles, group * (2 * lanes * lanes) + 2 * lanes * phase)
                turned[phase] = column.times(twiddle.re, twiddle.im)
            first = routine.look_up(firsts, group) + row
            for j, z in enumerate(_dft([turned[phase] for phase in range(lanes)])):
                at = first + (j + lanes // 2) % lanes * points
                routine.store(sums, at, routine.load(sums, at) + z.re * z.re + z.im * z.im)


@cache
def _compile(size: int) -> Callable[..., None]:
    return _Writer(size).routine.compile()


def _lanes(size: int) -> int:
    if size < 16 or size % 4:
        raise SemsenseError(f"an FFT's size must be a multiple of 4 from 16 on, not {size}")
    return 8 if size >= 64 and not size % 8 else 4


def _radices(points: int) -> list[int]:
    """The last needs no twiddles, and so has registers for 8 points."""
    if points in (2, 4, 8, *_ODD_RADICES):
        return [points]
    for radix in (*_ODD_RADICES, 4):
        if not points % radix:
            return [radix, *_radices(points // radix)]
    raise SemsenseError(f"an FFT's size may have no prime factor over 13, as {points} has")


def _evens(lanes: int) -> list[int]:
    """The even lanes of two vectors, in the order that takes one instruction: within groups of four."""
    return [group + lane for group in range(0, lanes, 4) for lane in (0, 2, lanes, lanes + 2)]


def _phases(lanes: int) -> list[int]:
    """Which of a run of samples is in each lane, once `_unzip` has parted I from Q."""
    return [lane // 2 for lane in _evens(lanes)]


def _unzip(a: Value, b: Value) -> tuple[Value, Value]:
    evens = _evens(a.raw.type.count)
    return a.shuffle(b, evens), a.shuffle(b, [lane + 1 for lane in evens])


def _transposed(rows: list[Value]) -> list[Value]:
    if len(rows) == 8:
        pairs = list(zip(_transposed(rows[:4]), _transposed(rows[4:]), strict=True))
        halves = [0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]
        return [top.shuffle(bottom, half) for half in halves for top, bottom in pairs]
    evens, odds = zip(_unzip(*rows[:2]), _unzip(*rows[2:]), strict=True)
    (first, third), (second, fourth) = _unzip(*evens), _unzip(*odds)
    return [first, second, third, fourth]
