"""The share of a radio's intervals that come through a whole receiver, in time for fusion."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

from semsense.doctor.finding import Finding
from semsense.errors import SemsenseError
from semsense.report import frame
from semsense.report.frame import Kind
from semsense.report.subscriber import Subscriber
from semsense.site import Site
from semsense.site.receiver import REDUCTIONS, Radio

_SECONDS, _FEWEST_INTERVALS = 5.0, 3
_WARM_S = 1.0  # after the first report, while the receiver loads its kernels and catches up
_PATIENCE_S = 20.0
_GOOD, _USABLE = 0.99, 0.9
_CLIPPING = 0.001
_LISTENING, _SLOW_TUNER = 0.6, "a longer interval_s would lose less to retuning"


@dataclass(frozen=True)
class Delivery:
    intervals: int
    delivered: int
    late: int  # reported after their deadline
    skipped: int  # for lack of time
    overflows: int  # times that the radio lost samples
    noise_db: float
    clipping: float
    cautions: list[str]
    retune_s: float = 0.0  # on a site that sweeps: the median
    listening: float = 1.0  # and the share of the time that reports cover

    def findings(self, name: str, radio: Radio) -> Iterator[Finding]:
        share = self.delivered / self.intervals
        yield Finding(
            "ok" if share >= _GOOD else "warn" if share >= _USABLE else "FAIL",
            f"receiver '{name}': {share:.0%} of {self.intervals} intervals came through"
            + f", with noise at {self.noise_db:.0f} dB of full scale"
            * math.isfinite(self.noise_db),
            "" if share >= _GOOD else self._remedy(),
        )
        if self.retune_s:
            yield Finding(
                "ok" if self.listening >= _LISTENING else "warn",
                f"receiver '{name}' retunes in {1e3 * self.retune_s:.0f} ms, "
                f"and listens for {self.listening:.0%} of the time",
                "" if self.listening >= _LISTENING else _SLOW_TUNER,
            )
        if self.clipping > _CLIPPING:
            reduced = set(radio.gains or ()) & set(REDUCTIONS)
            remedy = f"raise {' or '.join(REDUCTIONS)}" if reduced else "lower its gain"
            yield Finding("warn", f"receiver '{name}' clips", remedy)
        for caution in self.cautions:
            what, _, remedy = caution.partition("; ")
            yield Finding("warn", f"receiver '{name}': {what}", remedy)

    def _remedy(self) -> str:
        if self.overflows:
            return (
                f"the radio lost samples (overflows: {self.overflows}): "
                "lower sample_rate, or give it a USB port of its own"
            )
        if self.skipped:
            return (
                f"this host had no time for {self.skipped}: lower sample_rate, or stop other work"
            )
        if self.late:
            return f"{self.late} came after their deadline: raise link.deadline_s"
        if self.listening < _LISTENING:
            return _SLOW_TUNER
        return "the radio's samples were constant, or their time jumped: check it, and the clock"


class _Enough(Exception):
    pass


class _Count:
    """Reads the reports as a fusion node would, and ends the run once it has seen enough."""

    def __init__(
        self, site: Site, name: str, source: Any, link: Subscriber, seconds: float
    ) -> None:
        self._site, self._name, self._source, self._link = site, name, source, link
        self._length = intervals_in(site, seconds)
        self._started_s = time.monotonic()
        self._counted: range | None = None
        self._before: tuple[int, int] | None = None  # skips and overflows, when the count began
        self._timely: set[int] = set()
        self._late: set[int] = set()

    def tick(self, compiled_s: float) -> None:
        site, vitals = self._site, self._source.vitals
        if self._source.tuner.trouble:
            raise SemsenseError(f"receiver '{self._name}': {self._source.tuner.trouble}")
        now = (time.time() + vitals.skew_s) / site.interval_s
        due = now - 1 - site.link.deadline_s / site.interval_s
        for report in map(frame.decode, self._link.receive(1 << 12)):
            if report.kind in (Kind.LATENTS, Kind.DETECTIONS):
                (self._timely if report.interval >= due else self._late).add(report.interval)
        waited_s = time.monotonic() - max(self._started_s, compiled_s)
        if not self._counted:
            if self._timely or self._late or waited_s > _PATIENCE_S + 2 * site.interval_s:
                first = math.ceil(now + _WARM_S / site.interval_s)
                self._counted = range(first, first + self._length)
        elif not self._before and now >= self._counted.start:
            self._before = vitals.skipped, vitals.overflows
        elif due > self._counted.stop or self._counted[-1] in self._timely:
            raise _Enough

    def result(self) -> Delivery:
        vitals, counted = self._source.vitals, set(self._counted or ())
        skipped, overflows = self._before or (0, 0)
        return Delivery(
            len(counted),
            len(counted & self._timely),
            len(counted & self._late - self._timely),
            vitals.skipped - skipped,
            vitals.overflows - overflows,
            float(vitals.noise_db),
            float(vitals.clipping),
            self._source.tuner.cautions,
        )


def intervals_in(site: Site, seconds: float = _SECONDS) -> int:
    return max(round(seconds / site.interval_s), _FEWEST_INTERVALS)


def measure(
    site: Site, name: str, compiled_s: Callable[[], float], seconds: float = _SECONDS
) -> Delivery:
    """`compiled_s` gives the steady time at which a kernel was last being compiled."""
    from gnuradio import gr, semsense  # type: ignore[attr-defined]

    site = site.on_loopback()
    with closing(Subscriber(site, "tcp://127.0.0.1:0")) as link:
        flowgraph, source = gr.top_block(), semsense.radio_source(site, name)
        flowgraph.connect(source, receiver := semsense.receiver(site, name, link.address))
        count = _Count(site, name, source, link, seconds)
        with suppress(_Enough):
            semsense.run(flowgraph, lambda: count.tick(compiled_s()))
    if not (source.tuner.retuner and source.tuner.retuner.took_s):
        return count.result()
    retune_s = median(source.tuner.retuner.took_s)
    return replace(count.result(), retune_s=retune_s, listening=receiver.listening)
