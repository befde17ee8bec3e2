"""From the reports of closed intervals to output lines."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from fractions import Fraction

import numpy as np

from semsense.fusion.decoder import Decoder, Line, Separated, emitters_of, place
from semsense.fusion.knowledge import Knowledge
from semsense.fusion.locator import LIMITED_DB, Readings
from semsense.fusion.tracker import Tracker
from semsense.receiver import signals
from semsense.receiver.quantizer import Quantizer
from semsense.recordings.recording import EPOCH
from semsense.report.frame import Frame
from semsense.site import Site

FORMAT = 1
Closed = tuple[int, dict[int, Frame]]  # an interval, and its reports by receiver


def seconds_of(moment: str) -> float:
    """A time in an output line, as seconds since 1970."""
    return datetime.fromisoformat(moment[:-1] + "+00:00").timestamp()


class Interpreter:
    def __init__(self, site: Site) -> None:
        model, self._site = site.open_model(), site
        self.known = Knowledge(site)
        self.quantizer = Quantizer(model.manifest.quantizer)
        self._decoder = Decoder(model, len(site.names))
        self._tracker = Tracker(len(site.names), site.interval_s)
        self._step_us = Fraction(str(site.interval_s)) * 10**6
        self._band: tuple | None = None

    def separate(self, batch: Sequence[Closed]) -> tuple[Separated, np.ndarray]:
        """The batch's emitters, and [batch, receivers] of which reports were crowded."""
        known, prior = self.known, self.known.prior
        if known.sample_rate and self._band != (known.sample_rate, known.center_hz):
            self._band = known.sample_rate, known.center_hz
            self._decoder.watch, self._decoder.ignore = self._site.band.channels(*self._band)
        at = (
            [row for row, (_, reports) in enumerate(batch) for _ in reports],
            [r for _, reports in batch for r in reports],
        )
        frames = [report for _, reports in batch for report in reports.values()]
        alive, clipped, crowded = np.zeros((3, len(batch), len(self._site.names)), bool)
        latents = np.zeros((*alive.shape, self.quantizer.size), np.float32)
        alive[at], clipped[at] = True, [report.clipped for report in frames]
        latents[at] = self.quantizer.latents(
            self.quantizer.fields.unpack([f.payload for f in frames])
        )
        if self._decoder.kind == "signals":
            latents[..., signals.CENTER : signals.SURE : signals.COLUMNS] -= known.tuning[:, None]
            crowded = latents[..., signals.CROWDED] > 0.5
        found = self._decoder.separate(
            latents, alive, known.layout.positions_m, prior, clipped if clipped.any() else None
        )
        return found, crowded

    def lines(self, batch: Sequence[Closed]) -> list[Line]:
        names, known = self._site.names, self.known
        lines = [self._line(*closed) for closed in batch]
        if any(reports for _, reports in batch):
            found, crowded = self.separate(batch)
            band = known.sample_rate or 0, known.center_hz or 0
            emitters = self._mapped(
                emitters_of(found, known.prior, known.layout.positions_m, *band)
            )
            for row, emitter in zip(found.rows.tolist(), emitters, strict=True):
                lines[row]["emitters"].append(emitter)
            for row, r in zip(*np.nonzero(crowded), strict=True):
                lines[row].setdefault("crowded", []).append(names[r])
            if found.readings and found.bands is not None:
                self._follow(batch, lines, found)
                return lines
        for line in lines:
            line["tracks"] = self._tracker.listed(line["interval"], line["emitters"] is not None)
        return lines

    def warm_up(self) -> None:
        """Loads every kernel now, since a live node that stalls later would miss deadlines."""
        prior, count = self.known.prior, len(self._site.names)
        latents = self.quantizer.latents(np.zeros((1, count, self.quantizer.size)))
        self._decoder.separate(latents, np.ones((1, count), bool), np.zeros((count, 2)), prior)
        place(prior, np.zeros((count, 2)), Readings(*np.ones((3, 1, count))))
        Tracker(1, 1.0).follow(0, "", np.ones((1, 2)), np.ones((1, 3, 1)), self._describe)

    def _line(self, interval: int, reports: dict[int, Frame]) -> Line:
        step, names, known = self._step_us, self._site.names, self.known
        start = EPOCH + timedelta(microseconds=interval * step.numerator // step.denominator)
        line = {
            "format": FORMAT,
            "interval": interval,
            "time": start.isoformat(timespec="microseconds")[:-6] + "Z",
            "receivers": [names[r] for r in sorted(reports)],
            "calibrated": known.prior.in_band,
            "emitters": [] if reports else None,
            "tracks": [],
        }
        if clipped := [names[r] for r in sorted(reports) if reports[r].clipped]:
            line["clipped"] = clipped
        if known.uncalibrated:
            line["uncalibrated"] = list(known.uncalibrated)
        return line

    def _follow(self, batch: Sequence[Closed], lines: list[Line], found: Separated) -> None:
        assert found.readings and found.bands is not None
        in_band = found.in_band()
        readings = np.stack(in_band if self.known.prior.in_band else found.readings, 1)
        limited = in_band.below_db > in_band.above_db + LIMITED_DB
        snr_db = np.ma.masked_array(in_band.snr_db.round(1), limited).tolist()
        first = 0
        for (interval, reports), line in zip(batch, lines, strict=True):
            if emitters := line["emitters"]:
                own, heard = slice(first, first + len(emitters)), sorted(reports)
                tracks = self._tracker.follow(
                    interval, line["time"], found.bands[own], readings[own], self._describe
                )
                for emitter, track, levels in zip(emitters, tracks, snr_db[own], strict=True):
                    emitter["track"], emitter["snr_db"] = track, [levels[r] for r in heard]
                first = own.stop
            line["tracks"] = self._tracker.listed(interval, emitters is not None)

    def _describe(self, bands: np.ndarray, pooled: Readings) -> list[Line]:
        known = self.known
        tracks = place(known.prior, known.layout.positions_m, pooled)
        for track, band in zip(
            tracks,
            (bands * known.sample_rate + (known.center_hz or 0, 0)).round().tolist(),
            strict=True,
        ):
            track["freq_hz"], track["bandwidth_hz"] = band
        return self._mapped(tracks)

    def _mapped(self, places: list[Line]) -> list[Line]:
        if origin := self.known.layout.origin or (
            self.known.calibration and self.known.calibration.origin
        ):
            for where in places:
                where |= origin.degrees(where["x_m"], where["y_m"])
        return places
