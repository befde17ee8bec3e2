"""From frames to reports: a report of detections may come in several."""

from typing import NamedTuple

from semsense.models import MonitorManifest
from semsense.receiver.quantizer import Quantizer
from semsense.report import detections as payload
from semsense.report.frame import BadFrame, Frame, Kind
from semsense.values import Report


class Arrived(NamedTuple):
    frames: list[Frame]
    report: Report | Frame  # latents stay packed, and are unpacked a batch at a time


class Unpacker:
    """A report whose last frame is lost is given out when its receiver's next one begins."""

    def __init__(self, manifest: MonitorManifest) -> None:
        ranges = None if manifest.detects else manifest.quantizer
        self._latent_bytes = ranges and Quantizer(ranges).fields.bytes
        self._open: dict[int, list[tuple[Frame, payload.Part]]] = {}  # by receiver

    def take(self, frame: Frame) -> list[Arrived]:
        """The reports that this frame completes. Raises BadFrame."""
        if frame.kind != (Kind.LATENTS if self._latent_bytes else Kind.DETECTIONS):
            raise BadFrame("other model")
        if self._latent_bytes:
            if len(frame.payload) != self._latent_bytes:
                raise BadFrame("wrong length")
            return [Arrived([frame], frame)]
        part, done = payload.unpack(frame.payload, frame.clipped), []
        begun = self._open.get(frame.receiver)
        if begun and frame.interval != begun[0][0].interval:
            done.append(self._join(frame.receiver))
        elif begun and part.number <= begun[-1][1].number:
            raise BadFrame("duplicate")
        self._open.setdefault(frame.receiver, []).append((frame, part))
        return [*done, self._join(frame.receiver)] if part.last else done

    def rest(self) -> list[Arrived]:
        """The reports that still lack their last frame."""
        return [self._join(receiver) for receiver in list(self._open)]

    def _join(self, receiver: int) -> Arrived:
        own = self._open.pop(receiver)
        return Arrived([frame for frame, _ in own], payload.join([part.report for _, part in own]))
