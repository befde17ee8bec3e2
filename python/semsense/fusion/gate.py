"""Decides which frames the fusion node believes, and counts the rest."""

import logging
import math
from collections import Counter

from semsense.errors import SemsenseError
from semsense.receiver.sources import band_mismatch
from semsense.report import frame
from semsense.report.frame import BadFrame, Frame, Kind, Status
from semsense.site import Site

log = logging.getLogger(__name__)


class Gate:
    """A receiver with other settings than the site's stops a replay. Live, it is named and ignored."""

    def __init__(self, site: Site, digest: bytes, payload_bytes: int) -> None:
        self._site, self._names, self._live = site, site.names, site.live
        self._digest, self._tag, self._payload_bytes = (
            digest[:8],
            frame.model_tag(digest),
            payload_bytes,
        )
        self._refused: set[int] = set()
        # What the site file leaves out, the first receiver supplies.
        self.sample_rate, self.center_hz = site.band.sample_rate, site.band.center_hz
        self.dropped: Counter[str] = Counter()

    def admit(self, data: bytes) -> Frame:
        """Raises BadFrame."""
        report = frame.decode(data)
        if report.receiver >= len(self._names):
            raise BadFrame("unknown receiver")
        if report.kind == Kind.STATUS:
            self._check(report.receiver, Status.unpack(report.payload))
        if report.receiver in self._refused:
            raise BadFrame("mismatched settings")
        if report.model != self._tag:
            raise BadFrame("other model")
        if report.kind == Kind.LATENTS:
            if len(report.payload) != self._payload_bytes:
                raise BadFrame("wrong length")
            if not self.sample_rate:
                raise BadFrame("before any status")
        return report

    def count(self, reason: BadFrame) -> None:
        if not self.dropped[str(reason)]:
            log.warning("dropped a frame: %s (more like it are only counted)", reason)
        self.dropped[str(reason)] += 1

    def _check(self, receiver: int, status: Status) -> None:
        problem = self._problem(receiver, status)
        if not problem:
            self._refused.discard(receiver)
            self.sample_rate = self.sample_rate or status.sample_rate
            self.center_hz = status.center_hz if self.center_hz is None else self.center_hz
            return
        message = f"receiver '{status.name}' {problem}"
        if not self._live:
            raise SemsenseError(message)
        if receiver not in self._refused:
            log.warning("%s; its reports are dropped", message)
        self._refused.add(receiver)

    def _problem(self, receiver: int, status: Status) -> str | None:
        if status.name != self._names[receiver]:
            return f"stands where this site file has '{self._names[receiver]}'; use one file on all hosts"
        if status.model != self._digest:
            return f"runs another model ({status.model.hex()}) than " + (
                f"'{self._site.model}' ({self._digest.hex()})"
            )
        if not math.isclose(status.interval_s, self._site.interval_s):
            return f"has interval_s = {status.interval_s:g}, not {self._site.interval_s:g}"
        band = band_mismatch(status.sample_rate, status.center_hz, self.sample_rate, self.center_hz)
        return band and f"{band} of the site"
