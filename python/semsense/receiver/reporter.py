"""From features to the frames of each interval's report."""

import logging
import math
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
from semsense.values import Records, Span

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

        if site.live:  # a network's first call is slow, which would make the first report late
            ripple = 1 + np.arange(math.prod(self.shape), dtype=np.float32) % 7 / 10
            list(encoder().encode(ripple.reshape(1, *self.shape)))
        self._encoder = encoder()
        # The detections of each interval that `frames` last reported, whether or not they fitted.
        self.heard: dict[int, Records] = {}
        self._head = self._encoder.kind, site.number(name), frame.model_tag(model.digest)
        self._warned = False

    def forget(self) -> None:
        """The radio's gain has changed, and its noise floor with it."""
        self._encoder.forget()

    def frames(
        self, intervals: Sequence[int], features: np.ndarray, clipped: Collection[int] = ()
    ) -> list[tuple[int, bytes]]:
        """Each with its interval. One whose features are NaN gets an empty frame: unknown is not silence."""
        self.heard = {}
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
        encoded = self._encoder.encode(features if usable.all() else features[usable])
        frames = []
        for interval, ok in zip(intervals, usable.tolist(), strict=True):
            if not ok:
                frames.append((interval, b""))
                continue
            payloads, detections = next(encoded)
            frames += [
                (interval, frame.encode(*self._head, interval, payload, interval in clipped))
                for payload in payloads
            ]
            if detections is not None:
                self.heard[interval] = detections
        return frames
