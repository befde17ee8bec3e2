"""The fusion node's dealings in clips: it joins their frames, hands them on, and asks for more."""

import math
from collections import defaultdict

import numpy as np

from semsense.errors import SemsenseError
from semsense.fusion.dropped import Dropped
from semsense.fusion.evidence import Evidence, Kept
from semsense.fusion.knowledge import Knowledge
from semsense.fusion.timer import Timer
from semsense.fusion.tuning import Tuning
from semsense.report.clip import Assembler, Purpose
from semsense.report.frame import BadFrame, Frame
from semsense.report.wishes import CLIP, LOOK_S, Asked, wishes_of
from semsense.site import Site
from semsense.timing.sighting import MOST_RECEIVERS
from semsense.values import Result, seconds_of

_DELIVERY_S = 0.6  # a look that is asked for is over before the question arrives
_REMEMBERED_S = 2.0  # by receivers, with time to spare for the question to reach them


class Clips:
    def __init__(self, site: Site, known: Knowledge, dropped: Dropped) -> None:
        self._site, self._known, self._assembler = site, known, Assembler()
        self.timer, self.evidence = Timer(site, known), Evidence()
        self._frames: dict[int, list[Frame]] = defaultdict(list)
        self._shifts_hz, self._center_hz = np.zeros(len(site.names)), known.step_hz
        self._asked: dict[int, float] = {}  # tracks that wait for their look to be over, since when
        self._latest: Result | None = None
        self._dropped = dropped

    def hear(self, interval: int, frames: list[Frame]) -> None:
        """Frames that came with an interval which has not been followed yet."""
        self._frames[interval] += frames

    def _shift_hz(self, receiver: int, freq_hz: float) -> float:
        """How much too high it hears this frequency, which may be in another step of a sweep."""
        return self._shifts_hz[receiver] * (freq_hz / self._center_hz if self._center_hz else 1)

    def follow(self, result: Result, tuning: Tuning) -> list[Result]:
        now_s, self._latest = seconds_of(result.time), result
        self._shifts_hz = tuning.shifts_hz + tuning.common_hz
        self._center_hz = self._known.step_hz
        results = self.timer.follow(
            result, self._take(self._frames.pop(result.interval, []), now_s)
        )
        self.evidence.choose(now_s)
        for track, since_s in list(self._asked.items()):
            if abs(now_s - since_s) >= LOOK_S - _DELIVERY_S + self._site.interval_s:
                self._wish(track, self._asked.pop(track), result)
        return results

    def finish(self) -> list[Result]:
        now_s = seconds_of(self._latest.time) if self._latest else 0.0
        frames = [frame for _, own in sorted(self._frames.items()) for frame in own]
        self._frames.clear()
        results = self.timer.finish(self._take(frames, now_s))
        self.evidence.choose(math.inf)
        return results

    def ask(self, track: int, since_s: float | None = None) -> None:
        """For clips of a track that is on the air, by default from now. Any thread may call it."""
        latest = self._latest
        # A sweep may be at another step just now.
        on = latest and any(own.id == track and own.active is not False for own in latest.tracks)
        if not (self._site.live and latest and on):
            raise SemsenseError(f"track {track} is not on the air, so there is nothing to time")
        now_s = seconds_of(latest.time)
        since_s = now_s if since_s is None else max(since_s, now_s - _REMEMBERED_S + LOOK_S)
        self._asked.setdefault(track, since_s)

    def _wish(self, number: int, since_s: float, result: Result) -> None:
        track = next((own for own in result.tracks if own.id == number), None)
        emitter = next((own for own in result.emitters or () if own.track == number), None)
        levels = dict(zip(result.receivers, emitter.snr_db if emitter else (), strict=False))
        hearing = sorted(result.receivers, key=lambda name: -(levels.get(name) or -math.inf))
        for r in map(self._site.number, hearing[:MOST_RECEIVERS] if track else ()):
            assert track
            body = CLIP.pack(
                track.freq_hz + self._shift_hz(r, track.freq_hz),
                round(since_s / self._site.interval_s),
            )
            wishes_of(self._site).waiting.append((r, Asked.CLIP, body))

    def _take(self, frames: list[Frame], now_s: float) -> list[Kept]:
        """Those to be timed. The order in which receivers' frames came makes no difference."""
        timed = []
        for frame in sorted(frames, key=lambda frame: frame.receiver):
            try:
                clip = self._assembler.take(frame)
            except BadFrame as error:
                self._dropped.add(str(error))
                continue
            if clip:
                own = Kept(
                    frame.receiver,
                    clip.center_hz - self._shift_hz(frame.receiver, clip.center_hz),
                    clip,
                )
                if clip.purpose != Purpose.EVIDENCE:
                    timed.append(own)
                elif self._site.clips.evidence:
                    self.evidence.add(own, now_s)
        return timed
