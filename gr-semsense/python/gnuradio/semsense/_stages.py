"""What the separate receiver blocks and the bundled one share: their health, timing and sending."""

import math
import time
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial

import numpy as np
from gnuradio.semsense._streams import Timing

from semsense.errors import SemsenseError
from semsense.inputs import open_source
from semsense.receiver.features import FeatureExtractor
from semsense.receiver.receiver import status_of
from semsense.report.publisher import Publisher, Vitals
from semsense.site import Site
from semsense.sweep import Timeline

_READ_EVERY_S = 0.5
_IN_BUFFERS_S = 1.5  # samples from before a change of gain may come for this long
_vitals: dict[tuple[str, str], Vitals] = {}
_timelines: dict[tuple[str, str], Timeline] = {}


def vitals_of(site: Site, name: str) -> Vitals:
    """One for all of a receiver's blocks: a silent radio has no samples to carry its news."""
    return _vitals.setdefault((site.key, name), Vitals())


def timeline_of(site: Site, name: str) -> Timeline | None:
    """Likewise: the source tunes by it, and the receiver hears from the fusion node of changes."""
    if not site.sweep:
        return None
    if (site.key, name) not in _timelines or _timelines[site.key, name].stated != site.sweep:
        _timelines[site.key, name] = Timeline(site.sweep)
    return _timelines[site.key, name]


def timing_of(
    site: Site,
    name: str,
    set_time: Callable[[Fraction], None],
    keep: Callable[[np.ndarray], None] | None = None,
) -> Timing:
    rate = open_source(site, name).sample_rate
    return Timing(
        rate,
        site.interval_s,
        site.live,
        set_time,
        name=name,
        keep=keep,
        sweeps=bool(site.sweep),
        now_s=site.pace.now_s,
    )


class Gauge:
    """Copies the noise level and the clipping into a receiver's health, now and then."""

    def __init__(self, site: Site, name: str, extractor: FeatureExtractor) -> None:
        self._vitals, self._extractor, self._read_s = vitals_of(site, name), extractor, -math.inf

    def read(self) -> None:
        if (now_s := time.monotonic()) - self._read_s > _READ_EVERY_S:
            self._read_s = now_s
            self._vitals.noise_db, self._vitals.clipping = (
                self._extractor.noise_db,
                self._extractor.clipping,
            )


class GainWatch:
    def __init__(self, site: Site, name: str) -> None:
        self._vitals, self._gain_db, self._until_s = vitals_of(site, name), math.nan, -math.inf

    def changing(self) -> bool:
        """Whether the samples that come now may have another gain than those before."""
        if abs(self._vitals.gain_db - self._gain_db) > 0:
            self._until_s = time.monotonic() + _IN_BUFFERS_S
        self._gain_db = self._vitals.gain_db
        return time.monotonic() < self._until_s


class Sending:
    """Frames out, with the receiver's status before them and its end after."""

    def __init__(self, site: Site, name: str, address: str) -> None:
        self._name, self._live, self._open = name, site.live, False
        self._publisher_to = partial(
            Publisher, site, name, status_of(site, name), vitals_of(site, name)
        )
        self._address, self.publisher = address, self._publisher_to(address)
        self.intervals = 0

    def open(self, address: str) -> None:
        """`address` may be one that was not known when the block was built."""
        if address != self._address:
            self._address, self.publisher = address, self._publisher_to(address)
        self.publisher.open()
        self._open = True

    def send(self, intervals: Sequence[int], frames: Sequence[bytes]) -> int:
        done = self.publisher.publish(intervals, frames)
        self.intervals += done
        return done

    def close(self, halted: str) -> None:
        empty = not (self.intervals or halted or self._live)
        reason = (
            "its source ended before one whole interval; is interval_s too long?"
            if empty
            else halted
        )
        if self._open:
            self._open = False
            self.publisher.close(reason)
        if empty:
            raise SemsenseError(f"receiver '{self._name}': {reason}")
