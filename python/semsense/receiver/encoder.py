"""From features to report frames: encoder, quantizer and bit packing."""

import logging
from collections.abc import Collection, Sequence

import numpy as np

from semsense.errors import SemsenseError
from semsense.models import Model, MonitorManifest
from semsense.receiver import signals
from semsense.receiver.features import rehearse
from semsense.receiver.quantizer import Quantizer
from semsense.receiver.sources import open_source
from semsense.report import frame
from semsense.site import Site

log = logging.getLogger(__name__)


def report_bytes(site: Site) -> int:
    return frame.HEADER_BYTES + Quantizer(site.open_model().manifest.quantizer).fields.bytes


class Encoder:
    def __init__(self, model: Model[MonitorManifest], receiver: int = 0) -> None:
        self._network, self._lists = model.network("encoder"), model.manifest.decoder == "signals"
        self._quantizer = Quantizer(model.manifest.quantizer)
        self._receiver, self._tag = receiver, frame.model_tag(model.digest)
        self._warned = False
        self.watch = self.ignore = signals.NO_CHANNELS

    @classmethod
    def of(cls, site: Site, name: str) -> "Encoder":
        encoder, source = cls(site.open_model(), site.number(name)), open_source(site, name)
        if (site.band.watch or site.band.ignore) and not encoder._lists:
            raise SemsenseError(
                f"model '{site.model}' cannot watch or ignore channels; 'field' can"
            )
        encoder.watch, encoder.ignore = site.band.channels(source.sample_rate, source.center_hz)
        # Loading the kernels now keeps a live receiver's first reports from being late.
        encoder.reports(*rehearse(site.open_model().manifest.features))
        return encoder

    def latents(self, features: np.ndarray) -> np.ndarray:
        """[batch, latents], before the quantizer."""
        out = self._network(features=features)[0]
        return signals.choose(out, features, self.watch, self.ignore) if self._lists else out

    def reports(
        self, intervals: Sequence[int], features: np.ndarray, clipped: Collection[int] = ()
    ) -> list[bytes]:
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
        payloads = self._quantizer.fields.pack(self._quantizer.codes(self.latents(features)))
        head = frame.Kind.LATENTS, self._receiver, self._tag
        return [
            frame.encode(*head, interval, payload, interval in clipped) if ok else b""
            for interval, payload, ok in zip(intervals, payloads, usable.tolist(), strict=True)
        ]
