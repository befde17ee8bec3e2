"""IQ to busy and idle channels."""

import math
import time
from collections.abc import Sequence

from gnuradio import gr
from gnuradio.semsense._block import Block, Streams
from gnuradio.semsense._channels import CHANNELS, state_message, state_tag, swamped
from gnuradio.semsense._streams import IQ, Timing, iq_batch

from semsense.plan import AccessPlan, ChannelPlan
from semsense.sensing.occupancy import OccupancyDetector, rehearse

_SPARE = 0.25  # of a live stream's time, which the classifier may have


class occupancy(Block):
    """Posts each slot's state on `channels`. Its optional output is the IQ, tagged for `amc`.

    `channels` is a number side by side around the centre, or a list of offsets from it. With a
    `fixed_gain`, noise that rises across the whole band makes every channel busy.
    """

    def __init__(
        self,
        sample_rate: float,
        channels: int | Sequence[float],
        width_hz: float | Sequence[float],
        slot_s: float,
        sense_s: float = 0,
        false_alarm: float = 1e-3,
        passband: float = 1.0,
        live: bool = False,
        fixed_gain: bool = False,
    ) -> None:
        plan = ChannelPlan.make(channels, width_hz)
        self._detector = OccupancyDetector(
            plan, sample_rate, slot_s, false_alarm, sense_s, passband, fixed_gain
        )
        rehearse()
        self._detector.clock.rewinds = live
        self._live, self._rate, self._slot_s = live, sample_rate, slot_s
        self._timing = Timing(sample_rate, slot_s, live, self._detector.set_time)
        super().__init__([IQ], gr.py_io_signature(0, 1, [IQ]), batch=iq_batch(sample_rate, live))
        self.message_port_register_out(CHANNELS)

    @classmethod
    def from_plan(cls, plan: AccessPlan, false_alarm: float = 1e-3) -> "occupancy":
        return cls(
            *(plan.sample_rate, plan.channels, plan.width_hz, plan.slot_s, plan.sense_s),
            *(false_alarm, plan.passband, plan.live, plan.fixed_gain),
        )

    def process(self, inputs: Streams, outputs: Streams) -> int:
        if swamped:
            time.sleep(0.01)
            return 0
        iq = inputs[0][: len(outputs[0])] if outputs else inputs[0]
        spare_s = _SPARE * max(self._slot_s, len(iq) / self._rate) if self._live else math.inf
        wanted = self.heard("channels")
        for first, piece in self._timing.pieces(self, iq):
            for end, state in self._detector.push(piece):
                self.post("channels", [state_message(state)] if wanted else [])
                if outputs:
                    last = self.nitems_written(0) + first + end - 1
                    tag = state_tag(state, self._detector.sensed, time.monotonic() + spare_s)
                    self.add_item_tag(0, last, CHANNELS, tag)
        if outputs:
            outputs[0][: len(iq)] = iq
        self.consume(0, len(iq))
        return len(iq) if outputs else 0
