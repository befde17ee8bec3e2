"""The base of the blocks that transmit: their output is zeros except inside a grant.

The tags follow the sinks' source code. UHD's takes `tx_time`, and either `tx_sob` and `tx_eob` or a
length tag. Soapy's takes only a length tag, and sends a burst as soon as it gets it. Given a length
tag, both drop whatever lies between bursts, and the start of the next burst with it.
"""

import logging
import math
import time
from collections import deque
from fractions import Fraction
from typing import Any

import numpy as np
import pmt
from gnuradio.semsense._block import DONE, Block, Streams
from gnuradio.semsense._channels import ask_seldom
from gnuradio.semsense._granting import at_work
from gnuradio.semsense._streams import IQ, time_value

from semsense.access.secondary.timeline import Burst, Timeline, mix
from semsense.access.secondary.windows import Window, Windows
from semsense.errors import SemsenseError
from semsense.plan import AccessPlan

log = logging.getLogger("semsense.blocks")
TX_TIME, START, END, LENGTH = map(pmt.intern, ("tx_time", "tx_sob", "tx_eob", "packet_len"))
OUTPUTS = ("stream", "uhd", "soapy")
PATIENCE_S = 5.0
Parts = list[tuple[Window, np.ndarray]]
_LEAD_S = 0.003  # by which live samples must leave ahead of their time
_NAP_MS = 2
_JUMP_S = 3600  # a longer silence is skipped, as up to the first slot of a recording in UTC
_LONGEST_SLOT = 1 << 22  # samples


