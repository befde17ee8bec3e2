"""A radio in a flowgraph of its own, so that it can be reopened while the receiver's runs on."""

import logging
import math
import threading
import time

import numpy as np
from gnuradio import gr
from gnuradio.semsense._streams import IQ, UTC_WITHIN_S, read_time, split_at_tags

from semsense.errors import DriverStuck, SemsenseError
from semsense.receiver import radio
from semsense.receiver.backlog import Backlog, Chunk
from semsense.receiver.sources import open_source
from semsense.receiver.timing import ArrivalClock
from semsense.report.publisher import Vitals
from semsense.site import Site
from semsense.site.receiver import SOAPY

log = logging.getLogger("semsense.blocks")
_CHUNK_S, _BUFFER_S = (0.002, 0.02), 0.125
_STALL_S, _START_S, _RETRY_S = 1.0, 5.0, 0.5
_STUCK_S = 5.0
_SETTLE_S = 0.3  # samples in the driver's buffers may be from before a change


class _Tap(gr.sync_block):
    """Stamps samples as they leave the Soapy block, and never keeps it waiting."""

    def __init__(
        self, sample_rate: float, interval_s: float, backlog: Backlog, vitals: Vitals
    ) -> None:
        super().__init__("semsense.tap", [IQ], [])
        self.set_output_multiple(max(1 << 18, round(_BUFFER_S * sample_rate)))  # sizes the buffer
        self._rate, self._backlog, self._vitals = sample_rate, backlog, vitals
        self._chunk = max(1, round(np.clip(interval_s / 5, *_CHUNK_S) * sample_rate))
        self._clock, self._gap = ArrivalClock(sample_rate), True
        self._radio_s, self._since = math.nan, 0  # its own time if that is UTC, and samples since
        self.heard_s: float | None = None
        self.deaf_until_s = 0.0

    def start(self) -> bool:
        self.set_output_multiple(self._chunk)
        return True

    def work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        now_s, wall_s, left = time.monotonic(), time.time(), len(inputs[0])
        for tags, piece in split_at_tags(self, inputs[0]):
            left -= len(piece)
            if tags:  # the Soapy block tags the first sample, and the first after an overflow
                self._vitals.overflows += self.heard_s is not None and now_s > self.deaf_until_s
                self._clock.restart()
                radio_s = float(read_time(tags["rx_time"])) if "rx_time" in tags else math.nan
                self._radio_s = radio_s if abs(radio_s - wall_s) < UTC_WITHIN_S else math.nan
                self._gap, self._since = True, 0
            # By the steady clock, so that a step of the host's shows at once, and not as a delay.
            start_s = self._clock.stamp(len(piece), now_s - left / self._rate) + wall_s - now_s
            if not math.isnan(self._radio_s):
                skew_s = self._radio_s + self._since / self._rate - start_s
                self._vitals.skew_s = round(skew_s, 2) if abs(skew_s) > 0.02 else 0.0
                start_s, self._since = start_s + skew_s, self._since + len(piece)
            if now_s >= self.deaf_until_s:
                self._backlog.put(Chunk(piece.copy(), start_s, self._gap))
            self._gap, self.heard_s = now_s < self.deaf_until_s, now_s
        return len(inputs[0])


class Tuner:
    """Keeps the radio open, on a thread of its own. `failure` is what no retry would mend."""

    def __init__(self, site: Site, name: str, vitals: Vitals) -> None:
        source, receiver = open_source(site, name), site.receivers[site.number(name)]
        if not (receiver.source and receiver.driver and source.center_hz):
            raise SemsenseError(
                f"the source of receiver '{name}' is not a radio: it must start with {SOAPY}"
            )
        self._name, self._device, self._vitals = name, receiver.source.removeprefix(SOAPY), vitals
        self.sample_rate, self.center_hz = source.sample_rate, source.center_hz
        self.settings, self._interval_s = site.radio_of(name), site.interval_s
        self.backlog = Backlog(source.sample_rate, site.interval_s)
        self.failure: Exception | None = None
        self._stopping, self.trouble = threading.Event(), ""
        self._heard_s = time.monotonic()

    def start(self) -> None:
        self._stopping.clear()
        self._thread = threading.Thread(target=self._keep_open, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(5)

    def _keep_open(self) -> None:
        while not self._stopping.is_set():
            try:
                self._play()
            except DriverStuck as error:
                self.failure = error
                return
            except (radio.Refused, ImportError) as error:
                self.failure = SemsenseError(f"receiver '{self._name}': {error}")
                return
            except Exception as error:  # drivers raise what they like
                trouble = "no such radio is attached" if "no match" in str(error) else str(error)
                if trouble != self.trouble:
                    log.warning(
                        "receiver '%s': %s: %s; trying again until it works",
                        self._name,
                        self._device,
                        trouble,
                    )
                self.trouble = trouble
            self._vitals.silent_s = time.monotonic() - self._heard_s
            self._vitals.noise_db = self._vitals.clipping = math.nan
            self._stopping.wait(_RETRY_S)

    def _play(self) -> None:
        from gnuradio import soapy

        source = soapy.source(self._device, "fc32", 1, "", "", [""], [""])
        applied = self.settings
        radio.configure(source, applied, self.sample_rate, self.center_hz)
        flowgraph, tap = (
            gr.top_block(),
            _Tap(self.sample_rate, self._interval_s, self.backlog, self._vitals),
        )
        flowgraph.connect(source, tap)
        opened_s = time.monotonic()
        tap.deaf_until_s = opened_s + _SETTLE_S
        # `start` never returns if the driver throws in it.
        starter = threading.Thread(target=flowgraph.start, daemon=True)
        starter.start()
        try:
            while not self._stopping.wait(0.05):
                now_s, self._heard_s = time.monotonic(), tap.heard_s or self._heard_s
                self._vitals.silent_s, self._vitals.gain_db = (
                    now_s - self._heard_s,
                    applied.total_gain_db or 0,
                )
                if now_s > (tap.heard_s + _STALL_S if tap.heard_s else opened_s + _START_S):
                    raise RuntimeError("it gives no samples")
                if tap.heard_s and self.trouble:
                    log.info("receiver '%s': the radio is back", self._name)
                    self.trouble, self._vitals.reopened = "", self._vitals.reopened + 1
                if self.settings is not applied:
                    applied, tap.deaf_until_s = self.settings, math.inf
                    radio.set_gain(source, applied)
                    tap.deaf_until_s = time.monotonic() + _SETTLE_S
        finally:
            tap.deaf_until_s = math.inf
            closer = threading.Thread(target=_close, args=(starter, flowgraph, tap), daemon=True)
            closer.start()
            closer.join(2 if self._stopping.is_set() else _STUCK_S)
            if closer.is_alive() and not self._stopping.is_set():
                raise DriverStuck(f"receiver '{self._name}': the driver of {self._device} hangs")


def _close(starter: threading.Thread, flowgraph: gr.top_block, tap: _Tap) -> None:
    """It holds `tap` for as long as a stuck driver holds the flowgraph."""
    starter.join()
    flowgraph.stop()
    flowgraph.wait()
    flowgraph.disconnect_all()
