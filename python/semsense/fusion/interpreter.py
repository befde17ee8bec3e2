"""From the reports of closed intervals to results: decoded, tracked and located."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from fractions import Fraction

import numpy as np

from semsense.fusion.association import HOPPER, NO_ROW
from semsense.fusion.detection_decoder import DetectionDecoder
from semsense.fusion.found import NOTHING, Closed, Found
from semsense.fusion.knowledge import Knowledge
from semsense.fusion.latent_decoder import LatentDecoder
from semsense.fusion.memory import Memory
from semsense.fusion.tracker import REMEMBERED, Tracker
from semsense.inputs import open_model
from semsense.locating.learning import Learner
from semsense.locating.likelihood import LIMITED_DB, Readings
from semsense.locating.placer import Placer, mapped
from semsense.locating.prior import Prior
from semsense.recordings.recording import EPOCH
from semsense.site import Site
from semsense.values import Emitter, Line, Place, Result, Track

LISTED = 300  # intervals for which a silent track stays in the output
NARROWEST_HZ = (
    8e3  # an SNR counts the noise in at least this, so that a pause in speech does not move it
)
_TEACHES_AT = 6  # intervals; a track that rests on this many says something of its site
_VOUCHED_ODDS = 12.0  # by which a track multiplies those of a doubtful emitter


def in_band(readings: Readings, width_hz: np.ndarray, sample_rate: float) -> Readings:
    """From powers over the noise in 1 Hz."""
    band_hz = np.maximum(width_hz, min(NARROWEST_HZ, sample_rate / 8))
    return readings._replace(snr_db=readings.snr_db - 10 * np.log10(band_hz)[:, None])


class Interpreter:
    def __init__(self, site: Site) -> None:
        model, self._site, count = open_model(site), site, len(site.names)
        self.known = Knowledge(site)
        self.decoder = (DetectionDecoder if model.manifest.detects else LatentDecoder)(model, count)
        self._tracker = Tracker(count, site.interval_s)
        self._emitters, self._tracks = Placer(REMEMBERED, count), Placer(REMEMBERED, count)
        self._stated = site.propagation.shadowing_db is not None
        self._learner = Learner(self.known.habits.shadowing_db, self._stated)
        self._listed: dict[int, tuple[int, Track]] = {}  # by number, with its last interval
        self._step_us = Fraction(str(site.interval_s)) * 10**6

    def results(self, batch: Sequence[Closed]) -> list[Result]:
        heard = any(reports for _, reports in batch)
        decoded = self.decoder.decode(batch, self.known) if heard else [NOTHING] * len(batch)
        return [self._result(*closed, found) for closed, found in zip(batch, decoded, strict=True)]

    def memory(self, since: int = 0) -> Memory:
        """What it has learned, with only the tracks that were heard in interval `since` or later."""
        names, tuning = self._site.names, self.decoder.tuning
        shifts_hz = (
            {}
            if tuning is None
            else {
                names[r]: float(tuning.shifts_hz[r] + tuning.common_hz)
                for r in np.flatnonzero(tuning.settled)
            }
        )
        tracks = self._tracker.memories(names, tuning.common_hz if tuning else 0.0, since)
        shadowing_db = None if self._stated else self.known.habits.shadowing_db
        return Memory(tracks, self._tracker.last_number, shifts_hz, shadowing_db)

    def recall(self, memory: Memory) -> None:
        """Goes on from an earlier run. Call it before the first interval."""
        self._tracker.recall(memory, self._site.names)
        self.known.recalled_tuning_hz = memory.tuning_hz
        if memory.shadowing_db and not self._stated:
            self._learner = Learner(memory.shadowing_db)
            self.known.learn(self._learner.habits)

    def _result(self, interval: int, reports: dict, found: Found) -> Result:
        step, names, known, heard = self._step_us, self._site.names, self.known, sorted(reports)
        start = EPOCH + timedelta(microseconds=interval * step.numerator // step.denominator)
        time = start.isoformat(timespec="microseconds")[:-6] + "Z"
        if found.places_m is not None:
            sure = found.table["confidence"].round(3).tolist()
            emitters = [
                Emitter(**vars(mapped(Place(x_m, y_m), known.origin)), confidence=confidence)
                for (x_m, y_m), confidence in zip(
                    found.places_m.round(1).tolist(), sure, strict=True
                )
            ]
        else:
            emitters = self._follow(interval, time, heard, found) if len(found.table) else []
        calibrated = known.prior.in_band
        notes: Line = {
            "clipped": [names[r] for r in heard if reports[r].clipped],
            "crowded": [names[r] for r in found.crowded],
            "uncalibrated": list(known.uncalibrated),
        }
        return Result(
            interval,
            time,
            tuple(names[r] for r in heard),
            tuple(reports[r].size for r in heard),
            calibrated,
            tuple(emitters) if reports else None,
            self._list(interval, bool(reports)),
            {key: value for key, value in notes.items() if value},
            known.receivers_m,
        )

    def _follow(self, interval: int, time: str, heard: list[int], found: Found) -> list[Emitter]:
        assert found.readings
        rows, table = self._tracker.follow(interval, time, found.table, found.readings), found.table
        # A hopper may have been on several frequencies. It is listed once, on the one that it had longest.
        own: dict[int, list[int]] = defaultdict(list)
        for e, row in enumerate(rows.tolist()):
            if row != NO_ROW:
                own[row].append(e)
        if not own:
            return []
        ons = table["on"].tolist()
        kept = sorted(max(es, key=lambda e: ons[e].bit_count()) for es in own.values())
        freqs_hz, table, rows = (
            (table["freq_hz"] - found.common_hz).round().tolist(),
            table[kept],
            rows[kept],
        )
        readings, heads = found.readings.rows(kept), self._tracker.heads[rows]
        self._track(interval, time, rows[heads["number"] > 0], found.common_hz)

        snr_db = (
            in_band(readings, table["width_hz"], self.known.span.width_hz)
            .snr_db.round(1)
            .astype(object)
        )
        snr_db[~(readings.below_db <= readings.above_db + LIMITED_DB)] = None
        odds = table["confidence"] * np.where(table["confidence"] > 0.5, 1, _VOUCHED_ODDS)
        columns = (
            self._place(self._emitters, rows, readings, table["width_hz"]),
            table["width_hz"].round().tolist(),
            (odds / (odds + 1 - table["confidence"])).round(3).tolist(),
            heads["number"].tolist(),
            snr_db[:, heard].tolist(),
        )
        return [
            Emitter(
                **vars(place),
                freq_hz=freqs_hz[e],
                bandwidth_hz=width_hz,
                confidence=confidence,
                track=number or None,
                snr_db=tuple(levels),
                hops_hz=tuple(freqs_hz[hop] for hop in own[row]) if len(own[row]) > 1 else None,
            )
            for e, row, place, width_hz, confidence, number, levels in zip(
                kept, rows.tolist(), *columns, strict=True
            )
        ]

    def _track(self, interval: int, time: str, rows: np.ndarray, common_hz: float) -> None:
        if not len(rows):
            return
        heads, pooled, known = self._tracker.heads[rows], self._tracker.pooled(rows), self.known
        if not known.prior.in_band and (ripe := heads["hits"] == _TEACHES_AT).any():
            readings = self._for_prior(known.prior, pooled.rows(ripe), heads["widest_hz"][ripe])
            self._learner.learn(known.prior, known.layout.positions_m, readings)
            known.learn(self._learner.habits)
        hopping = heads["hops"] >= HOPPER
        freqs_hz = (
            np.where(hopping, (heads["low_hz"] + heads["high_hz"]) / 2, heads["freq_hz"])
            - common_hz
        )
        widths_hz = heads["widest_hz"] + hopping * (heads["high_hz"] - heads["low_hz"])
        columns = rows, heads["number"], heads["hits"], freqs_hz.round(), widths_hz.round(), hopping
        for place, row, number, hits, freq_hz, width_hz, hops in zip(
            self._place(self._tracks, rows, pooled, heads["widest_hz"]),
            *(c.tolist() for c in columns),
            strict=True,
        ):
            track = Track(
                **vars(place),
                id=number,
                freq_hz=freq_hz,
                bandwidth_hz=width_hz,
                first_seen=self._tracker.first_seen[row],
                last_seen=time,
                intervals=hits,
                hopping=hops or None,
            )
            self._listed[number] = interval, track

    def _place(
        self, placer: Placer, rows: np.ndarray, readings: Readings, width_hz: np.ndarray
    ) -> list[Place]:
        known = self.known
        return placer.place(
            known.prior,
            known.layout.positions_m,
            known.origin,
            rows,
            self._for_prior(known.prior, readings, width_hz),
        )

    def _for_prior(self, prior: Prior, readings: Readings, width_hz: np.ndarray) -> Readings:
        rate = self.known.span.width_hz
        return in_band(readings, width_hz if prior.in_band else np.full(len(width_hz), rate), rate)

    def _list(self, interval: int, known: bool) -> tuple[Track, ...]:
        """`active` is None in an interval of which nothing is `known`."""
        for number, (last, track) in list(self._listed.items()):
            active = last == interval if known else None
            if abs(interval - last) > LISTED:
                del self._listed[number]
            elif track.active is not active:
                self._listed[number] = last, replace(track, active=active)
        return tuple(track for _, (_, track) in sorted(self._listed.items()))
