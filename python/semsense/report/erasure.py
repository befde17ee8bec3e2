"""A link that loses reports."""

import contextlib
import hashlib

from semsense.errors import SemsenseError
from semsense.report import frame


class ErasureLink:
    """Whether a report is lost depends only on the seed, its receiver and its interval."""

    def __init__(self, erasure: float, seed: int = 0) -> None:
        if not 0 <= erasure <= 1:
            raise SemsenseError(f"the erasure rate must be from 0 to 1, not {erasure}")
        self._limit, self._seed = erasure * 2**64, seed

    def carry(self, data: bytes) -> bytes:
        """The frame, or nothing. Status and end frames always pass: they keep a replay in step."""
        if data and self._limit:
            with contextlib.suppress(frame.BadFrame):
                report = frame.decode(data)
                lossy = report.kind.is_report or report.kind == frame.Kind.CLIP
                if lossy and self.erases(report.receiver, report.interval):
                    return b""
        return data

    def erases(self, receiver: int, interval: int) -> bool:
        draw = hashlib.blake2b(b"%d %d %d" % (self._seed, receiver, interval), digest_size=8)
        return int.from_bytes(draw.digest(), "big") < self._limit
