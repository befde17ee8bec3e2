"""Two nodes' radios and the air between them, with primaries."""

import time
from fractions import Fraction

import pmt
from gnuradio.semsense._block import DONE, Block, Streams
from gnuradio.semsense._channels import ask_seldom
from gnuradio.semsense._gated import TX_TIME
from gnuradio.semsense._streams import IQ, TIME, read_time, time_value

from semsense.access.secondary.waveform import amplitude
from semsense.errors import SemsenseError
from semsense.plan import AccessPlan
from semsense.sensing.clock import IntervalClock
from semsense.simulate.shared_air import NODES, SharedAir

_PIECES = 5  # in a slot, when samples come at a radio's pace


class simulated_air(Block):
    """Input n is what node n sends, as a stream, and output n is what it hears.

    It ends after `slots`, or with 0 never. It keeps to the clock if the plan is live, or with
    `throttle`. Its `harm` is also posted on `stats`.
    """

    def __init__(
        self,
        plan: AccessPlan,
        load: float = 1.0,
        snr_db: float = 20.0,
        slots: int = 0,
        throttle: bool = False,
        seed: int = 0,
        ppm: float = 2.0,
        aligned: bool = True,
        jammed: bool = False,
    ) -> None:
        self._air = SharedAir(
            plan, amplitude(plan), self._checked(load), snr_db, ppm, aligned, seed
        )
        self.set_jammed(jammed)
        self.harm, self._plan, self._slots = self._air.harm, plan, slots
        self._clock = IntervalClock(plan.sample_rate, plan.slot_s)
        self._throttle, self._zero_s = throttle, 0.0  # the host's time at the stream's time 0
        self._early: list[int] | None = None  # each input's samples before the first slot
        self._end_slot = 0
        super().__init__([IQ] * NODES, [IQ] * NODES, batch=self._clock.samples + 1)
        self.message_port_register_out(pmt.intern("stats"))

    def set_load(self, load: float) -> None:
        """How often the primaries start. The paper's loads are 1, 1.5 and 2.5."""
        self._air.load = self._checked(load)

    def set_jammed(self, jammed: bool) -> None:
        """Fills the band with noise, 30 dB over the receivers' own."""
        self._air.jammed = bool(jammed)

    def begin(self) -> None:
        ask_seldom(self, self._clock.samples)

    def process(self, inputs: Streams, outputs: Streams) -> int:
        air = self._air
        if self._early is None:
            self._early = self._align()
        if any(self._early):
            for node, iq in enumerate(inputs):
                self.consume(node, count := min(len(iq), self._early[node]))
                self._early[node] -= count
            return 0
        if self._slots and air.slot >= self._end_slot:
            return DONE
        count, slot = self._pace(min(air.left, *map(len, [*inputs, *outputs]))), air.slot
        air.hear([iq[:count] for iq in inputs], [iq[:count] for iq in outputs])
        if air.slot != slot:
            self.post("stats", [{"time_s": air.slot * self._plan.slot_s, **vars(air.harm)}])
        self.consume_each(count)
        return count

    @staticmethod
    def _checked(load: float) -> float:
        if not 0 <= load <= 100:
            raise SemsenseError(f"the primaries' load must be from 0 to 100, not {load}")
        return float(load)

    def _align(self) -> list[int]:
        firsts = []
        for node in range(NODES):
            tags = self.get_tags_in_window(node, 0, 1, TX_TIME)
            firsts.append(self._clock.sample_at(read_time(tags[0].value)) if tags else None)
        # An input with no time, such as a Null Source, starts with the air.
        self._clock.set_time(
            max(first or 0 for first in firsts) / Fraction(str(self._plan.sample_rate))
        )
        slot = self._clock.interval
        if slot:
            self._air.start(slot)
        self._end_slot = slot + self._slots
        for node in range(NODES):
            self.add_item_tag(node, 0, TIME, time_value(slot * Fraction(str(self._plan.slot_s))))
        return [0 if first is None else self._air.at - first for first in firsts]

    def _pace(self, count: int) -> int:
        """Waits until some of so many samples are due, and gives how many."""
        rate, at = self._plan.sample_rate, self._air.at
        if self._plan.live:
            count = min(count, max(round(time.time() * rate) - at, self._clock.samples // _PIECES))
        elif self._throttle:
            # Time that was lost is not made up for.
            self._zero_s = max(self._zero_s, time.time() - (at + 2 * self._clock.samples) / rate)
        else:
            return count
        time.sleep(min(max(self._zero_s + (at + count) / rate - time.time(), 0), 1))
        return count
