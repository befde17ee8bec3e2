"""Migrates a model folder of format 1's `field` kind: its encoder's proposals become detections."""

from collections.abc import Iterator

import numpy as np

from semsense.models import Network
from semsense.receiver import proposals
from semsense.report.format1 import from_shares
from semsense.values import Report, Span

_CENTER, _LOG_WIDTH, _SNR_DB, _LOGIT = 0, 1, 2, 5  # of its proposals
_STRETCH_BINS, _FLOOR_RANK = 16, 2


class Format1Detector:
    def __init__(self, network: Network, span: Span) -> None:
        self._network, self._span = network, span

    def forget(self) -> None:
        """It remembers nothing."""

    def reports(self, features: np.ndarray) -> Iterator[Report]:
        for slices in features:
            rows, size = np.concatenate([slices.mean(0, keepdims=True), slices]), slices.shape[1]
            stretches = np.sort(rows[0].reshape(-1, _STRETCH_BINS).mean(1))
            floor = max(stretches[_FLOOR_RANK], stretches[-1] * 1e-10)
            levels_db = 10 * np.log10(np.maximum(rows / floor, 1e-5), dtype=np.float32)
            own = self._network(features=levels_db[None])[0][0][
                :, [_LOGIT, _CENTER, _LOG_WIDTH, _SNR_DB]
            ]
            own[:, proposals.CENTER] *= size
            own[:, proposals.LOG_WIDTH] += np.log(size)
            confidence, center, log_width, snr_db = proposals.distinct(own, size).T
            signals = np.array([center / size, np.exp(log_width) / size, snr_db, confidence])
            detections = from_shares(signals, self._span)
            yield Report(self._span, detections, len(detections))
