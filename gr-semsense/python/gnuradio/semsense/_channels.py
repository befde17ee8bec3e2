"""Channel state between blocks: as a dict on message ports, and as a tag on the IQ that it is from."""

from typing import Any

import numpy as np
import pmt

from semsense.errors import SemsenseError
from semsense.sensing.occupancy import ChannelState

CHANNELS = pmt.intern("channels")
# Blocks that are far behind with these messages. Sensing waits for them, as it would for a stream.
swamped: set[object] = set()


def state_message(state: ChannelState) -> dict[str, Any]:
    message = {
        "slot": state.slot,
        "busy": state.busy.astype(np.float32),
        "snr_db": state.snr_db.astype(np.float32),
    }
    return message if state.entropy is None else message | {"entropy": state.entropy}


def read_state_message(message: Any) -> ChannelState:
    """`busy` has 1, 0 and -1, or True, False and None."""
    try:
        busy = np.array(message["busy"], float)
        busy[np.isnan(busy)] = -1
        entropy = np.array(message["entropy"], np.float32) if "entropy" in message else None
        if busy.ndim != 1 or not {1, 0, -1}.issuperset(busy.tolist()):
            raise ValueError
        unused = np.full(len(busy), np.nan)
        return ChannelState(int(message["slot"]), busy.astype(np.int8), unused, unused, entropy)
    except (KeyError, TypeError, ValueError, IndexError):
        raise SemsenseError(
            "a channel message needs a 'slot', and 'busy' with 1, 0 or -1 for each channel"
        ) from None


def state_tag(state: ChannelState, sensed: int, spare_until_s: float) -> Any:
    """Slot, samples sensed, the end of the spare time, and then each channel's state, SNR and noise.

    That end is a time of `time.monotonic`, or infinite in a replay.
    """
    head = [state.slot, sensed, spare_until_s]
    values = np.concatenate([head, state.busy, state.snr_db, state.noise_power])
    return pmt.init_f64vector(len(values), values.tolist())


def read_state_tag(value: Any) -> tuple[ChannelState, int, float]:
    slot, sensed, spare_until_s, *rest = pmt.f64vector_elements(value)
    busy, snr_db, noise_power = np.array(rest).reshape(3, -1)
    state = ChannelState(int(slot), busy.astype(np.int8), snr_db, noise_power)
    return state, int(sensed), spare_until_s


def ask_seldom(block: Any, batch: int) -> None:
    """For the `begin` of a block with outputs, whose buffers hold twice `batch` items.

    Before it lets a block wait, GNU Radio asks its `forecast` for half as many items again and again,
    down to the output multiple. Each time is a call into Python.
    """
    block.set_output_multiple(max(batch // 2, 1))
