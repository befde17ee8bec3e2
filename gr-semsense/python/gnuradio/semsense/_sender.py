"""The block at the heart of the packet transmitter."""

import heapq
import itertools
import logging
import math
import secrets
import time
from typing import Any

import numpy as np
import pmt
from gnuradio.semsense._gated import Gated, Parts, Patience
from gnuradio.semsense._pdus import make_pdu, read_pdu
from gnuradio.semsense._streams import IQ

from semsense.access.controller import read_queues
from semsense.access.secondary import frames, waveform
from semsense.access.secondary.outbox import SMALLEST_BODY, Outbox
from semsense.access.secondary.windows import Window, Windows
from semsense.errors import SemsenseError
from semsense.plan import AccessPlan

log = logging.getLogger("semsense.blocks")
_KEPT_HEADERS = 4096


class Sender(Gated):
    """Posts each slot's frames to a modulator on `frames`, and takes their samples back as its input."""

    def __init__(
        self,
        plan: AccessPlan,
        node: int,
        service: str,
        acknowledged: bool,
        network: int,
        queue_bytes: int,
        output: str,
        patience_s: float,
    ) -> None:
        frames.check_address(network, node)
        read_queues([(service, 0)], 1)
        self.waveform, samples = waveform.Waveform(plan), Windows(plan, node).samples
        self._room = sum(
            size - frames.HEADER_BYTES - frames.RECEIPT_BYTES
            for size in self.waveform.bodies(samples)
        )
        if samples < (least := self.waveform.samples(SMALLEST_BODY)):
            raise SemsenseError(
                f"node {node} has {1e3 * samples / plan.sample_rate:.3g} ms of each slot, and a frame needs "
                f"{1e3 * least / plan.sample_rate:.3g} ms; "
                "use longer slots, wider channels or another first_share"
            )
        session = secrets.randbelow(frames.SESSIONS) if plan.live else 1
        own = frames.Header(network, node, session, 0, acknowledged, frames.Receipt(), 0)
        self.outbox = Outbox(own, 2 * (plan.latency_slots + 1), queue_bytes)
        self._node, self._service = node, service
        self._coming: list[tuple[float, int, bytes, str]] = []  # a heap: time, order, data, service
        self._order = itertools.count()
        self._heard: list[tuple[int, frames.Header]] = []  # with the slot of each
        self._heard_slot = -1  # the last that the receiver has finished
        self._receiver = Patience(patience_s if acknowledged and not plan.live else 0)
        self._modulating: list[tuple[Window, int]] | None = None  # and the samples that each awaits
        self._samples: list[np.ndarray] = []
        super().__init__(plan, node, output, patience_s)
        for port in ("frames", "stats"):
            self.message_port_register_out(pmt.intern(port))
        self.listen("pdus", self._take_pdu, raw=True)
        self.listen("acks", self._take_ack, raw=True)

    def begin(self) -> None:
        super().begin()
        if not self.nitems_read(
            0
        ):  # a flowgraph that is started again has lost what was in its buffers
            self._modulating, self._samples = None, []
        self.drain("pdus")
        self._report(self.next_slot - 1)

    def fill(self, slot: int, windows: list[Window], iq: np.ndarray) -> Parts | None:
        if self._modulating is None:
            if not self._listen_until(slot):
                return None
            self._modulating = self._modulate(slot, windows)
        self._samples.append(iq.copy())
        self.consume(0, len(iq))
        if sum(map(len, self._samples)) < sum(count for _, count in self._modulating):
            return None
        ends = np.cumsum([count for _, count in self._modulating], dtype=int)
        lanes = np.split(np.concatenate(self._samples, dtype=IQ), ends)
        parts = [(window, lane) for (window, _), lane in zip(self._modulating, lanes, strict=False)]
        self._modulating, self._samples = None, []
        return parts

    def _is_stale(self, slot: int) -> bool:
        return self._modulating is None and super()._is_stale(slot)

    def _listen_until(self, slot: int) -> bool:
        """Takes in what the node has heard. A replay knows just what a live node would by now."""
        last = math.inf if self.plan.live else slot - self.plan.latency_slots - 1
        if self._heard_slot < last and not self._receiver.over():
            return False
        for heard_slot, header in self._heard:
            if heard_slot <= last:
                self.outbox.hear(header, slot)
        self._heard = [heard for heard in self._heard if heard[0] > last]
        return True

    def _modulate(self, slot: int, windows: list[Window]) -> list[tuple[Window, int]]:
        windows = sorted(windows, key=lambda window: window.user)[: self.plan.users]
        made = self.outbox.frames(slot, [self.waveform.bodies(w.end - w.start) for w in windows])
        for body in itertools.chain(*made):
            self.message_port_pub(
                pmt.intern("frames"), make_pdu(waveform.with_head(body, self._node))
            )
        self._report(slot)
        counts = vars(self.outbox.counts) | {
            "queued_bytes": self.outbox.held_bytes,
            "late": self.late,
        }
        self.post("stats", [{"time_s": slot * self.plan.slot_s, **counts}])
        return [
            (window, sum(self.waveform.samples(len(body)) for body in bodies))
            for window, bodies in zip(windows, made, strict=True)
        ]

    def _report(self, slot: int) -> None:
        """Posts the queue as it will be when the grants for the slot after this one are decided."""
        plan = self.plan
        now_s = (slot + 1 - plan.latency_slots) * plan.slot_s + plan.sense_s
        now_s = time.time() if plan.live else now_s
        while self._coming and self._coming[0][0] <= now_s:
            time_s, _, data, service = heapq.heappop(self._coming)
            came = math.floor((time_s if time_s > -math.inf else now_s) / plan.slot_s)
            if not self.outbox.add(data, service, came) and self.outbox.counts.refused == 1:
                log.warning("the transmitter's queue is full, so packets are being dropped")
        now = math.floor(now_s / plan.slot_s) + plan.latency_slots
        self.post("queues", [{"queues": self.outbox.demand(now, plan.users, self._room)}])

    def _take_pdu(self, pdu: Any) -> None:
        data, meta = read_pdu(pdu, "service", "send_at_s")
        time_s = meta.get("send_at_s", -math.inf)
        if not (isinstance(time_s, int | float) and time_s < math.inf):
            raise SemsenseError(f"a PDU's send_at_s must be a time in seconds, not {time_s!r}")
        service = str(meta.get("service", self._service)).lower()
        heapq.heappush(self._coming, (time_s, next(self._order), data, service))
        if self.plan.live and not self.nmsgs(pmt.intern("pdus")):
            self._report(self.next_slot - 1)

    def _take_ack(self, pdu: Any) -> None:
        data, meta = read_pdu(pdu, "slot")
        try:
            if data:
                self._heard.append((meta["slot"], frames.read_header(data)))
                del self._heard[:-_KEPT_HEADERS]  # with no grants, nothing else empties it
            else:
                self._heard_slot = meta["slot"]
        except (KeyError, ValueError):
            raise SemsenseError(
                "wire the transmitter's acks from its own node's receiver"
            ) from None
        self._receiver.renew()
        self.stir()
