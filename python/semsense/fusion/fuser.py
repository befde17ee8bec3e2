"""Results as users get them, whether the reports come from receivers or from a log."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from semsense.fusion.clips import Clips
from semsense.fusion.dropped import Dropped
from semsense.fusion.found import Closed
from semsense.fusion.interpreter import Interpreter
from semsense.fusion.naming import Namer
from semsense.fusion.report_log import read_log
from semsense.inputs import open_model
from semsense.inputs.clocks import may_clip
from semsense.report.frame import Frame
from semsense.site import Site
from semsense.sweep import Sweep
from semsense.values import Line, Report, Result

DESCRIBED_EVERY = 600  # intervals; a file that was rotated then has the site too
_BATCH_REPORTS = 256
_RISEN_DB = 3.0  # the least that a result mentions


class Fuser(Interpreter):
    """An interpreter that names known stations, times clips, and says whose noise has risen."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.namer = Namer(site, self.known)
        self._described: tuple[object, object] = None, None
        self._detects = open_model(site).manifest.detects
        self.batch_size = max(1, _BATCH_REPORTS // len(site.names))  # intervals
        self.dropped = Dropped()
        self.clips = (
            Clips(site, self.known, self.dropped) if self._detects and may_clip(site) else None
        )

    def count_from(self, number: int) -> None:
        """New tracks get higher numbers than this one."""
        self.last_number = max(self.last_number, number)

    def hear(self, interval: int, frames: list[Frame]) -> None:
        """The frames of clips that came with an interval, before `results` is given that interval."""
        if frames and self._detects:
            self.clips = self.clips or Clips(self._site, self.known, self.dropped)
            self.clips.hear(interval, frames)

    def results(self, batch: Sequence[Closed]) -> list[Result]:
        """A replay with clips holds its last results back, until later ones or `finish`."""
        if not self.clips:
            parts = [[closed] for closed in batch] if self.known.timeline else [batch]
            return [result for part in parts for result in self._named(part)]
        # One at a time, since what clips prove goes into the next interval's decoding.
        return [
            result
            for closed in batch
            for named in self._named([closed])
            if self.decoder.tuning
            for result in self.clips.follow(named, self.decoder.tuning)
        ]

    def finish(self) -> list[Result]:
        return self.clips.finish() if self.clips else []

    def from_log(self, path: Path) -> Iterator[list[Result]]:
        for batch in read_log(path, self._site, self.known, self.batch_size, self.hear):
            yield self.results(batch)
        yield self.finish()

    def _description(self, sweep: Sweep | None) -> Line:
        """What a saved output needs, to be shown as it was when the site file has changed."""
        known, prior = self.known, self.known.prior_at(self.known.center_hz)
        return {
            "receivers_m": {
                n: known.receivers_m.get(n) and list(known.receivers_m[n]) for n in self._site.names
            },
            "origin": known.origin and known.origin.model_dump(),
            "area": {"x_m": list(map(float, prior.x_m)), "y_m": list(map(float, prior.y_m))},
            "band": {"center_hz": known.center_hz, "sample_rate": known.sample_rate},
            "sweep": sweep and sweep.to_dict(),
        }

    def _named(self, batch: Sequence[Closed]) -> list[Result]:
        results = []
        self.survey.stations_m = self.namer.references()
        for (_, reports), result in zip(batch, super().results(batch), strict=True):
            risen = {
                self._site.names[r]: report.rise_db
                for r, report in sorted(reports.items())
                if isinstance(report, Report) and report.rise_db >= _RISEN_DB
            }
            if risen:
                result = replace(result, notes=result.notes | {"noise_rise_db": risen})
            sweep = (
                timeline.sweep_at(result.interval) if (timeline := self.known.timeline) else None
            )
            news = result.receivers_m is not self._described[0] or sweep is not self._described[1]
            if news or not result.interval % DESCRIBED_EVERY:
                self._described = result.receivers_m, sweep
                result = replace(result, notes=result.notes | {"site": self._description(sweep)})
            results.append(self.namer.name(result))
        return results
