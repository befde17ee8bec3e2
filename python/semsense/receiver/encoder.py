"""From features to report frames: encoder, quantizer and bit packing."""

import logging
from collections.abc import Sequence

import numpy as np

from semsense.models import Model, MonitorManifest
from semsense.receiver.quantizer import Quantizer
from semsense.report import frame

log = logging.getLogger(__name__)


class Encoder:
    def __init__(self, model: Model[MonitorManifest], receiver: int = 0) -> None:
        self._network = model.network("encoder")
        self._quantizer = Quantizer(model.manifest.quantizer)
        self._receiver, self._tag = receiver, frame.model_tag(model.digest)
        self._warned = False

    def latents(self, features: np.ndarray) -> np.ndarray:
        """[batch, latents], before the quantizer."""
        return self._network(features=features)[0]

    def reports(self, intervals: Sequence[int], features: np.ndarray) -> list[bytes]:
        """A frame for each interval. It is empty where features are NaN: unknown is not silence."""
        if not intervals:
            return []
        usable = np.isfinite(features.reshape(len(features), -1).sum(1))
        if not usable.all():
            if not self._warned:
                log.warning(
                    "interval %d has constant samples, or values that are not numbers; "
                    "such intervals are not reported",
                    intervals[int(usable.argmin())],
                )
                self._warned = True
            features = np.nan_to_num(features, posinf=0, neginf=0)
        payloads = frame.pack_codes(
            self._quantizer.codes(self.latents(features)), self._quantizer.bits
        )
        return [
            frame.encode(frame.Kind.LATENTS, self._receiver, self._tag, interval, payload)
            if ok
            else b""
            for interval, payload, ok in zip(intervals, payloads, usable.tolist(), strict=True)
        ]
