"""From an interval's features to the payloads of its report, for a model of either family."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from semsense.models import Model, MonitorManifest
from semsense.receiver.detector import Detector, input_shapes
from semsense.receiver.features import Framing
from semsense.receiver.format1 import Format1Detector
from semsense.receiver.quantizer import Quantizer
from semsense.receiver.rota import Rota
from semsense.report.frame import Kind
from semsense.values import Records, Span


class Encoded(NamedTuple):
    """One interval."""

    payloads: list[bytes]
    detections: Records | None  # all that were found, whether or not they fit the report


class DetectionEncoder:
    """Lists the signals that it finds, as `field` does."""

    kind = Kind.DETECTIONS

    def __init__(
        self, model: Model[MonitorManifest], span: Span, framing: Framing, rota: Rota
    ) -> None:
        self._rota = rota
        self._detector = (
            Format1Detector(model.network("encoder"), span)
            if model.manifest.decoder == "signals"
            else Detector(model.network("encoder", **input_shapes(framing)), span, framing)
        )
        self.forget = self._detector.forget

    def encode(self, features: np.ndarray) -> Iterator[Encoded]:
        for report in self._detector.reports(features):
            yield Encoded(self._rota.payloads(report), report.detections)


class LatentEncoder:
    """Sends a fixed number of quantized latents, as `compact` and the paper's models do."""

    kind = Kind.LATENTS

    def __init__(self, model: Model[MonitorManifest]) -> None:
        assert model.manifest.quantizer
        self._network, self.quantizer = (
            model.network("encoder"),
            Quantizer(model.manifest.quantizer),
        )

    def forget(self) -> None:
        """It remembers nothing."""

    def latents(self, features: np.ndarray) -> np.ndarray:
        """[batch, latents], before the quantizer."""
        return self._network(features=features)[0]

    def encode(self, features: np.ndarray) -> Iterator[Encoded]:
        packed = self.quantizer.fields.pack(self.quantizer.codes(self.latents(features)))
        for payload in packed:
            yield Encoded([payload], None)
