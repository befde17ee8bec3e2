"""The packet receiver's two ends. Between them, one demodulator serves the frames of every channel."""

import threading
from collections import deque
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pmt
from gnuradio import digital
from gnuradio.semsense._block import Block, Streams
from gnuradio.semsense._channels import ask_seldom
from gnuradio.semsense._pdus import make_pdu
from gnuradio.semsense._streams import IQ, Timing, iq_batch

from semsense.access.secondary import frames, waveform
from semsense.access.secondary.inbox import Inbox
from semsense.access.secondary.search import Cut, Search
from semsense.plan import AccessPlan

_PHASE = pmt.intern("phase_est")  # the Costas loop takes its phase from this tag


class Deframer(Block):
    """Takes the bytes of the frames that it was told to `expect`, end to end."""

    def __init__(self, plan: AccessPlan, node: int, network: int) -> None:
        frames.check_address(network, node)
        self._plan, self._peer = plan, (network, 1 - node)
        self.inbox, self._crc = Inbox(plan.slot_s), digital.crc(*waveform.CRC_32)
        self._expected: deque[tuple[int, Cut | None]] = deque()
        self._bytes, self._lock = bytearray(), threading.Lock()
        super().__init__([np.uint8])
        for port in ("pdus", "acks", "stats"):
            self.message_port_register_out(pmt.intern(port))

    def expect(self, slot: int, cut: Cut | None) -> None:
        """A frame of this slot; or with None, that the slot has no more. Called by the finder."""
        self._expected.append((slot, cut))
        if cut is None:
            self._advance(b"")

    def forget(self) -> None:
        self._expected, self._bytes = deque(), bytearray()

    def process(self, inputs: Streams, outputs: Streams) -> int:
        self._advance(inputs[0].tobytes())
        self.consume(0, len(inputs[0]))
        return 0

    def _advance(self, data: bytes) -> None:
        with self._lock:
            self._bytes += data
            while self._expected:
                slot, cut = self._expected[0]
                if cut is None:
                    self._tell(slot, b"")
                    time_s = (slot + 1) * self._plan.slot_s
                    self.post("stats", [{"time_s": time_s, **vars(self.inbox.counts)}])
                elif len(self._bytes) >= cut.size:
                    self._read(slot, cut, bytes(self._bytes[waveform.HEAD_BYTES : cut.size]))
                    del self._bytes[: cut.size]
                else:
                    break
                self._expected.popleft()

    def _read(self, slot: int, cut: Cut, data: bytes) -> None:
        white, check = data[: -waveform.CRC_BYTES], data[-waveform.CRC_BYTES :]
        try:
            if self._crc.compute(list(white)) != int.from_bytes(check, "big"):
                raise ValueError
            header = frames.read_header(body := waveform.whiten(white))
            pieces = frames.read_pieces(body, header)
        except ValueError:
            self.inbox.counts.damaged += 1
            return
        if (header.network, header.node) != self._peer:
            return
        self._tell(slot, body[: frames.HEADER_BYTES + header.receipt.size])
        for packet in self.inbox.take(header, pieces, slot):
            meta = {
                "service": packet.service,
                "number": packet.number,
                "delay_s": packet.delay_s,
                "channel": cut.channel,
                "snr_db": cut.snr_db,
            }
            self.message_port_pub(pmt.intern("pdus"), make_pdu(packet.data, meta))

    def _tell(self, slot: int, header: bytes) -> None:
        self.message_port_pub(pmt.intern("acks"), make_pdu(header, {"slot": slot}))


class Finder(Block):
    """Puts out the frames that it finds, end to end, each at 0 Hz."""

    def __init__(self, plan: AccessPlan, node: int, deframer: Deframer) -> None:
        self._search, self._deframer = Search(plan, 1 - node), deframer
        self._search.rehearse()
        self._rate = Fraction(str(plan.sample_rate))
        self._slot_samples = self._rate * Fraction(str(plan.slot_s))
        self._timing = Timing(plan.sample_rate, plan.slot_s, plan.live, self._set_time)
        self._settled = waveform.SPAN * waveform.Waveform(plan).sps  # the filter, into a frame
        self._cuts: deque[np.ndarray] = deque()
        self._done_slot = -1
        self._chunk = iq_batch(plan.sample_rate, plan.live)
        super().__init__([IQ], [IQ], batch=self._chunk)
        self._queued = 0  # samples, since the start

    def begin(self) -> None:
        ask_seldom(self, self._chunk)
        if not self.nitems_written(
            0
        ):  # a flowgraph that is started again has lost what was in its buffers
            self._cuts, self._queued = deque(), 0
            self._deframer.forget()

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        return [0 if self._cuts else 1]

    def process(self, inputs: Streams, outputs: Streams) -> int:
        if not self._cuts:
            self._find(inputs[0])
        count = 0
        while self._cuts and count < len(outputs[0]):
            iq = self._cuts.popleft()
            fits = min(len(iq), len(outputs[0]) - count)
            outputs[0][count : count + fits] = iq[:fits]
            count += fits
            if fits < len(iq):
                self._cuts.appendleft(iq[fits:])
        return count

    def _set_time(self, time_s: Fraction) -> None:
        self._search.restart(round(time_s * self._rate))

    def _find(self, iq: np.ndarray) -> None:
        for _, piece in self._timing.pieces(self, iq):
            for cut in self._search.push(piece):
                self.add_item_tag(0, self._queued + self._settled, _PHASE, pmt.from_double(0.0))
                self._queued += len(cut.iq)
                self._cuts.append(cut.iq)
                self._deframer.expect(cut.start // self._slot_samples, replace(cut, iq=cut.iq[:0]))
        self.consume(0, len(iq))
        if (slot := self._search.done_until // self._slot_samples - 1) != self._done_slot:
            self._done_slot = slot
            self._deframer.expect(slot, None)
