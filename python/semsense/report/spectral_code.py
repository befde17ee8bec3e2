"""Packs the bins of a spectrum into a given number of bytes.

Each band of bins gets a scale, and bits by how far that is above a common level. Every receiver
first turns the bins by phases of its own, so that no two make the same rounding errors: shared
errors would correlate at no delay, and pull a time difference towards it.
"""

import struct
from functools import lru_cache

import numpy as np

from semsense.report.frame import BadFrame

_HEAD = struct.Struct(">fB")  # the top of the scales, and the level in steps below it
_BANDS = 40
_SCALE_BITS, _MOST_BITS = 6, 10
_STEPS_A_BIT = 4  # of the scales, which are 1.5 dB apart
_LEVELS = np.arange(2**_SCALE_BITS + _STEPS_A_BIT * _MOST_BITS)
LEAST_BYTES = _HEAD.size + _BANDS * _SCALE_BITS // 8


def pack(bins: np.ndarray, receiver: int, most_bytes: int) -> bytes:
    values = (bins * _turns(receiver, len(bins))).astype(np.complex64).view(np.float32)
    starts, counts = _bands(len(bins))
    peaks = np.maximum.reduceat(np.abs(values), starts) + np.float32(1e-30)
    top = float(
        np.float32(peaks.max() * 2 ** (1.01 / _STEPS_A_BIT))
    )  # leaves every band a step to gain
    steps = np.minimum(_STEPS_A_BIT * np.log2(top / peaks), 2**_SCALE_BITS - 1).astype(int)
    # The bits that are left over at the level found go to the first bands that are next in line.
    room = 8 * (most_bytes - LEAST_BYTES)
    level = int(np.searchsorted(_bits(steps, _LEVELS[:, None]) @ counts, room, "right")) - 1
    more = (_bits(steps, level + 1) - _bits(steps, level)) * counts
    lucky = (more > 0) & (more.cumsum() <= room - _bits(steps, level) @ counts)
    steps -= lucky
    widths, scales = _each_value(top, steps, level, counts)
    codes = np.minimum((values / scales + 1) / 2 * 2**widths, 2**widths - 1).astype(int)
    fields = np.r_[steps, codes], np.r_[np.full(len(steps), _SCALE_BITS), widths]
    places = np.arange(_MOST_BITS)
    flags = (fields[0][:, None] >> places & 1)[places < fields[1][:, None]]
    return _HEAD.pack(top, level) + np.packbits(flags).tobytes()


def unpack(data: bytes, receiver: int, count: int) -> np.ndarray:
    """Raises BadFrame."""
    counts, flags = _bands(count)[1], np.unpackbits(np.frombuffer(data[_HEAD.size :], np.uint8))
    first = len(counts) * _SCALE_BITS
    if len(flags) < first:
        raise BadFrame("wrong length")
    top, level = _HEAD.unpack_from(data)
    steps = _read(flags, np.full(len(counts), _SCALE_BITS))
    widths, scales = _each_value(top, steps, level, counts)
    if not (0 <= len(flags) - first - widths.sum() < 8 and 0 < top < 1e20):
        raise BadFrame("wrong length")
    values = ((_read(flags[first:], widths) + 0.5) / 2.0**widths * 2 - 1) * scales
    return values.view(complex) * _turns(receiver, count).conj()


def _bands(bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each starts among the real and imaginary parts, and how many it has."""
    edges = 2 * np.unique(np.arange(_BANDS + 1) * bins // _BANDS)
    return edges[:-1], np.diff(edges)


def _bits(steps: np.ndarray, level: np.ndarray | int) -> np.ndarray:
    return np.clip((level - steps) // _STEPS_A_BIT, 0, _MOST_BITS)


def _each_value(
    top: float, steps: np.ndarray, level: int, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Its bits, and the most that it can be."""
    scales = top * 2.0 ** (-steps / _STEPS_A_BIT)
    return np.repeat(_bits(steps, level), counts), np.repeat(scales, counts)


def _read(flags: np.ndarray, widths: np.ndarray) -> np.ndarray:
    places = np.arange(_MOST_BITS)
    table = np.zeros((len(widths), _MOST_BITS), int)
    table[places < widths[:, None]] = flags[: widths.sum()]
    return table @ (1 << places)


@lru_cache(maxsize=64)
def _turns(receiver: int, count: int) -> np.ndarray:
    """A chirp whose rate is the receiver's own: a formula, so that any program can undo it."""
    cycles = (receiver + 1) * np.arange(count, dtype=np.int64) ** 2 * 40_503 % 65_537 / 65_537
    return np.exp(2j * np.pi * cycles)
