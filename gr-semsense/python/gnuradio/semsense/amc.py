"""Busy channels to their modulations."""

from collections.abc import Sequence

import pmt
from gnuradio.semsense._block import Block, Streams
from gnuradio.semsense._channels import CHANNELS, read_state_tag, state_message
from gnuradio.semsense._streams import IQ, IQ_BATCH

from semsense.errors import SemsenseError
from semsense.plan import ChannelPlan
from semsense.sensing.channel_classifier import ChannelClassifier

_POSTED = ("modulation", "family", "confidence", "entropy", "posterior")


class amc(Block):
    """Takes the tagged IQ of `occupancy`, with the same plan.

    Posts each slot's state with its entropy on `channels`, and each classification on `modulations`.
    """

    def __init__(
        self,
        sample_rate: float,
        channels: int | Sequence[float],
        width_hz: float | Sequence[float],
        every: int = 20,
        model: str = "amc",
    ) -> None:
        self._plan = ChannelPlan.make(channels, width_hz)
        self._classifier = ChannelClassifier(self._plan, sample_rate, every, model)
        super().__init__([IQ], batch=IQ_BATCH)
        self.message_port_register_out(CHANNELS)
        self.message_port_register_out(pmt.intern("modulations"))

    def process(self, inputs: Streams, outputs: Streams) -> int:
        iq, heard = inputs[0], 0
        for tag in sorted(self.get_tags_in_window(0, 0, len(iq), CHANNELS), key=lambda t: t.offset):
            state, sensed = read_state_tag(tag.value)
            if len(state.busy) != len(self._plan):
                raise SemsenseError(
                    f"the occupancy block has {len(state.busy)} channels, and the AMC block {len(self._plan)}"
                )
            end = tag.offset - self.nitems_read(0) + 1
            self._classifier.hear(iq[heard:end])
            (state, found), heard = self._classifier.classify(state, sensed), end
            self.post(
                "modulations",
                [
                    {"slot": state.slot, "channel": f.channel}
                    | {name: getattr(f.modulation, name) for name in _POSTED}
                    for f in found
                ],
            )
            self.post("channels", [state_message(state)])
        self._classifier.hear(iq[heard:])
        self.consume(0, len(iq))
        return 0
