"""The payload of a channel-state report: a plan's tag, then three bits a channel."""

import numpy as np

from semsense.report import frame

_BITS = 3
_IDLE, _UNKNOWN, _BUSY, _LEVELS = 0, 1, 2, 5  # codes above _BUSY are busy with an entropy


def pack(tag: bytes, busy: np.ndarray, entropy: np.ndarray | None) -> bytes:
    level = (
        np.zeros(len(busy))
        if entropy is None
        else np.nan_to_num(1 + np.minimum(entropy * _LEVELS, _LEVELS - 1))
    )
    codes = np.select([busy == 0, busy == 1], [_IDLE, _BUSY + level], _UNKNOWN)
    return tag + frame.pack_codes(codes.astype(np.uint8)[None], _BITS)[0]


def check(payload: bytes, tag: bytes, channels: int) -> None:
    if payload[:2] != tag or len(payload) != 2 + frame.payload_bytes(channels, _BITS):
        raise frame.BadFrame("other [access] channels")


def merge(payloads: list[bytes], channels: int, quorum: int) -> tuple[np.ndarray, np.ndarray]:
    """Several receivers' states and entropies as one.

    A channel is busy if any hears it so, and idle only if `quorum` of them find it idle.
    """
    codes = frame.unpack_codes([payload[2:] for payload in payloads], channels, _BITS)
    busy = np.select([(codes >= _BUSY).any(0), (codes == _IDLE).sum(0) >= quorum], [1, 0], -1)
    # The surest receiver speaks for the modulation.
    level = np.where(codes > _BUSY, codes - _BUSY - 0.5, np.inf).min(0, initial=np.inf)
    return busy.astype(np.int8), np.where(np.isinf(level), np.nan, level / _LEVELS).astype(
        np.float32
    )
