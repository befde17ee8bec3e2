"""The fusion node: frames in, a result for each interval out."""

import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Protocol

from semsense.errors import SemsenseError
from semsense.fusion.collector import Collector, LiveCollector, ReplayCollector
from semsense.fusion.fuser import Fuser
from semsense.fusion.gate import Gate
from semsense.fusion.parts import Arrived, Unpacker
from semsense.fusion.rehearsal import rehearse
from semsense.fusion.report_log import LogWriter
from semsense.inputs import open_model, require_positions
from semsense.report.control import End
from semsense.report.frame import BadFrame, Frame, Kind
from semsense.report.wishes import wishes_of
from semsense.site import Site
from semsense.sweep import MOST_TOLD_CHANNELS, Edges
from semsense.values import Line, Report, Result

log = logging.getLogger(__name__)
_NAME_STRAGGLERS_AFTER_S = 10.0
_HEALTH_EVERY_S = 1.0
_NOTICE_S = 1.0  # before a change of the sweep, in which it is told four times


class Granting(Protocol):
    """Spectrum access, which takes the same frames and adds keys to each interval's line."""

    def take(self, report: Frame, now_s: float) -> None: ...
    def end(self, receiver: int, slot: int) -> None: ...
    def close(self, now_s: float) -> Iterator[tuple[int, Line]]: ...


