"""From IQ to channel-state reports, for a site with an [access] table."""

import math
import time
from fractions import Fraction

import numpy as np

from semsense import dsp
from semsense.inputs import open_model, open_source
from semsense.report import channels, frame
from semsense.sensing.channel_classifier import ChannelClassifier
from semsense.sensing.occupancy import OccupancyDetector
from semsense.site import Site

_SPARE = 0.2  # of a live slot, which the classifier may have


class ChannelReporter:
    """A slot is one of the site's intervals."""

    def __init__(self, site: Site, name: str) -> None:
        assert site.access
        access, rate = site.access, open_source(site, name).sample_rate
        plan = access.plan(open_source(site, name).center_hz)
        self._detector = OccupancyDetector(
            plan,
            rate,
            site.interval_s,
            access.false_alarm,
            access.quiet * site.interval_s,
            access.passband,
            fixed_gain=True,
        )
        self._detector.clock.rewinds = site.live
        self._classifier = (
            ChannelClassifier(plan, rate, access.amc_every) if access.amc_every else None
        )
        self._header = (
            frame.Kind.CHANNELS,
            site.number(name),
            frame.model_tag(open_model(site).digest),
        )
        self._tag = access.tag
        # A report has from the end of sensing until its grants start, and must also travel.
        self._spare_s = _SPARE * site.interval_s if site.live else math.inf

    def rehearse(self) -> None:
        """Loads the kernels, so that a live receiver's first slots are not late. It spoils the state."""
        iq = dsp.noise(np.random.default_rng(0), min(self._detector.clock.samples, 1 << 20))
        self.push(iq)

    def forget(self) -> None:
        self._detector.forget()

    def set_time(self, time_s: Fraction) -> None:
        self._detector.set_time(time_s)

    def push(self, iq: np.ndarray) -> list[tuple[int, bytes]]:
        """The slots whose sensing `iq` completes, each with its frame."""
        reports, heard, until_s = [], 0, time.monotonic() + self._spare_s
        for end, state in self._detector.push(iq):
            if self._classifier:
                self._classifier.hear(iq[heard:end])
                state = self._classifier.classify(state, self._detector.sensed, until_s)[0]
                heard = end
            payload = channels.pack(self._tag, state)
            reports.append((state.slot, frame.encode(*self._header, state.slot, payload)))
        if self._classifier:
            self._classifier.hear(iq[heard:])
        return reports
