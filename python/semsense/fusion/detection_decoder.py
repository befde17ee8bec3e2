"""The decoder of `field`: from each receiver's detections to the emitters that they show."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from semsense import bands
from semsense.fusion import candidates
from semsense.fusion.found import FOUND, NOTHING, Closed, Found
from semsense.fusion.knowledge import Knowledge
from semsense.fusion.ledger import Ledger
from semsense.fusion.readings import TimeSplitter, read
from semsense.fusion.rules import overrule, vouch
from semsense.fusion.tuning import Tuning
from semsense.locating.likelihood import Readings
from semsense.models import Model, MonitorManifest
from semsense.values import Report, Span

DOUBTFUL = 0.08  # a less likely candidate is dropped, whatever the tracks say


class DetectionDecoder:
    """It remembers each receiver's signals and tuning error, so it takes intervals in order."""

    def __init__(self, model: Model[MonitorManifest], receivers: int) -> None:
        # Format 1's decoders took lists of eight signals, and the shipped one stands in for them.
        own = model if model.manifest.decoder == "detections" else Model("field", MonitorManifest)
        self._network, self._receivers = own.network("decoder"), receivers
        self._splitter = TimeSplitter()
        self._setting: tuple | None = None
        self.tuning = Tuning(Span(0, 1), np.full(receivers, np.nan))

    def decode(self, batch: Sequence[Closed], known: Knowledge) -> list[Found]:
        span, stated_hz = known.span, known.tuning_hz
        if self._setting != (span, stated_hz.tobytes()):
            self._setting, self.tuning = (span, stated_hz.tobytes()), Tuning(span, stated_hz.copy())
            self._ledgers = [Ledger(r) for r in range(self._receivers)]
            self._ignore = known.ignored_hz

        def exact(report: Report) -> Report:
            """A report gives its band only to a kHz."""
            own = report.span
            same = (
                abs(own.center_hz - span.center_hz) <= 500
                and abs(own.width_hz - span.width_hz) < 1e3
            )
            return replace(report, span=span) if same and own != span else report

        return [
            self._decode(
                interval,
                {r: exact(own) for r, own in reports.items() if isinstance(own, Report)},
                known.proven_hz,
            )
            if reports
            else NOTHING
            for interval, reports in batch
        ]

    def _decode(self, interval: int, reports: dict[int, Report], proven_hz: list[float]) -> Found:
        heard = candidates.hear(self._ledgers, interval, reports)
        crowded = tuple(
            r
            for r in sorted(reports)
            if reports[r].heard > np.isfinite(reports[r].detections["power_db"]).sum()
        )
        if not len(heard.signals):
            return NOTHING._replace(crowded=crowded)
        self.tuning.correct(heard.signals, heard.states["reports"])
        found = candidates.gather(heard)
        confidence = scipy.special.expit(self._network(views=found.views, wholes=found.wholes)[0])
        overrule(confidence, found, heard)
        table, common_hz = found.table, self.tuning.common_hz
        vouch(confidence, table, (freq_hz + common_hz for freq_hz in proven_hz))
        wanted = (confidence > DOUBTFUL) & ~bands.on_channels(
            table["freq_hz"] - common_hz, table["width_hz"], self._ignore
        )
        kept = np.flatnonzero(wanted)[np.argsort(table["freq_hz"][wanted])]
        rows = np.empty(len(kept), FOUND)
        rows["confidence"] = confidence[kept]
        for name in ("freq_hz", "width_hz", "on"):
            rows[name] = table[name][kept]
        members, readings = read(
            rows, kept, found.owners, heard.signals, heard.states, self.tuning.shifts_hz
        )
        rows, readings = self._splitter.split(rows, members, readings, heard.signals)
        return Found(rows, Readings(*readings), crowded=crowded, common_hz=common_hz)
