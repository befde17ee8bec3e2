"""A radio on a thread of its own, so that it can be reopened while the flowgraph runs on."""

import logging
import math
import threading
import time
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

from semsense.errors import DriverStuck, SemsenseError
from semsense.inputs import open_source
from semsense.receiver import devices, radio
from semsense.receiver.backlog import LATE_S, Backlog
from semsense.receiver.retuner import Retuner
from semsense.receiver.stream import Stream
from semsense.receiver.tap import Tap
from semsense.report.publisher import Vitals
from semsense.site import Site
from semsense.site.receiver import SOAPY
from semsense.sweep import Timeline

log = logging.getLogger("semsense.blocks")
_STALL_S, _START_S, _RETRY_S = 1.0, 5.0, 0.5
_STUCK_S = 5.0
_SETTLE_S = 0.3  # samples in the driver's buffers may be from before a change
_SHORTEST_BUFFER_S, _LONGEST_BUFFER_S = 0.02, 0.05
_MOST_SAMPLES = 1 << 19  # at a time; more would no longer be in the cache when they are used


class Pace(NamedTuple):
    """How much moves at a time. Waking a thread costs as much as transforming 100,000 samples."""

    buffer_s: float  # the driver's buffers, where it can be told
    read: int  # the fewest samples in a read from the driver
    passed: int  # the samples that wake the flowgraph before an interval's end


def _pace(site: Site, sample_rate: float, late_s: float) -> Pace:
    if site.access:  # channel state cannot wait for the end of its slot
        return Pace(
            _SHORTEST_BUFFER_S, math.ceil(min(site.interval_s / 10, 0.005) * sample_rate), 0
        )
    buffer_s = min(max(site.interval_s / 2, _SHORTEST_BUFFER_S), _LONGEST_BUFFER_S)
    passed = min(math.ceil(min(site.interval_s, late_s / 2) * sample_rate), _MOST_SAMPLES)
    return Pace(buffer_s, min(math.ceil(buffer_s / 2 * sample_rate), passed), passed)


class Tuner:
    """Keeps the radio open, and its samples flowing into `backlog`."""

    def __init__(self, site: Site, name: str, vitals: Vitals, timeline: Timeline | None) -> None:
        source, receiver = open_source(site, name), site.receivers[site.number(name)]
        if not (receiver.source and receiver.driver and source.center_hz):
            raise SemsenseError(
                f"the source of receiver '{name}' is not a radio: it must start with {SOAPY}"
            )
        self._name, self._device, self._vitals = name, receiver.source.removeprefix(SOAPY), vitals
        self.sample_rate, self.center_hz = source.sample_rate, source.center_hz
        self.settings, self._interval_s = site.radio_of(name), site.interval_s
        self._timeline, self._settle_s = timeline, site.band.settle_s
        self.retuner: Retuner | None = None
        self._receiver, self.driver = receiver, receiver.driver
        # A report may use half its deadline here. Channel state is stale much sooner.
        late_s = LATE_S if site.access else max(site.link.deadline_s / 2, LATE_S)
        self.pace = _pace(site, source.sample_rate, late_s)
        self.backlog = Backlog(source.sample_rate, site.interval_s, late_s, self.pace.passed)
        self.cautions: list[str] = []  # about a radio that works all the same
        self._failure: Exception | None = None  # what no retry would mend
        self._stopping, self.trouble = threading.Event(), ""
        self._heard_s = self._checked_s = time.monotonic()
        # Opening a radio may take minutes, so only a stream is watched: how long it has not answered.
        self._watched, self._waited_s = False, 0.0

    def start(self) -> None:
        self._stopping.clear()
        self._thread = threading.Thread(target=self._keep_open, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(2)

    def check(self) -> None:
        """Raises what ended the thread, or that it hangs. To be called several times a second."""
        if self._failure:
            raise self._failure
        now_s, before_s = time.monotonic(), self._checked_s
        self._checked_s, self._vitals.silent_s = now_s, now_s - self._heard_s
        # A pause of the whole process is not the driver's fault.
        self._waited_s += min(now_s - before_s, _STALL_S)
        if self._watched and self._waited_s > _STUCK_S:
            raise DriverStuck(f"receiver '{self._name}': the driver of {self._device} hangs")

    def _keep_open(self) -> None:
        while not self._stopping.is_set():
            try:
                with devices.claim(self._receiver) as caution:
                    self._caution(caution)
                    with devices.opened(self._receiver) as device:
                        self._play(device)
            except (radio.Refused, ImportError) as error:
                self._failure = SemsenseError(f"receiver '{self._name}': {error}")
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
            self._watched = False
            self._vitals.noise_db = self._vitals.clipping = math.nan
            self._stopping.wait(_RETRY_S)

    def _caution(self, text: str) -> None:
        if text and text not in self.cautions:
            self.cautions.append(text)
            log.warning("receiver '%s': %s", self._name, text)

    def _play(self, device: Any) -> None:
        channel = radio.Channel(device)
        radio.configure(channel, self.settings, self.sample_rate, self.center_hz)
        self._caution(radio.narrow_filter(channel, self.sample_rate))
        self._vitals.gain_db = self.settings.total_gain_db or 0
        dial = radio.Dial(
            channel, self.settings, self._timeline.stated.ranges if self._timeline else ()
        )
        tap = Tap(self.sample_rate, self._interval_s, self.backlog, self._vitals)
        self._waited_s, self._watched = 0.0, True
        stream = Stream(device, self.driver, self.sample_rate, self.pace.buffer_s, self.pace.read)
        with closing(stream), ExitStack() as stack:
            if self._timeline:
                dial.check(step.center_hz for step in self._timeline.stated.steps)
                tap.retuner = self.retuner = Retuner(
                    self._timeline,
                    self._interval_s,
                    self._settle_s,
                    dial.tune,
                    lambda: time.time() + self._vitals.skew_s,
                )
                stack.callback(tap.retuner.close)
            # The gain is set again once samples flow: only then does a HackRF's amplifier obey.
            due_s, applied = time.monotonic() + _START_S, None
            while not self._stopping.is_set():
                asked_s, read = time.monotonic(), stream.read()
                self._waited_s = 0.0
                if not len(read.raw):
                    if asked_s > due_s:
                        raise RuntimeError("it gives no samples")
                    self._stopping.wait(0.001)  # a driver in trouble may answer at once
                    continue
                if tap.retuner and tap.retuner.failure:
                    raise tap.retuner.failure
                tap.take(read)
                self._heard_s = time.monotonic()
                due_s = self._heard_s + _STALL_S
                if self.trouble:
                    log.info("receiver '%s': the radio is back", self._name)
                    self.trouble, self._vitals.reopened = "", self._vitals.reopened + 1
                if self.settings is not applied:
                    applied = self.settings
                    dial.set_gain(applied)
                    self._vitals.gain_db = applied.total_gain_db or 0
                    tap.deaf_until_s = time.monotonic() + _SETTLE_S