class Patience:
    """Once it is over it stays so, until what was awaited comes."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._until_s = seconds, math.inf

    def over(self) -> bool:
        self._until_s = min(self._until_s, time.monotonic() + self._seconds)
        return time.monotonic() >= self._until_s

    def renew(self) -> None:
        self._until_s = math.inf


class Gated(Block):
    """Subclasses give `fill`. Live, time is the host's. In a replay, it waits for each slot's grants."""

    def __init__(self, plan: AccessPlan, node: int | None, output: str, patience_s: float) -> None:
        if output not in OUTPUTS:
            raise SemsenseError(f"the output is {', '.join(OUTPUTS)}, not '{output}'")
        self.plan, self.windows = plan, Windows(plan, node)
        self._clock, self._output = self.windows.clock, output
        if self._clock.samples > _LONGEST_SLOT:
            raise SemsenseError(f"a transmitter's slot holds at most {_LONGEST_SLOT:,} samples")
        if not len(plan.permitted_hz):
            if plan.live:
                log.warning("nothing will be sent until the plan's permitted_hz names channels")
            elif output != "stream":
                raise SemsenseError(
                    "output to a radio needs the plan's permitted_hz to name channels"
                )
        self._granted: deque[tuple[int, list[Window]]] = deque()
        self._timeline = Timeline(0)
        self.next_slot = plan.latency_slots  # the first that is still open
        self.late = 0  # bursts that were dropped
        self._patience = Patience(patience_s)
        self.grants_ended = False  # set by the block that gave them
        self._tell_time, self._wake_s = True, 0.0
        self._emitted = 0  # of the first burst, when only bursts are put out
        super().__init__([IQ], [IQ], batch=self._clock.samples + 1)
        self.set_blkd_input_timer_value(_NAP_MS if plan.live else 10 * _NAP_MS)
        self.message_port_register_out(pmt.intern("queues"))
        self.listen("grants", self._take_grants)
        # This loads its kernel, so that the first burst is not late.
        mix(plan, [(Window(0, 0, 0, 1), np.zeros(1, IQ))])

    def fill(self, slot: int, windows: list[Window], iq: np.ndarray) -> Parts | None:
        """What to send in a slot, around 0 Hz; or None to be asked again. It consumes what it takes."""
        raise NotImplementedError

    def watch(self, iq: np.ndarray) -> None:
        """Called with the input whenever no slot is being filled."""

    def stir(self) -> None:
        """There may be work to do, though no samples came."""
        self._wake_s = 0.0

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        return [int(time.monotonic() < self._wake_s)]

    def begin(self) -> None:
        ask_seldom(self, self._clock.samples)
        self.grants_ended = False
        if self.plan.live:
            self._restart(self._now() + self._lead)

    def process(self, inputs: Streams, outputs: Streams) -> int:
        read = self.nitems_read(0)
        filled = self._fill_next(inputs[0])
        if self.plan.live:
            until = self._live_horizon()
        else:
            if not self._granted and self._stalled():
                if self.grants_ended and not at_work:
                    return DONE
                time.sleep(self.plan.slot_s)  # zeros, at about the pace of a radio
                self.next_slot += 1
            until = self._clock.start(self.next_slot)
        write = self._write_stream if self._output == "stream" else self._write_bursts
        count = write(outputs[0], until)
        # Live, a few more samples are always due, and chasing them would starve the other blocks.
        busy = filled or (count == len(outputs[0]) if self.plan.live else count)
        # With a burst in hand, the block must not be ended for want of input.
        going = busy or self._timeline.bursts
        self._wake_s = 0.0 if going else time.monotonic() + _NAP_MS / 1000
        if not busy and (going or (len(inputs[0]) and read == self.nitems_read(0))):
            time.sleep(0.001)  # GNU Radio would call again at once
        return count

    def finish(self) -> None:
        if self.late or self.windows.refused:
            log.warning(
                "did not use %d grants that were stale or not permitted, and dropped %d late bursts",
                self.windows.refused,
                self.late,
            )

    @property
    def _lead(self) -> int:
        return round(_LEAD_S * self.plan.sample_rate)

    def _now(self) -> int:
        return round(Fraction(time.time_ns(), 10**9) * Fraction(self.plan.sample_rate))

    def _take_grants(self, message: Any) -> None:
        self._granted.append(self.windows.read(message))
        self._patience.renew()
        self.stir()

    def _restart(self, at: int) -> None:
        self._timeline, self._tell_time, self._emitted = Timeline(at), True, 0

    def _stalled(self) -> bool:
        if self._timeline.at < self._clock.start(self.next_slot):
            return False
        return (self.grants_ended and not self.nmsgs(pmt.intern("grants"))) or self._patience.over()

    def _fill_next(self, iq: np.ndarray) -> bool:
        """Whether a slot's grants were dealt with."""
        while self._granted and self._is_stale(self._granted[0][0]):
            self.windows.refused += len(self._granted.popleft()[1])
        start = self._clock.start(self.next_slot)
        if not self._granted or (not self.plan.live and self._timeline.at < start):
            self.watch(iq)
            return False
        slot, windows = self._granted[0]
        if self.plan.live:
            earliest = max(self._now() + self._lead, self._timeline.free_from)
            windows = [window for window in windows if window.start >= earliest]
        elif (slot - self.next_slot) * self.plan.slot_s > _JUMP_S:
            self._restart(self._clock.start(slot))
            self.next_slot = slot
        parts = self.fill(slot, windows, iq)
        if parts is None:
            return False
        missed, burst = len(windows) < len(self._granted.popleft()[1]), mix(self.plan, parts)
        self.late += not self._timeline.add(burst) if burst else missed
        self.next_slot = slot + 1
        return True

    def _is_stale(self, slot: int) -> bool:
        """Live, sensing cannot be from the future, and the clock may have been set back."""
        if not self.plan.live:
            return slot < self.next_slot
        ahead = self._clock.start(slot - self.plan.latency_slots - 1) > self._now()
        return ahead or slot < self.next_slot <= slot + self.plan.latency_slots + 2

    def _live_horizon(self) -> int:
        now, rate, timeline = self._now(), self.plan.sample_rate, self._timeline
        most_ahead = (self.plan.latency_slots + 3) * self._clock.samples + self._lead
        if not -_JUMP_S * rate < timeline.at - now <= most_ahead:
            self._restart(now + self._lead)
            self.next_slot = 0
        # If the sink has held the stream up, a burst's time may have come or gone.
        while timeline.bursts and self._too_late(timeline.bursts[0], now):
            self.late += 1
            if self._emitted or timeline.at > timeline.bursts[0].start:
                timeline.bursts[0].iq[:] = 0  # its tags have promised the length
                break
            timeline.bursts.popleft()
        # No more than a slot ahead: with its output buffer full, the block could prepare no burst.
        ahead = min(self._clock.start(self.next_slot), now + self._clock.samples)
        return max(now + self._lead, ahead)

    def _too_late(self, burst: Burst, now: int) -> bool:
        done = self._emitted or max(self._timeline.at - burst.start, 0)
        slack = burst.limit + self.windows.guard - burst.end if self._output == "soapy" else 0
        return now > burst.start + done + slack and bool(burst.iq.any())

    def _write_stream(self, out: np.ndarray, until: int) -> int:
        first = self._timeline.at
        count = min(max(until - first, 0), len(out))
        if not count:
            return 0
        bursts = self._timeline.write(out[:count])
        if self._tell_time and not (bursts and bursts[0].start == first):
            self._tag(0, TX_TIME, self._time_of(first))
        self._tell_time = False
        for burst in bursts:
            self._tag_burst(burst, burst.start - first, count)
        return count

    def _write_bursts(self, out: np.ndarray, until: int) -> int:
        timeline = self._timeline
        if not timeline.bursts:
            timeline.at = max(timeline.at, until)
            return 0
        burst = timeline.bursts[0]
        if self._output == "soapy" and self.plan.live:
            early_s = (burst.start - self._now()) / self.plan.sample_rate
            if early_s > 0:
                time.sleep(min(early_s, _NAP_MS / 1000))
                if early_s > _NAP_MS / 1000 or self._too_late(burst, self._now()):
                    return 0
        count = min(len(burst.iq) - self._emitted, len(out))
        timeline.at = burst.start + self._emitted
        timeline.write(out[:count])
        self._tag_burst(burst, -self._emitted, count)
        self._emitted = (self._emitted + count) % len(burst.iq)
        return count

    def _tag_burst(self, burst: Burst, at: int, count: int) -> None:
        """The burst starts `at` this index of the `count` samples that are being put out."""
        if at >= 0:
            self._tag(at, START, pmt.PMT_T)
            self._tag(at, TX_TIME, self._time_of(burst.start))
            self._tag(at, LENGTH, pmt.from_long(len(burst.iq)))
        if at + len(burst.iq) <= count:
            self._tag(at + len(burst.iq) - 1, END, pmt.PMT_T)

    def _tag(self, index: int, key: Any, value: Any) -> None:
        self.add_item_tag(0, self.nitems_written(0) + index, key, value)

    def _time_of(self, sample: int) -> Any:
        return time_value(sample / Fraction(str(self.plan.sample_rate)))
