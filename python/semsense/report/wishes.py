"""What the fusion node asks of a receiver. It goes back over the receiver's own connection."""

import struct
from collections import deque
from enum import IntEnum
from typing import NamedTuple

from semsense.report.spectrum import Spectra
from semsense.site import Site

_MARK = b"\xfe"  # starts no frame
_HEAD = struct.Struct(">cBHd")
CLIP = struct.Struct(">dQ")  # a frequency as the receiver hears it, and the first interval
LOOK_S = 1.1  # of a signal, from which a receiver chooses its clips
_MOST_WAITING = 256


class Asked(IntEnum):
    SPECTRUM = 0
    CLIP = 1
    SWEEP = 2  # of every receiver, whatever its name


class Wish(NamedTuple):
    what: int  # one of `Asked`
    name: int  # the receiver's, as `name_tag` gives it
    time_s: float  # the fusion node's
    body: bytes = b""

    def pack(self) -> bytes:
        return _HEAD.pack(_MARK, self.what, self.name, self.time_s) + self.body

    @classmethod
    def unpack(cls, data: bytes) -> "Wish | None":
        if len(data) < _HEAD.size or not data.startswith(_MARK):
            return None
        _, what, name, time_s = _HEAD.unpack_from(data)
        return cls(what, name, time_s, data[_HEAD.size :])


class Wishes:
    """Between a site's fusion node and its subscriber, whose streams flow only the other way."""

    def __init__(self) -> None:
        self.spectra = Spectra()
        self.sweep = b""  # what receivers are to follow; it is told again and again
        self.waiting: deque[tuple[int, Asked, bytes]] = deque(maxlen=_MOST_WAITING)  # by receiver


_wishes: dict[str, Wishes] = {}


def wishes_of(site: Site) -> Wishes:
    # Blocks that each loaded the file have the same key; copies of one site have the same memo.
    return site.memo.setdefault(Wishes, _wishes.setdefault(site.key, Wishes()))
