"""From an interval's features to the payloads of its report, for a model of either family."""

from collections.abc import Iterator

import numpy as np

from semsense.models import Model, MonitorManifest
from semsense.receiver.detector import Detector
from semsense.receiver.features import Framing
from semsense.receiver.format1 import Format1Detector
from semsense.receiver.quantizer import Quantizer
from semsense.receiver.rota import Rota
from semsense.report.frame import Kind
from semsense.values import Span


class DetectionEncoder:
    """Lists the signals that it finds, as `field` does."""

    kind = Kind.DETECTIONS

    def __init__(
        self, model: Model[MonitorManifest], span: Span, framing: Framing, rota: Rota
    ) -> None:
        network, self._rota = model.network("encoder"), rota
        migrated = model.manifest.decoder == "signals"
        self._detector = (
            Format1Detector(network, span) if migrated else Detector(network, span, framing)
        )
        self.forget = self._detector.forget

    def payloads(self, features: np.ndarray) -> Iterator[list[bytes]]:
        return map(self._rota.payloads, self._detector.reports(features))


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

    def payloads(self, features: np.ndarray) -> Iterator[list[bytes]]:
        packed = self.quantizer.fields.pack(self.quantizer.codes(self.latents(features)))
        return ([payload] for payload in packed)
