"""The payload of a channel-state report: a plan's tag, three bits a channel, and modulations."""

from functools import cache

import numpy as np

from semsense.report import frame
from semsense.report.bits import BitFields
from semsense.sensing.occupancy import ChannelState

_IDLE, _UNKNOWN, _BUSY, _LEVELS = 0, 1, 2, 5  # codes above _BUSY are busy with an entropy
_MOST_CLASSIFIED = 116  # channels; with more, a frame has no room for their modulations


@cache
def _fields(channels: int, classified: bool) -> BitFields:
    return BitFields(
        [3] * channels + [4] * channels * (classified and channels <= _MOST_CLASSIFIED)
    )


def pack(tag: bytes, state: ChannelState) -> bytes:
    codes = np.where(state.busy == 1, _BUSY, _UNKNOWN * (state.busy != 0)).astype(np.uint16)
    if state.entropy is not None:
        level = np.nan_to_num(1 + np.minimum(state.entropy * _LEVELS, _LEVELS - 1))
        codes += (level * (state.busy == 1)).astype(np.uint16)
    if state.modulation is not None:
        codes = np.concatenate([codes, state.modulation.clip(0).astype(np.uint16)])
    return tag + _fields(len(state.busy), state.modulation is not None).pack(codes[None])[0]


def check(payload: bytes, tag: bytes, channels: int, classified: bool) -> None:
    if payload[:2] != tag or len(payload) != 2 + _fields(channels, classified).bytes:
        raise frame.BadFrame("other [access] channels")


def merge(
    slot: int, payloads: list[bytes], channels: int, classified: bool, quorum: int
) -> ChannelState:
    """Several receivers' states as one.

    A channel is busy if any hears it so, and idle only if `quorum` of them find it idle.
    """
    unpacked = _fields(channels, classified).unpack([payload[2:] for payload in payloads])
    codes, classes = unpacked[:, :channels].astype(int), unpacked[:, channels:].astype(np.int8)
    busy = np.select([(codes >= _BUSY).any(0), (codes == _IDLE).sum(0) >= quorum], [1, 0], -1)
    # The surest receiver speaks for the modulation.
    levels = np.where(codes > _BUSY, codes - _BUSY - 0.5, np.inf)
    level = levels.min(0, initial=np.inf)
    entropy = np.where(np.isinf(level), np.nan, level / _LEVELS).astype(np.float32)
    modulation = None
    if classes.size:
        modulation = np.where(np.isinf(level), -1, classes[levels.argmin(0), np.arange(channels)])
    unreported = np.full(channels, np.nan)
    return ChannelState(slot, busy.astype(np.int8), unreported, unreported, entropy, modulation)
