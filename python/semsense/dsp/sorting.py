"""Sorting and searching inside kernels. numba's own take seconds to compile, for each type of array."""

import numpy as np

from semsense.dsp.jit import kernel


@kernel()
def order(values: np.ndarray, sign: float) -> np.ndarray:
    """As a stable `np.argsort(sign * values)`: rising for 1.0 and falling for -1.0, with NaN last."""
    keys = np.empty(len(values))
    for i in range(len(values)):
        keys[i] = sign * values[i]
    return _merged(keys)


@kernel()
def rank(rising: np.ndarray, value: float) -> int:
    """As `np.searchsorted`: how many of `rising` are below `value`."""
    low, high = 0, len(rising)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if _before(rising[middle], value) else (low, middle)
    return low


@kernel()
def _merged(keys: np.ndarray) -> np.ndarray:
    count, width = len(keys), 1
    runs, merged = np.empty(count, np.int64), np.empty(count, np.int64)
    for i in range(count):
        runs[i] = i
    while width < count:
        for first in range(0, count, 2 * width):
            middle, end = min(first + width, count), min(first + 2 * width, count)
            left, right = first, middle
            for i in range(first, end):
                if right < end and (left == middle or _before(keys[runs[right]], keys[runs[left]])):
                    merged[i], right = runs[right], right + 1
                else:
                    merged[i], left = runs[left], left + 1
        runs, merged, width = merged, runs, 2 * width
    return runs


@kernel(inline="always")
def _before(key: float, other: float) -> bool:
    return key < other or (key == key and other != other)
