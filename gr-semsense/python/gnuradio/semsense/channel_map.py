"""Channels and grants over time, in a Qt window."""

import numpy as np
from gnuradio.semsense._qt import QtSink

from semsense.errors import SemsenseError

_COLOURS = np.array([(246, 227, 192), (255, 255, 255), (90, 105, 125), (34, 180, 94)], np.uint8)
_UNKNOWN, _GRANTED = -1, 2


class channel_map(QtSink):
    """Takes `channels` and `grants` messages, or the fusion block's `emitters`, all on `in`."""

    def __init__(self, slots: int = 200) -> None:
        if not 2 <= slots <= 10_000:
            raise SemsenseError(f"show 2 to 10,000 slots, not {slots}")
        super().__init__("in", 2 * slots)
        self._slots = slots
        self._states: dict[int, np.ndarray] = {}
        self._granted: dict[int, list[int]] = {}
        self.image = self.graph.ImageItem(axisOrder="col-major")
        self.widget.addItem(self.image)
        self.widget.setLabels(bottom="slot", left="channel")

    def draw(self, messages: list[dict]) -> str:
        for message in messages:
            slot = message.get("slot", message.get("interval", 0))
            if (busy := message.get("busy", message.get("channels"))) is not None:
                self._states[slot] = np.nan_to_num(np.array(busy, float), nan=_UNKNOWN)
            for grant in message.get("grants", ()):
                self._granted.setdefault(grant.get("slot", slot), []).append(grant["channel"])
        first = max([*self._states, *self._granted], default=0) + 1 - self._slots
        self._states = {slot: busy for slot, busy in self._states.items() if slot >= first}
        self._granted = {slot: some for slot, some in self._granted.items() if slot >= first}
        if not self._states:
            return "no channel states yet"
        table = np.full((self._slots, max(map(len, self._states.values()))), _UNKNOWN)
        for slot, busy in self._states.items():
            table[slot - first, : len(busy)] = busy
        for slot, channels in self._granted.items():
            table[slot - first, channels] = _GRANTED
        self.image.setImage(_COLOURS[table + 1], autoLevels=False, levels=(0, 255))
        self.image.setRect(-self._slots, -0.5, *table.shape)
        return "Grey is busy, green granted, yellow unknown"
