"""PMTs as Python values. `pmt.to_python` gives the same, but searches a table of types for every value."""

from typing import Any

import numpy as np
import pmt


def from_pmt(value: Any) -> Any:
    if pmt.is_real(value):
        return pmt.to_double(value)
    if pmt.is_integer(value):
        return pmt.to_long(value)
    if pmt.is_symbol(value):
        return pmt.symbol_to_string(value)
    if pmt.is_f32vector(value):
        return np.array(pmt.f32vector_elements(value), np.float32)
    if pmt.is_vector(value):
        return [from_pmt(pmt.vector_ref(value, i)) for i in range(pmt.length(value))]
    # A dict is a list of pairs, each of a key and its value.
    found, rest = {}, value
    while pmt.is_pair(rest) and pmt.is_pair(item := pmt.car(rest)):
        if not pmt.is_symbol(key := pmt.car(item)):
            break
        found[pmt.symbol_to_string(key)], rest = from_pmt(pmt.cdr(item)), pmt.cdr(rest)
    return found if found and pmt.is_null(rest) else pmt.to_python(value)
