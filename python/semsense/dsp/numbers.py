"""A converter's or a file's numbers as float32."""

import numpy as np


def to_floats(numbers: np.ndarray, zero: float, factor: float, out: np.ndarray) -> None:
    """Writes (`numbers` - `zero`) × `factor`, for integers."""
    if numbers.itemsize > 2:  # which a float32 cannot hold until the zero is taken off
        out[:] = (numbers - np.float64(zero)) * factor
        return
    out[:] = numbers
    if zero:
        out -= np.float32(zero)
    out *= np.float32(factor)
