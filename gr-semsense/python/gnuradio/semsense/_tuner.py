"""A radio in a flowgraph of its own, so that it can be reopened while the receiver's runs on."""

import logging
import math
import threading
import time
from typing import Any

from gnuradio import gr
from gnuradio.semsense._block import stay_awake
from gnuradio.semsense._tap import Tap

from semsense.errors import DriverStuck, SemsenseError
from semsense.inputs import open_source
from semsense.receiver import devices, radio
from semsense.receiver.backlog import LATE_S, Backlog
from semsense.report.publisher import Vitals
from semsense.site import Site
from semsense.site.receiver import SOAPY

log = logging.getLogger("semsense.blocks")
_STALL_S, _START_S, _RETRY_S = 1.0, 5.0, 0.5
_STUCK_S = 5.0
_SETTLE_S = 0.3  # samples in the driver's buffers may be from before a change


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
        self._receiver, self._driver = receiver, receiver.driver
        # A report may use half its deadline here. Channel state is stale much sooner.
        late_s = LATE_S if site.access else max(site.link.deadline_s / 2, LATE_S)
        self.backlog = Backlog(source.sample_rate, site.interval_s, late_s)
        self.cautions: list[str] = []  # about a radio that works all the same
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
                with devices.claim(self._receiver) as caution:
                    self._caution(caution)
                    self._play()
            except DriverStuck as error:
                self.failure = error
                return
            except (radio.Refused, ImportError) as error:
                self.failure = SemsenseError(f"receiver '{self._name}': {error}")
                return
            except Exception as error:  # drivers raise what they like
                trouble = str(error)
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

    def _caution(self, text: str) -> None:
        if text and text not in self.cautions:
            self.cautions.append(text)
            log.warning("receiver '%s': %s", self._name, text)

    def _open(self) -> Any:
        from gnuradio import soapy

        stream = radio.stream_args(self._driver, self.sample_rate)
        try:
            source = soapy.source(self._device, "fc32", 1, "", stream, [""], [""])
        except RuntimeError as error:
            raise devices.why_not_opened(self._receiver, error) from None
        stay_awake(source)
        # Given less room than a whole buffer, the HackRF's driver stays part of one behind for good.
        source.set_min_noutput_items(radio.DRIVER_SAMPLES)
        return source

    def _play(self) -> None:
        source = self._open()
        radio.configure(source, self.settings, self.sample_rate, self.center_hz)
        self._caution(radio.narrow_filter(source, self.sample_rate))
        self._vitals.gain_db = self.settings.total_gain_db or 0
        flowgraph = gr.top_block()
        tap = Tap(self.sample_rate, self._interval_s, self.backlog, self._vitals)
        flowgraph.connect(source, tap)
        # The gain is set again once samples flow: only then does a HackRF's amplifier obey.
        opened_s, applied = time.monotonic(), None
        # `start` never returns if the driver throws in it.
        starter = threading.Thread(target=flowgraph.start, daemon=True)
        starter.start()
        try:
            while not self._stopping.wait(0.05):
                now_s, self._heard_s = time.monotonic(), tap.heard_s or self._heard_s
                self._vitals.silent_s = now_s - self._heard_s
                if now_s > (tap.heard_s + _STALL_S if tap.heard_s else opened_s + _START_S):
                    raise RuntimeError("it gives no samples")
                if tap.heard_s and self.trouble:
                    log.info("receiver '%s': the radio is back", self._name)
                    self.trouble, self._vitals.reopened = "", self._vitals.reopened + 1
                if tap.heard_s and self.settings is not applied:
                    applied, tap.deaf_until_s = self.settings, math.inf
                    radio.set_gain(source, applied)
                    self._vitals.gain_db = applied.total_gain_db or 0
                    tap.deaf_until_s = time.monotonic() + _SETTLE_S
        finally:
            tap.deaf_until_s = math.inf
            closer = threading.Thread(target=_close, args=(starter, flowgraph, tap), daemon=True)
            closer.start()
            closer.join(2 if self._stopping.is_set() else _STUCK_S)
            if closer.is_alive() and not self._stopping.is_set():
                raise DriverStuck(f"receiver '{self._name}': the driver of {self._device} hangs")


def _close(starter: threading.Thread, flowgraph: gr.top_block, tap: Tap) -> None:
    """It holds `tap` for as long as a stuck driver holds the flowgraph."""
    starter.join()
    flowgraph.stop()
    flowgraph.wait()
    flowgraph.disconnect_all()
