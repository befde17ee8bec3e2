"""A receiver's side of the link: its status and health, its reports, and its end."""

import logging
import math
import select
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from semsense.errors import SemsenseError
from semsense.report import frame, keys
from semsense.report.control import End, Health, Status
from semsense.report.frame import Kind
from semsense.report.spectrum import Sweeper
from semsense.report.uplinks import PATIENCE_MS, DatagramUplink, StreamUplink, queue_frames
from semsense.report.wishes import Asked, Wish
from semsense.site import Site

log = logging.getLogger(__name__)
_LINGER_MS = 60_000
_CLOCK_STEP_S = 0.002
_MOST_WISHES = 16
_SLACK_S = 0.25  # after an interval's end, at which a simulated town waits for its report


@dataclass
class Vitals(Health):
    """What a receiver's stages tell its publisher."""

    skew_s: float = 0.0  # the radio's UTC, less the host's time


class Publisher:
    """Live, a report that cannot go now is dropped. In replay the publisher waits instead."""

    def __init__(
        self, site: Site, name: str, status: Status, vitals: Vitals, address: str = ""
    ) -> None:
        self._site, self._name, self._status, self._vitals = site, name, status, vitals
        self._address, self._receiver, self._live = (
            address or site.link.address,
            site.number(name),
            site.live,
        )
        self._datagrams = site.receivers[self._receiver].datagrams
        keyed = self._datagrams or site.link.needs_keys(address)
        self._key = keys.read_receiver_key(site.keys_folder, name) if keyed else None
        self._lock, self._closed = threading.Lock(), threading.Event()
        self.sent = self.dropped = 0
        self._slack_s = min(_SLACK_S, site.link.deadline_s / 2)
        self.sweeper = Sweeper(site.report_budget(name))
        self.wishes: deque[Wish] = deque(maxlen=_MOST_WISHES)  # for the receiver to take

    def open(self) -> None:
        self._link: StreamUplink | DatagramUplink = (
            DatagramUplink(self._address, self._key)
            if self._datagrams and self._key
            else StreamUplink(
                self._address,
                self._key,
                self._live,
                self._site.link.deadline_s,
                queue_frames(self._site),
            )
        )
        self._introduced = self._next = 0  # the connection that has had our status; an interval
        self._complain_at = time.monotonic() + 2
        self._beacon = math.nan, math.nan  # its time, and the monotonic time at which it came
        self._told = (
            -math.inf,
            0.0,
            math.nan,
        )  # at the last health: when, this clock's offset, the gain
        self._closed.clear()
        self._keeper = threading.Thread(target=self._keep_in_touch, daemon=True)
        if self._live:
            self._keeper.start()

    def publish(self, intervals: Sequence[int], frames: Sequence[bytes]) -> int:
        """How many were dealt with; offer the rest again. An empty frame marks a silent interval."""
        with self._lock:
            ready = self._tend() if self._live else self._tend_replay(intervals[0])
            if not (ready or self._live):
                return 0
            for done, (interval, data) in enumerate(zip(intervals, frames, strict=True)):
                if data:
                    if ready and self._link.send(data):
                        self.sent += 1
                    elif self._live:
                        self.dropped += 1
                    else:
                        return done
                self._next = interval + 1
                self.sweeper.spend(interval, 0 if frame.is_clip(data) else len(data))
            for payload in self.sweeper.payloads() if ready else ():
                self._link.send(self._frame(Kind.SPECTRUM, self._now(), payload))
        self._site.pace.hold(self, (self._next + 1) * self._site.interval_s + self._slack_s)
        return len(frames)

    def close(self, failure: str = "") -> None:
        """Tell fusion that nothing more will come, and why if it is a failure."""
        self._closed.set()
        self._site.pace.release(self)
        if self._live:
            self._keeper.join(1)
            self._next = self._now()
        if self.dropped:
            log.warning(
                "receiver '%s' sent %d reports, and could not send %d",
                self._name,
                self.sent,
                self.dropped,
            )
        hurry = bool(failure) or self._live
        with self._lock:
            self._link.listen(500 if failure and not self._link.connected else 0)
            end = self._frame(Kind.END, self._next, End(self.sent, failure).pack())
            taken = self._link.close(end, 500 if hurry else _LINGER_MS)
        if self._link.connected and not (taken or hurry):
            raise SemsenseError(
                f"receiver '{self._name}': the fusion node at {self._address} stopped taking reports"
            )

    def _now(self) -> int:
        return math.floor((self._site.pace.now_s() + self._vitals.skew_s) / self._site.interval_s)

    def _keep_in_touch(self) -> None:
        """Hears beacons the moment they come, and speaks for a receiver whose radio is silent."""
        while not self._closed.is_set():
            if isinstance(self._link, DatagramUplink):
                self._link.resolve()
            with self._lock:
                if self._closed.is_set():
                    return
                self._tend()
            select.select([self._link.descriptor], [], [], 0.1)

    def _tend(self) -> bool:
        beacon_s, steady_s = self._link.listen(), self._site.pace.steady_s()
        for wish in self._link.wishes:
            if wish.name == self._status.name or wish.what == Asked.SWEEP:
                self.sweeper.grant() if wish.what == Asked.SPECTRUM else self.wishes.append(wish)
        self._link.wishes.clear()
        now_s = self._site.pace.now_s() + self._vitals.skew_s
        told_s, offset_s, gain_db = self._told
        news = (
            self._introduced != self._link.connections
            or abs(now_s - steady_s - offset_s) > _CLOCK_STEP_S
        )
        if self._introduced != self._link.connections:
            self._beacon = math.nan, math.nan
        if beacon_s is not None:
            # The first beacon settles the clock, so fusion hears of it at once.
            news |= math.isnan(self._beacon[0])
            self._beacon = beacon_s, steady_s
        if not self._connected():
            return False
        if (
            news
            or steady_s - told_s >= self._site.link.status_s
            or abs(self._vitals.gain_db - gain_db) > 0
        ):
            self._introduced, self._told = (
                self._link.connections,
                (steady_s, now_s - steady_s, self._vitals.gain_db),
            )
            interval, part_s = divmod(now_s, self._site.interval_s)
            age_s = steady_s - self._beacon[1]
            self._introduce(
                int(interval),
                sent_us=int(part_s * 1e6),
                beacon_age_s=age_s,
                beacon_lag_s=now_s - age_s - self._beacon[0],
            )
        return True

    def _tend_replay(self, interval: int) -> bool:
        self._link.listen(0 if self._link.connected else PATIENCE_MS)
        if self._introduced and (
            not self._link.connected or self._link.connections > self._introduced
        ):
            raise SemsenseError(
                f"receiver '{self._name}': the fusion node at {self._address} went away during the replay"
            )
        if self._connected() and not self._introduced and self._introduce(interval):
            self._introduced = self._link.connections
        return bool(self._introduced)

    def _connected(self) -> bool:
        if self._link.connected:
            self._complain_at = time.monotonic() + 2
        elif time.monotonic() > self._complain_at:
            hint = ", or its key is refused there" if self._key else ""
            log.warning(
                "receiver '%s' is waiting for a fusion node at %s%s",
                self._name,
                self._address,
                hint,
            )
            self._complain_at = time.monotonic() + 60
        return self._link.connected

    def _introduce(self, interval: int, **times: float) -> bool:
        values: dict[str, Any] = vars(self._vitals) | times
        health = Health(**{key: values[key] for key in vars(Health())})
        # Health goes first: it may be what shows that this clock, and so the status, can be believed.
        frames = (Kind.HEALTH, health.pack()), (Kind.STATUS, self._status.pack())
        return all(
            self._link.send(self._frame(kind, interval, payload)) for kind, payload in frames
        )

    def _frame(self, kind: Kind, interval: int, payload: bytes) -> bytes:
        return frame.encode(
            kind, self._receiver, frame.model_tag(self._status.model), interval, payload
        )
