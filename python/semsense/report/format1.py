"""Migrates the reports of format 1's `field`, eight signals in 29 bytes, to detections."""

import numpy as np

from semsense.report.bits import BitFields
from semsense.report.frame import HEADER_BYTES, BadFrame
from semsense.values import ALWAYS, DETECTION, Report, Span

# The SHA-256 of the manifest that was shipped with it.
FIELD_DIGEST = "6cad3dc1e9c4613aed409ef359d02c2061b2826b6fc6902a8c85f8e90f96ea91"
SIGNALS = 8
_FIELDS = BitFields([10, 5, 7, 3, 3] * SIGNALS + [4, 1, 3])


def migrate(payload: bytes, span: Span, clipped: bool) -> Report:
    if len(payload) != _FIELDS.bytes:
        raise BadFrame("wrong length")
    codes = _FIELDS.unpack([payload])[0].astype(float)
    center, width, power, _, _ = codes[:-3].reshape(SIGNALS, 5).T
    expected, crowded = codes[-3] * SIGNALS / 15, int(codes[-2])
    confidence = np.clip(expected + 0.4 - np.arange(SIGNALS), 0.3, 0.97)
    rows = center / 1024 - 0.5, 512 ** (width / 31 - 1), power * 108 / 127 - 36, confidence
    detections = from_shares(np.array(rows)[:, power > 0], span)
    return Report(
        span, detections, len(detections) + crowded, 0.0, clipped, HEADER_BYTES + len(payload)
    )


def from_shares(signals: np.ndarray, span: Span) -> np.ndarray:
    """From bands in shares of the sample rate, powers over the whole band's noise, and confidences."""
    center, width, snr_db, confidence = signals
    detections = np.empty(len(center), DETECTION)
    detections["freq_hz"] = span.center_hz + center * span.width_hz
    detections["width_hz"], detections["confidence"] = width * span.width_hz, confidence
    detections["power_db"] = snr_db + 10 * np.log10(span.width_hz)
    detections["on"], detections["rest_db"] = ALWAYS, -np.inf
    return detections
