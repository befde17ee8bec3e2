"""Small integers, packed tightly into a payload."""

from collections.abc import Sequence

import numpy as np


class BitFields:
    """Codes of the given widths, most significant bit first, padded with zeros to a byte."""

    def __init__(self, widths: Sequence[int] | np.ndarray) -> None:
        widths = np.asarray(widths)
        self.bytes = (int(widths.sum()) + 7) // 8
        # For each bit of a payload: its code, and its place in that code.
        self._owner = np.repeat(np.arange(len(widths)), widths)
        self._shift = np.concatenate([np.arange(n)[::-1] for n in widths]).astype(np.uint16)
        self._starts = widths.cumsum() - widths

    def pack(self, codes: np.ndarray) -> list[bytes]:
        """A payload for each row of codes."""
        bits = codes[:, self._owner] >> self._shift & 1
        return [row.tobytes() for row in np.packbits(bits, axis=1)]

    def unpack(self, payloads: list[bytes]) -> np.ndarray:
        rows = np.frombuffer(b"".join(payloads), np.uint8).reshape(-1, self.bytes)
        bits = np.unpackbits(rows, axis=1, count=len(self._owner))
        return np.add.reduceat(bits << self._shift, self._starts, axis=1, dtype=np.uint16)
