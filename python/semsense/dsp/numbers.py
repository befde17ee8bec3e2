"""A converter's or a file's numbers as float32."""

from collections.abc import Callable
from functools import cache

import numpy as np

from semsense.dsp.simd import Routine, address

_LANES = 16


def to_floats(numbers: np.ndarray, zero: float, factor: float, out: np.ndarray) -> None:
    """Writes (`numbers` - `zero`) × `factor`. Both arrays are flat, and `numbers` are integers."""
    if out.dtype != np.float32 or not out.shape == numbers.shape == (len(out),):
        raise ValueError("the floats do not fit the numbers")
    if numbers.itemsize > 2 or not numbers.dtype.isnative:
        out[:] = (numbers - np.float64(zero)) * factor
        return
    vectors, rest = divmod(len(out), _LANES)
    if vectors:
        _compile(numbers.dtype, zero, factor)(address(numbers), vectors, address(out))
    if rest:
        out[-rest:] = (numbers[-rest:] - np.float32(zero)) * np.float32(factor)


@cache
def _compile(dtype: np.dtype, zero: float, factor: float) -> Callable[..., None]:
    routine = Routine(3, _LANES)
    numbers, vectors, out = routine.arguments
    with routine.loop(vectors) as vector:
        at = vector * _LANES
        routine.store(out, at, (routine.load(numbers, at, dtype) - zero) * factor)
    return routine.compile()
