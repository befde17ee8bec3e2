"""Bytes as PDUs."""

from typing import Any

import pmt
from gnuradio.semsense._messages import to_pmt
from gnuradio.semsense._reading import from_pmt

from semsense.errors import SemsenseError


def make_pdu(data: bytes, meta: dict[str, Any] | None = None) -> Any:
    return pmt.cons(to_pmt(meta or {}), pmt.init_u8vector(len(data), bytearray(data)))


def read_pdu(pdu: Any, *keys: str) -> tuple[bytes, dict[str, Any]]:
    """Its bytes, and those of `keys` that its metadata has."""
    if not (pmt.is_pair(pdu) and pmt.is_u8vector(pmt.cdr(pdu))):
        raise SemsenseError(f"a PDU of bytes was expected, not {str(pdu)[:60]}")
    meta, found = pmt.car(pdu), {}
    for key in keys if pmt.is_dict(meta) else ():
        if pmt.dict_has_key(meta, symbol := pmt.intern(key)):
            found[key] = from_pmt(pmt.dict_ref(meta, symbol, pmt.PMT_NIL))
    return bytes(pmt.u8vector_elements(pmt.cdr(pdu))), found
