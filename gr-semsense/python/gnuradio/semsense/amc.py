"""Busy channels to their modulations."""

import math
from collections.abc import Sequence

import pmt
from gnuradio.semsense._block import Block, Streams
from gnuradio.semsense._channels import CHANNELS, read_state_tag, state_message
from gnuradio.semsense._streams import IQ, IQ_BATCH

from semsense.errors import SemsenseError
from semsense.plan import AccessPlan, ChannelPlan
from semsense.sensing.channel_classifier import MOST_PER_S, ChannelClassifier, Classified

_POSTED = ("modulation", "family", "confidence", "entropy", "posterior")


class amc(Block):
    """Takes the tagged IQ of `occupancy`, with the same plan.

    Posts each slot's state with its entropy on `channels`, and each classification on `modulations`.
    Live, a state never waits for a classification, whose entropy then comes with the next.
    """

    def __init__(
        self,
        sample_rate: float,
        channels: int | Sequence[float],
        width_hz: float | Sequence[float],
        every: int = 20,
        model: str = "amc",
        most_per_s: float = MOST_PER_S,
    ) -> None:
        self._plan = ChannelPlan.make(channels, width_hz)
        self._classifier = ChannelClassifier(self._plan, sample_rate, every, model, most_per_s)
        super().__init__([IQ], batch=IQ_BATCH)
        self.message_port_register_out(CHANNELS)
        self.message_port_register_out(pmt.intern("modulations"))

    @classmethod
    def from_plan(
        cls, plan: AccessPlan, every: int = 20, model: str = "amc", most_per_s: float = MOST_PER_S
    ) -> "amc":
        return cls(plan.sample_rate, plan.channels, plan.width_hz, every, model, most_per_s)

    def process(self, inputs: Streams, outputs: Streams) -> int:
        iq, heard, spare_until_s = inputs[0], 0, math.inf
        for tag in sorted(self.get_tags_in_window(0, 0, len(iq), CHANNELS), key=lambda t: t.offset):
            state, sensed, spare_until_s = read_state_tag(tag.value)
            if len(state.busy) != len(self._plan):
                raise SemsenseError(
                    f"the occupancy block has {len(state.busy)} channels, and the AMC block {len(self._plan)}"
                )
            end = tag.offset - self.nitems_read(0) + 1
            self._classifier.hear(iq[heard:end])
            heard = end
            self._tell(self._classifier.note(state, sensed))
            if spare_until_s == math.inf:
                self._tell(self._classifier.work())
            self.post("channels", [state_message(self._classifier.labelled(state))])
        if spare_until_s < math.inf:  # live, grants come first
            self._tell(self._classifier.work(spare_until_s))
        self._classifier.hear(iq[heard:])
        self.consume(0, len(iq))
        return 0

    def _tell(self, found: list[Classified]) -> None:
        self.post(
            "modulations",
            [
                {"slot": f.slot, "channel": f.channel}
                | {name: getattr(f.modulation, name) for name in _POSTED}
                for f in found
            ],
        )
