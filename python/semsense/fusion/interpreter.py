"""From the reports of closed intervals to results: decoded, tracked and located."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from semsense.fusion.association import HOPPER, NO_ROW
from semsense.fusion.detection_decoder import DetectionDecoder
from semsense.fusion.found import NOTHING, Closed, Found
from semsense.fusion.knowledge import Knowledge
from semsense.fusion.lanes import Lane, SweptLanes
from semsense.fusion.latent_decoder import LatentDecoder
from semsense.fusion.memory import Memory
from semsense.fusion.self_survey import SelfSurvey
from semsense.fusion.tracker import REMEMBERED
from semsense.locating.likelihood import Readings
from semsense.locating.placer import mapped
from semsense.site import Site
from semsense.values import ALWAYS, Emitter, Line, Place, Records, Result, Track, moment_of

LISTED = 300  # intervals for which a silent track stays in the output
# An SNR counts the noise in at least this, so that a pause in speech does not move it.
NARROWEST_HZ = 8e3
_TEACHES_AT, _TEACHES_EVERY = (
    6,
    20,
)  # of a track's intervals, those in which the site learns from it
_VOUCHED_ODDS = 12.0  # by which a track multiplies those of a doubtful emitter


class _Listed(NamedTuple):
    interval: int  # in which it was last heard
    step_hz: float | None  # the tuning then, if the site sweeps
    track: Track


def in_band(readings: Readings, width_hz: np.ndarray, sample_rate: float) -> Readings:
    """From powers over the noise in 1 Hz."""
    band_hz = np.maximum(width_hz, min(NARROWEST_HZ, sample_rate / 8))
    return readings._replace(snr_db=readings.snr_db - 10 * np.log10(band_hz)[:, None])


class Interpreter:
    def __init__(self, site: Site) -> None:
        self._site, self.known = site, Knowledge(site)
        self._lane = Lane(site, site.interval_s, swept=False)  # of the interval at hand
        self._swept, self.survey = SweptLanes(site, self.known), SelfSurvey(site, self.known)
        self.last_number = 0  # the highest that a track has had
        self._listed: dict[int, _Listed] = {}  # by number
        self._step_us = Fraction(str(site.interval_s)) * 10**6

    @property
    def decoder(self) -> DetectionDecoder | LatentDecoder:
        return self._lane.decoder

    def results(self, batch: Sequence[Closed]) -> list[Result]:
        if self.known.timeline:
            return [self._visit(closed) for closed in batch]
        heard = any(reports for _, reports in batch)
        decoded = self.decoder.decode(batch, self.known) if heard else [NOTHING] * len(batch)
        return [
            self._result(*closed, closed[0], found)
            for closed, found in zip(batch, decoded, strict=True)
        ]

    def memory(self, since: int = 0) -> Memory:
        """What it has learned, with only the tracks that were heard in interval `since` or later."""
        names, tuning, known = self._site.names, self.decoder.tuning, self.known
        since_s, shifts_hz = since * self._site.interval_s, {}
        if known.timeline:
            tracks, shifts_hz = self._swept.memories(since_s), known.recalled_tuning_hz
        else:
            tracks = self._lane.memories(names, since_s)
            for r in np.flatnonzero(tuning.settled) if tuning else ():
                assert tuning
                shifts_hz[names[r]] = float(tuning.shifts_hz[r] + tuning.common_hz)
        shadowing_db = float(np.median(known.prior_at(known.center_hz).shadowing_db))
        return Memory(tracks, self.last_number, shifts_hz, shadowing_db, self.survey.memory())

    def recall(self, memory: Memory) -> None:
        """Goes on from an earlier run. Call it before the first interval."""
        self._lane.tracker.recall(memory, self._site.names)
        self._swept.waiting, self.last_number = memory.tracks, self._lane.tracker.last_number
        self.known.recalled_tuning_hz = memory.tuning_hz
        self.survey.recall(memory)

    def _visit(self, closed: Closed) -> Result:
        assert self.known.timeline
        self._lane, visit, found = self._swept.decode(closed)
        result, sweep = self._result(*closed, visit, found), self.known.timeline.sweep_at(closed[0])
        note = {
            "heard_hz": list(sweep.at(result.interval).own),
            "revisit_s": round(sweep.longest_revisit * self._site.interval_s, 6),
        }
        return replace(result, notes=result.notes | {"sweep": note})

    def _result(self, interval: int, reports: dict, visit: int, found: Found) -> Result:
        step, names, known, heard = self._step_us, self._site.names, self.known, sorted(reports)
        time = moment_of(interval * step.numerator // step.denominator / 1e6)
        if found.places_m is not None:
            sure = found.table["confidence"].round(3).tolist()
            emitters = [
                Emitter(**vars(mapped(Place(x_m, y_m), known.origin)), confidence=confidence)
                for (x_m, y_m), confidence in zip(
                    found.places_m.round(1).tolist(), sure, strict=True
                )
            ]
        else:
            emitters = self._follow(interval, visit, time, heard, found) if len(found.table) else []
        self.survey.work(interval * self._site.interval_s)
        notes: Line = {
            "clipped": [names[r] for r in heard if reports[r].clipped],
            "crowded": [names[r] for r in found.crowded],
            "uncalibrated": list(known.uncalibrated),
            **self.survey.notes(),
        }
        return Result(
            interval,
            time,
            tuple(names[r] for r in heard),
            tuple(reports[r].size for r in heard),
            known.prior.in_band,
            tuple(emitters) if reports else None,
            self._list(interval, bool(reports)),
            {key: value for key, value in notes.items() if value},
            known.receivers_m,
        )

    def _follow(
        self, interval: int, visit: int, time: str, heard: list[int], found: Found
    ) -> list[Emitter]:
        assert found.readings
        known, width_hz, tracker = self.known, found.table["width_hz"], self._lane.tracker
        found = self._lane.cochannel.split(
            found, self._for_prior(found.readings, width_hz), known.prior, known.layout.positions_m
        )
        assert found.readings
        tracker.last_number = self.last_number
        tracker.anchor(self.survey.stations_m)
        rows, table = tracker.follow(visit, time, found.table, found.readings), found.table
        self.last_number = tracker.last_number
        # A hopper may have been on several frequencies. It is listed once, on the one that it had longest.
        own: dict[int, list[int]] = defaultdict(list)
        for e, row in enumerate(rows.tolist()):
            if row != NO_ROW:
                own[row].append(e)
        if not own:
            return []
        ons = table["on"].tolist()
        kept = sorted(max(es, key=lambda e: ons[e].bit_count()) for es in own.values())
        freqs_hz = (table["freq_hz"] - found.common_hz).round().tolist()
        table, rows, readings = table[kept], rows[kept], found.readings.rows(kept)
        heads = tracker.heads[rows]
        tracked = heads["number"] > 0
        pooled = self._for_prior(tracker.pooled(rows), heads["widest_hz"])
        both = np.hstack([self._for_prior(readings, table["width_hz"]), pooled.rows(tracked)])
        places = self._lane.placer.place(
            known.prior,
            known.layout.positions_m,
            known.origin,
            np.concatenate([rows, REMEMBERED + rows[tracked]]),
            Readings(*both),
        )
        self._track(interval, time, rows[tracked], places[len(rows) :], found.common_hz)
        for k in np.flatnonzero(tracked & (heads["hits"] % _TEACHES_EVERY == _TEACHES_AT)).tolist():
            if kept[k] not in found.doubts and known.is_home(known.step_hz):
                whole = readings.rows(k) if ons[kept[k]] == ALWAYS else None
                self.survey.hear(int(heads["number"][k]), pooled.rows(k), whole)

        snr_db = in_band(readings, table["width_hz"], known.span.width_hz).snr_db.round(1)
        odds = table["confidence"] * np.where(table["confidence"] > 0.5, 1, _VOUCHED_ODDS)
        columns = (
            rows,
            table["width_hz"].round(),
            (odds / (odds + 1 - table["confidence"])).round(3),
            heads["number"],
            np.where(readings.plain, snr_db.astype(object), None)[:, heard],  # type: ignore[call-overload]
        )
        emitters = []
        for e, place, row, width_hz, confidence, number, levels in zip(
            kept, places, *(column.tolist() for column in columns), strict=False
        ):
            chances, least_m = found.doubts.get(e, (None, 0.0))
            emitters.append(
                Emitter(
                    **vars(place) | {"radius_m": max(place.radius_m or 0.0, least_m)},
                    freq_hz=freqs_hz[e],
                    bandwidth_hz=width_hz,
                    confidence=confidence,
                    track=number or None,
                    snr_db=tuple(levels),
                    hops_hz=tuple(freqs_hz[hop] for hop in own[row]) if len(own[row]) > 1 else None,
                    count_chances=chances,
                )
            )
        return emitters

    def _track(
        self, interval: int, time: str, rows: np.ndarray, places: list[Place], common_hz: float
    ) -> None:
        heads: Records = self._lane.tracker.heads[rows]
        hopping, reach_hz = heads["hops"] >= HOPPER, heads["high_hz"] - heads["low_hz"]
        freqs_hz = np.where(hopping, heads["low_hz"] + reach_hz / 2, heads["freq_hz"]) - common_hz
        widths_hz = heads["widest_hz"] + hopping * reach_hz
        columns = rows, heads["number"], heads["hits"], freqs_hz.round(), widths_hz.round(), hopping
        for place, row, number, hits, freq_hz, width_hz, hops in zip(
            places, *(column.tolist() for column in columns), strict=True
        ):
            track = Track(
                **vars(place),
                id=number,
                freq_hz=freq_hz,
                bandwidth_hz=width_hz,
                first_seen=self._lane.tracker.first_seen[row],
                last_seen=time,
                intervals=hits,
                hopping=hops or None,
            )
            self._listed[number] = _Listed(interval, self.known.step_hz, track)

    def _for_prior(self, readings: Readings, width_hz: np.ndarray) -> Readings:
        rate, own_band = self.known.span.width_hz, self.known.prior.in_band
        return in_band(readings, width_hz if own_band else np.full(len(width_hz), rate), rate)

    def _list(self, interval: int, known: bool) -> tuple[Track, ...]:
        """`active` is None in an interval of which nothing is `known`, and in another step's."""
        for number, (last, step_hz, track) in list(self._listed.items()):
            active = last == interval if known and step_hz == self.known.step_hz else None
            if abs(interval - last) > LISTED:
                del self._listed[number]
            elif track.active is not active:
                self._listed[number] = _Listed(last, step_hz, replace(track, active=active))
        return tuple(own.track for _, own in sorted(self._listed.items()))
