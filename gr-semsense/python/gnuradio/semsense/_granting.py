"""The message ports of a block that grants channels."""

import json
import logging
import threading
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import pmt
from gnuradio.semsense._block import Block, built
from gnuradio.semsense._messages import to_pmt
from gnuradio.semsense._pdus import make_pdu

from semsense.access.scheduler import Decision, Scheduler

log = logging.getLogger("semsense.blocks")
at_work: set["Granting"] = set()  # those that have granted, and not ended
_GRANTS = pmt.intern("grants")
_TIMES = {name: pmt.intern(name) for name in ("sensed_s", "start_s", "expiry_s")}


@lru_cache(maxsize=4096)
def _timeless(user: int, channel: int, freq_hz: float, service: str) -> Any:
    return to_pmt({"user": user, "channel": channel, "freq_hz": freq_hz, "service": service})


def _message(decision: Decision) -> Any:
    """As `to_pmt` would make it, from parts that are made once: a slot's grants share their times."""
    grants = pmt.make_vector(len(decision.grants), pmt.PMT_NIL)
    times = [
        (key, pmt.from_double(getattr(first, name)))
        for first in decision.grants[:1]
        for name, key in _TIMES.items()
    ]
    for index, grant in enumerate(decision.grants):
        made = _timeless(grant.user, grant.channel, grant.freq_hz, grant.service)
        for key, time_s in times:
            made = pmt.dict_add(made, key, time_s)
        pmt.vector_set(grants, index, made)
    return pmt.dict_add(to_pmt({"slot": decision.slot}), _GRANTS, grants)


class Granting:
    """Takes `queues`, and gives `grants`, `rules` and a `retune` port for each user."""

    def __init__(
        self, block: Block, scheduler: Scheduler, live: bool, now_s: Callable[[], float] = time.time
    ) -> None:
        self._block, self._scheduler, self._live, self._now_s = block, scheduler, live, now_s
        users = len(scheduler.queues)
        # Companion numbers a port only where there are several.
        self._ports = [f"retune{user}" for user in range(users)] if users > 1 else ["retune"]
        for port in ("grants", "rules", *self._ports):
            block.message_port_register_out(pmt.intern(port))
        block.listen("queues", scheduler.set_queues)
        self._tuned: dict[int, float] = {}
        self._retunes: list[tuple[int, str, float]] = []  # not yet due: slot, port and frequency
        self._timers: list[threading.Timer] = []
        self._wired: set[str] | None = None  # the outputs that are connected, once it runs
        self._warned = False

    def announce(self, sensed_slot: int, decision: Decision) -> None:
        at_work.add(self)
        if self._wired is None:
            self._wired = set(filter(self._block.heard, ("grants", "rules", *self._ports)))
        if "grants" in self._wired:
            self._block.message_port_pub(_GRANTS, _message(decision))
        if decision.grants and "rules" in self._wired:
            text = json.dumps([grant.flow_rule() for grant in decision.grants]).encode()
            self._block.message_port_pub(pmt.intern("rules"), make_pdu(text))
        # A user may still be using its last grant, so a retune waits for the new slot.
        for grant in decision.grants:
            port = self._ports[grant.user]
            if self._tuned.get(grant.user) != grant.freq_hz and port in self._wired:
                self._tuned[grant.user] = grant.freq_hz
                self._schedule(decision.slot, port, grant.freq_hz)
        while self._retunes and self._retunes[0][0] <= sensed_slot:
            self._retune(*self._retunes.pop(0)[1:])
        if (self._scheduler.late or self._scheduler.untimely) and not self._warned:
            log.warning(
                "a slot's state was late, early or repeated; check the latency, and that sensing is live too"
            )
            self._warned = True

    def close(self) -> None:
        at_work.discard(self)
        self._wired = None
        # GNU Radio's own notice of the end does not say whose it is.
        fed = self._block.message_subscribers(_GRANTS)
        aliases = {str(pmt.car(pmt.nth(i, fed))) for i in range(pmt.length(fed))}
        for block in built():
            if block.alias() in aliases and hasattr(block, "grants_ended"):
                block.grants_ended = True
        for timer in self._timers:
            timer.cancel()
        if self._warned:
            log.warning(
                "dropped %d late grants and %d untimely states",
                self._scheduler.late,
                self._scheduler.untimely,
            )

    def _schedule(self, slot: int, port: str, freq_hz: float) -> None:
        if not self._live:
            self._retunes.append((slot, port, freq_hz))
            return
        timer = threading.Timer(
            slot * self._scheduler.slot_s - self._now_s(), self._retune, (port, freq_hz)
        )
        timer.start()
        self._timers = [*(t for t in self._timers if t.is_alive()), timer]

    def _retune(self, port: str, freq_hz: float) -> None:
        self._block.post(port, [{"freq": freq_hz}])