class FusionNode:
    def __init__(
        self, site: Site, reports: LogWriter | None = None, access: Granting | None = None
    ) -> None:
        self._site, self._names, self._log = site, site.names, reports
        self.interpreter = Fuser(site)
        self.known, self.dropped = self.interpreter.known, self.interpreter.dropped
        self.gate = Gate(site, self.known)
        self._unpacker = Unpacker(open_model(site).manifest)
        count = len(self._names)
        self._replay = None if site.live else ReplayCollector[Arrived](count)
        self._collector: Collector[Arrived] = self._replay or LiveCollector(
            count, site.interval_s, site.link.deadline_s
        )
        self._batch: list[tuple[int, dict[int, Arrived]]] = []
        self._arrived = [0] * count
        self._moved_s = self._health_s = 0.0
        self.access, self.spectra = access, wishes_of(site).spectra
        self._decided: dict[int, Line] = {}
        self._clips: list[Frame] = []  # until the interval that they name, or a later one, is fused
        self._logged: object = self.known.timeline and self.known.timeline.latest
        if site.live:
            rehearse(site)
            if site.sweep and len(site.sweep.watch) <= MOST_TOLD_CHANNELS:
                wishes_of(site).sweep = site.sweep.pack(0)
        else:
            require_positions(site, site.names)

    @property
    def finished(self) -> bool:
        return self._replay is not None and self._replay.finished

    def push(
        self, frames: Iterable[bytes], now_s: float, behind_s: float = 0
    ) -> Iterator[list[Result]]:
        """Batches of results, in order. Call it with no frames too, so that deadlines pass.

        Frames that arrived in the last `behind_s` may not have been pushed yet.
        """
        self._moved_s = self._moved_s or now_s
        clocks, failure = self.gate.clocks, None
        self._collector.start(now_s + clocks.shift_s)
        for data in frames:
            try:
                self._take(self.gate.admit(data, now_s, behind_s), now_s + clocks.shift_s)
            except BadFrame as reason:
                self.dropped.add(str(reason))
            except SemsenseError as error:
                failure = error  # raised once the intervals before it are out
                break
        self._decided.update(self.access.close(now_s + clocks.shift_s) if self.access else ())
        for closed in self._collector.close(now_s + clocks.shift_s - behind_s):
            self._moved_s = now_s
            self._batch.append(closed)
            if len(self._batch) == self.interpreter.batch_size:
                yield self.flush(now_s)
        # A network's last bits can depend on the batch, so a replay's batches ignore timing.
        if self._batch and (self._replay is None or self.finished or failure):
            yield self.flush(now_s)
        if (self.finished or failure) and (held := self.finish()):
            yield held
        if failure:
            raise failure
        if self._replay and now_s - self._moved_s > _NAME_STRAGGLERS_AFTER_S:
            log.warning(
                "waiting for %s", ", ".join(self._names[r] for r in self._replay.awaited()[:10])
            )
            self._moved_s = now_s + 60

    def retune(self, ranges: Edges | None, watch: Edges | None, hold_hz: float | None) -> None:
        """Changes what every receiver listens to, in a moment. Any thread may call it."""
        if not (self._site.live and (timeline := self.known.timeline)):
            raise SemsenseError("only a live site with sweep_hz can be retuned")
        now = timeline.latest[1]
        try:
            sweep = now.changed(
                ranges or now.ranges, now.watch if watch is None else watch, hold_hz
            )
            sweep = timeline.stated.unpack(sweep.pack(0))[1]  # as receivers will have it
            self._site.band.check_allowed(sweep.ranges)
        except ValueError as error:
            raise SemsenseError(str(error)) from None
        first = math.ceil(
            (self._site.pace.now_s() + self.gate.clocks.shift_s + _NOTICE_S) / self._site.interval_s
        )
        timeline.change(first, sweep)
        wishes_of(self._site).sweep = sweep.pack(first)

    def stop_waiting(self) -> None:
        """In a replay, takes every receiver to have ended."""
        assert self._replay
        for arrived in self._unpacker.rest():
            self._collect(arrived, 0.0)
        for receiver in range(len(self._names)):
            self._replay.end(receiver, 0)
            if self.access:
                self.access.end(receiver, 0)

    def flush(self, now_s: float) -> list[Result]:
        """The results of the intervals that are closed and not yet given out."""
        batch, self._batch = self._batch, []
        if not batch:
            return []
        clips = {interval: self._clips_until(interval) for interval, _ in batch}
        if self._log:
            if (timeline := self.known.timeline) and (
                latest := timeline.latest
            ) is not self._logged:
                self._logged = latest
                self._log.note_sweep(latest[1].pack(latest[0]))
            self._log.write(batch, clips)
        for interval, frames in clips.items():
            self.interpreter.hear(interval, frames)
        results = self.interpreter.results(
            [
                (interval, {r: own.report for r, own in arrived.items()})
                for interval, arrived in batch
            ]
        )
        if self._replay is None and abs(now_s - self._health_s) >= _HEALTH_EVERY_S:
            self._health_s = now_s
            self._decided.setdefault(batch[-1][0], {})["health"] = self.health(now_s)
        return self._noted(results)

    def finish(self) -> list[Result]:
        """After the last `flush`: the results that waited for clips."""
        if frames := self._clips_until(math.inf):
            self.interpreter.hear(frames[-1].interval, frames)
            if self._log:
                self._log.write_rest(frames)
        return self._noted(self.interpreter.finish())

    def _clips_until(self, interval: float) -> list[Frame]:
        due = [frame for frame in self._clips if frame.interval <= interval]
        if due:
            self._clips = [frame for frame in self._clips if frame.interval > interval]
        return sorted(due, key=lambda frame: frame.receiver)

    def _noted(self, results: list[Result]) -> list[Result]:
        notes = [self._decided.pop(result.interval, {}) for result in results]
        for result in results[-1:]:
            self._decided = {at: keys for at, keys in self._decided.items() if at > result.interval}
        return [
            replace(result, notes=result.notes | more) if more else result
            for result, more in zip(results, notes, strict=True)
        ]

    def health(self, now_s: float) -> dict[str, Line]:
        """By name, for each receiver that has said how it is or has been refused."""
        found: dict[str, Line] = {}
        for r, (health, heard_s) in list(self.gate.healths.items()):
            values = {
                key: value
                for key, value in vars(health).items()
                if not key.startswith(("sent", "beacon"))
            }
            values |= {"age_s": now_s - heard_s, "clock_offset_s": self.gate.clocks.offset_s(r)}
            if now_s - heard_s > self.gate.clocks.recent_s:
                values |= dict.fromkeys(("noise_db", "clipping", "clock_offset_s"))
            found[self._names[r]] = {
                key: None if value is None or math.isnan(value) else round(value, 4)
                for key, value in values.items()
            } | {"clock_off": self.gate.clocks.is_off(r)}
        astray = dict.fromkeys(self.gate.astray, "does not follow the sweep")
        for r, problem in (astray | self.gate.refused).items():
            found.setdefault(self._names[r], {})["refused"] = problem
        return found

    def _take(self, report: Frame, now_s: float) -> None:
        self._arrived[report.receiver] += report.kind.is_report or report.kind == Kind.CLIP
        if self.access:
            self.access.take(report, now_s)
        if report.kind in (Kind.LATENTS, Kind.DETECTIONS):
            for arrived in self._unpacker.take(report):
                self._collect(arrived, now_s)
        elif report.kind == Kind.END:
            self._end(report.receiver, report.interval, End.unpack(report.payload))
        elif report.kind == Kind.CLIP:
            self._clips.append(report)
        elif report.kind == Kind.SPECTRUM:
            self.spectra.take(report.receiver, report.payload)
        elif report.kind != Kind.CHANNELS:
            self.known.hear(report)
            if self._log:
                self._log.note(report)
            if self._replay and report.kind == Kind.STATUS:
                self._replay.reach(report.receiver, report.interval)

    def _collect(self, arrived: Arrived, now_s: float) -> None:
        first = arrived.frames[0]
        try:
            if self.known.timeline and isinstance(arrived.report, Report):
                self.gate.check_step(first.receiver, first.interval, arrived.report.span)
            self._collector.add(first.receiver, first.interval, arrived, now_s)
        except BadFrame as reason:
            self.dropped.add(str(reason), len(arrived.frames))

    def _end(self, receiver: int, interval: int, end: End) -> None:
        name = self._names[receiver]
        if self._replay is None:
            log.info("receiver '%s' left%s", name, f": {end.failure}" if end.failure else "")
            return
        if end.failure:
            raise SemsenseError(f"receiver '{name}' stopped early: {end.failure}")
        if (missing := end.sent - self._arrived[receiver]) > 0:
            log.warning(
                "%d of the %d reports of receiver '%s' did not arrive", missing, end.sent, name
            )
        self._replay.end(receiver, interval)
