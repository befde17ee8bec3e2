"""What the fusion node keeps apart for each tuning. A site that does not sweep has one lane."""

import numpy as np

from semsense.fusion.cochannel import CoChannel
from semsense.fusion.detection_decoder import DetectionDecoder
from semsense.fusion.found import NOTHING, Closed, Found
from semsense.fusion.knowledge import Knowledge
from semsense.fusion.latent_decoder import LatentDecoder
from semsense.fusion.memory import Memory, TrackMemory
from semsense.fusion.steps import Aliases, Borders, OwnLines
from semsense.fusion.tracker import REMEMBERED, Tracker
from semsense.inputs import open_model
from semsense.locating.placer import Placer
from semsense.site import Site
from semsense.sweep import Step, Sweep
from semsense.values import Report


class Lane:
    """Its tracker counts time in visits, so that two in a row are as two intervals in a row."""

    def __init__(self, site: Site, visits_s: float, swept: bool) -> None:
        model, count = open_model(site), len(site.names)
        self.decoder = (DetectionDecoder if model.manifest.detects else LatentDecoder)(model, count)
        self.visits_s, self.tracker = visits_s, Tracker(count, visits_s, eager=swept)
        self.placer = Placer(2 * REMEMBERED, count)  # each row's emitter, and then each one's track
        self.cochannel = CoChannel(count)

    def memories(self, names: list[str], since_s: float) -> list[TrackMemory]:
        common_hz = self.decoder.tuning.common_hz if self.decoder.tuning else 0.0
        return self.tracker.memories(names, common_hz, round(since_s / self.visits_s))


class SweptLanes:
    """A lane for each step, made at its first visit. Tracks outlast a change of the sweep."""

    def __init__(self, site: Site, known: Knowledge) -> None:
        self._site, self._known, self._lines = site, known, OwnLines()
        self._sweep: Sweep | None = None
        self._lanes: dict[Step, Lane] = {}
        self.waiting: list[TrackMemory] = []  # for their lane
        self._decoders: dict[float, DetectionDecoder | LatentDecoder] = {}  # by centre

    def memories(self, since_s: float) -> list[TrackMemory]:
        """Visits are not evenly spaced, so it looks back a round more."""
        step_s = self._site.interval_s
        since_s -= len(self._sweep.round) * step_s if self._sweep else 0
        kept = [
            own for lane in self._lanes.values() for own in lane.memories(self._site.names, since_s)
        ]
        kept += [own for own in self.waiting if own.last_s >= since_s]
        return list({own.number: own for own in sorted(kept, key=lambda own: own.last_s)}.values())

    def decode(self, closed: Closed) -> tuple[Lane, int, Found]:
        """The interval's lane, its count of visits, and the emitters that are the step's own."""
        interval, reports = closed
        assert self._known.timeline
        if (sweep := self._known.timeline.sweep_at(interval)) != self._sweep:
            self.waiting, self._lanes = self.memories(0), {}
            self._sweep, self._borders, self._aliases = sweep, Borders(sweep), Aliases(sweep)
        step, visit = sweep.at(interval), sweep.visit(interval)
        lane, self._known.step_hz = self._lanes.get(step) or self._open(step, sweep), step.center_hz
        if not reports:
            return lane, visit, NOTHING
        sifted: dict = {
            r: self._lines.without(r, step, own)
            for r, own in reports.items()
            if isinstance(own, Report)
        }
        (found,) = lane.decoder.decode([(visit, sifted)], self._known)
        self._share_tuning(lane, step)
        return lane, visit, self._borders.own(step, interval, self._aliases.without(step, found))

    def _open(self, step: Step, sweep: Sweep) -> Lane:
        visits_s = self._site.interval_s * len(sweep.round) / sweep.round.count(step)
        lane = self._lanes[step] = Lane(self._site, visits_s, swept=True)
        lane.decoder = self._decoders.setdefault(step.center_hz, lane.decoder)
        near = [
            own
            for own in self.waiting
            if abs(own.head["freq_hz"] - step.own.center_hz)
            < step.own.width_hz / 2 + own.head["widest_hz"]
        ]
        lane.tracker.recall(Memory(near), self._site.names)
        return lane

    def _share_tuning(self, lane: Lane, step: Step) -> None:
        """An oscillator's error is the same share of every frequency, so one step's lesson serves all."""
        known, tuning = self._known, lane.decoder.tuning
        if tuning and known.center_hz and tuning.settled.sum() > 1:
            at_home_hz = (tuning.shifts_hz + tuning.common_hz) * known.center_hz / step.center_hz
            learned = {
                self._site.names[r]: float(at_home_hz[r]) for r in np.flatnonzero(tuning.settled)
            }
            known.recalled_tuning_hz = learned | known.recalled_tuning_hz
