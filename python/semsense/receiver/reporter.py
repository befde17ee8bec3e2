"""From features to the frames of each interval's report."""

import logging
from collections.abc import Collection, Sequence

import numpy as np

from semsense.errors import SemsenseError
from semsense.inputs import open_model
from semsense.receiver.encoder import DetectionEncoder, LatentEncoder
from semsense.receiver.features import feature_shape, framing
from semsense.receiver.rota import Rota
from semsense.report import frame
from semsense.sensing.clock import IntervalClock
from semsense.site import Site
from semsense.values import Span

log = logging.getLogger(__name__)


class Reporter:
    def __init__(self, site: Site, name: str, sample_rate: float, center_hz: float | None) -> None:
        model, self._name = open_model(site), name
        spec, span = model.manifest.features, Span.around(center_hz, sample_rate)
        frames = framing(spec, sample_rate, IntervalClock(sample_rate, site.interval_s).samples)
        self.shape = feature_shape(spec, frames.size)

        def encoder() -> DetectionEncoder | LatentEncoder:
            if model.manifest.detects:
                watch, ignore = (
                    edges * sample_rate + span.center_hz
                    for edges in site.band.channels(sample_rate, center_hz)
                )
                return DetectionEncoder(
                    model, span, frames, Rota(site.report_budget(name), watch, ignore)
                )
            if site.band.watch or site.band.ignore:
                raise SemsenseError(
                    f"model '{site.model}' cannot watch or ignore channels; 'field' can"
                )
            return LatentEncoder(model)

        # Loading the kernels now keeps a live receiver's first reports from being late.
        noise = np.random.default_rng(0).gamma(16, size=(1, *self.shape)).astype(np.float32)
        list(encoder().payloads(noise))
        self._encoder = encoder()
        self._head = self._encoder.kind, site.number(name), frame.model_tag(model.digest)
        self._warned = False

    def forget(self) -> None:
        """The radio's gain has changed, and its noise floor with it."""
        self._encoder.forget()

    def frames(
        self, intervals: Sequence[int], features: np.ndarray, clipped: Collection[int] = ()
    ) -> list[tuple[int, bytes]]:
        """Each with its interval. One whose features are NaN gets an empty frame: unknown is not silence."""
        if not intervals:
            return []
        usable = np.isfinite(features.reshape(len(features), -1).sum(1))
        if not (usable.all() or self._warned):
            log.warning(
                "receiver '%s' has constant samples, or values that are not numbers, in interval %d; "
                "such intervals are not reported",
                self._name,
                intervals[int(usable.argmin())],
            )
            self._warned = True
        payloads = (
            self._encoder.payloads(features if usable.all() else features[usable])
            if usable.any()
            else iter(())
        )
        return [
            (
                interval,
                (ok and frame.encode(*self._head, interval, payload, interval in clipped)) or b"",
            )
            for interval, ok in zip(intervals, usable.tolist(), strict=True)
            for payload in (next(payloads) if ok else [b""])
        ]
