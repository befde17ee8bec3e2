"""Python values as PMTs. `pmt.to_pmt` gives the same, but searches a table of types for every value."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pmt

_symbol = lru_cache(maxsize=8192)(pmt.intern)


def to_pmt(value: Any) -> Any:
    return _MAKERS.get(type(value), pmt.to_pmt)(value)


def _dictionary(values: dict) -> Any:
    made = pmt.PMT_NIL
    for key, value in values.items():
        made = pmt.dict_add(made, _symbol(key), to_pmt(value))
    return made


def _vector(values: list) -> Any:
    made = pmt.make_vector(len(values), pmt.PMT_NIL)
    for i, value in enumerate(values):
        pmt.vector_set(made, i, to_pmt(value))
    return made


def _array(values: np.ndarray) -> Any:
    single = values.dtype == np.float32 and values.ndim == 1
    return pmt.init_f32vector(len(values), values.tolist()) if single else pmt.to_pmt(values)


_MAKERS: dict[type, Callable[[Any], Any]] = {
    float: pmt.from_double,
    int: pmt.from_long,
    str: _symbol,
    dict: _dictionary,
    list: _vector,
    np.ndarray: _array,
}
