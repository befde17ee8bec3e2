"""Counting and locating from a table of powers."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from semsense.dsp.jit import on_every_core
from semsense.locating.calibration import TABLE_TAIL_DEGREES, Calibration
from semsense.locating.likelihood import Readings
from semsense.locating.locator import locate
from semsense.locating.path_loss import USUAL_RISE
from semsense.locating.placer import mapped, places
from semsense.locating.prior import Prices, Prior
from semsense.locating.several import SETTLED, Counter, Crowd
from semsense.survey import levels
from semsense.survey.fitting import LONE_SIDE_M
from semsense.survey.floors import present_floors
from semsense.survey.tables import PowerTable
from semsense.values import Line, Place

log = logging.getLogger(__name__)
_BATCH, _TRIED, _PROBED, _MOST_RUNS = 64, 150, 40, 40
_BLIND_EXPONENT, _BLIND_PRICES = 3.0, Prices(4.0, 4.0)
_BLIND_MARGIN = 0.13  # of the receivers' spread
_BLIND_POWERS_DB = np.array([-40, 60])  # at half that spread
_BLIND_SHADOWING_DB = 16.0  # with too few samples to learn from; it covers unequal gains too
# Where noise floors show. Unmapped shadows are nearly Gaussian, and levels near a floor hide part
# of them from the choice of a shadowing.
_BLIND_TAIL_DEGREES, _BLIND_WIDER = 20, 1.2
_OTHER_POWER_DB = 6.5
_BLIND_RADIUS = 1.27  # shadows of nearby receivers go together, which only a survey can show


class TableLocator:
    def __init__(
        self, table: PowerTable, calibration: Calibration | None = None, counting: bool = True
    ) -> None:
        """Without `counting`, each sample is taken to have one transmitter."""
        self._counter: Counter | None = None
        self._table, self.uncalibrated = table, dict[str, str]()
        noise = levels.noise_of(table.power_db)
        self.origin = table.origin or (calibration.origin if calibration else None)
        fits = []
        for r, name in enumerate(table.receivers if calibration else ()):
            assert calibration
            fit = calibration.match(name, table.receivers_m[np.isfinite(table.power_db[:, r]), r])
            fits.append(None if isinstance(fit, str) else fit)
            if isinstance(fit, str):
                self.uncalibrated[name] = fit
        # Moving receivers match in any frame, so they cannot vouch for it against the fixed ones.
        known = [calibration.named(name) for name in self.uncalibrated] if calibration else []
        self.calibrated = any(fit and (fit.place_m or not any(known)) for fit in fits)
        if calibration and self.calibrated:
            self._use(calibration, fits, noise)
        else:
            self._go_blind(noise)
        if not counting:
            self._counter = None

    def lines(self) -> Iterator[list[Line]]:
        """Batches of a line for each sample."""
        table = self._table
        for first in range(0, len(table.samples), _BATCH):
            rows = np.arange(first, min(first + _BATCH, len(table.samples)))
            readings = levels.over_floor(table.power_db[rows], self._noise)
            heard = np.isfinite(readings.snr_db)
            loud = ~levels.is_silent(readings) if self._counter else heard.any(1)
            alone = iter(
                places(self.prior, table.receivers_m[rows[loud]], readings.rows(loud), self.origin)
            )
            crowds = iter(self._crowds(table.receivers_m[rows[loud]], readings.rows(loud)))
            lines: list[Line] = []
            for k, row in enumerate(rows):
                line: Line = {
                    "format": 1,
                    "sample": table.samples[row],
                    "receivers": [table.receivers[r] for r in np.flatnonzero(heard[k])],
                    "calibrated": self.calibrated,
                    "emitters": [] if heard[k].any() else None,
                }
                if self.calibrated and self.uncalibrated:
                    line["uncalibrated"] = list(self.uncalibrated)
                if loud[k]:
                    found = [next(alone)]
                    if self._counter:
                        crowd = next(crowds)
                        found = self._places(crowd, found[0])
                        line["count_chances"] = crowd.chances.round(3).tolist()
                    unknown = {"freq_hz": None, "bandwidth_hz": None}
                    line["emitters"] = [place.to_dict() | unknown for place in found]
                lines.append(line)
            yield lines

    def _crowds(self, receivers_m: np.ndarray, readings: Readings) -> list[Crowd]:
        if not (counter := self._counter):
            return []
        return on_every_core(
            partial(counter.count, own, readings.rows(k)) for k, own in enumerate(receivers_m)
        )

    def _places(self, crowd: Crowd, alone: Place) -> list[Place]:
        """The search places one transmitter more exactly than samples do."""
        rows = np.column_stack([crowd.places_m, crowd.radii_m]).round(self.prior.decimals).tolist()
        if len(rows) == 1:
            wider = crowd.chances[0] < SETTLED and rows[0][2] > (alone.radius_m or 0)
            return [replace(alone, radius_m=rows[0][2]) if wider else alone]
        (x0, x1), (y0, y1) = self.prior.x_m, self.prior.y_m
        return [
            mapped(
                Place(x, y, radius_m, not (x0 <= x <= x1 and y0 <= y <= y1), located_by="power"),
                self.origin,
            )
            for x, y, radius_m in rows
        ]

    def _use(self, calibration: Calibration, fits: list, noise: levels.Noise) -> None:
        prior = calibration.prior(fits, like_survey=True)
        typical_db = np.median([fit.floor_db or 0.0 for fit in calibration.receivers])
        doubt_db = np.array(prior.gain_doubt_db)
        shown_db, seen = noise.floor_db.copy(), np.array([bool(f and f.floor_seen) for f in fits])
        for r, (name, fit) in enumerate(zip(self._table.receivers, fits, strict=True)):
            known = fit or calibration.named(name)
            if known:
                noise.floor_db[r], noise.swell_db[r] = known.floor_db or 0.0, known.swell_db
            elif np.isnan(noise.floor_db[r]):
                noise.floor_db[r], doubt_db[r] = typical_db, 2 * _BLIND_SHADOWING_DB
        floors_db = present_floors(self._table.receivers, shown_db, noise, seen)
        self._noise = noise._replace(floor_db=floors_db)
        self.prior = self._with_likelier_power(replace(prior, gain_doubt_db=doubt_db))
        self._counter = Counter(self.prior, calibration.prices, _MOST_RUNS)

    def _with_likelier_power(self, prior: Prior) -> Prior:
        """Expects the survey's transmit power, unless some of the table's samples fit another better."""
        table = self._table
        rows = np.flatnonzero(np.isfinite(table.power_db).any(1))
        rows = rows[:: len(rows) // _PROBED + 1]
        readings = levels.over_floor(table.power_db[rows], self._noise)
        # Several transmitters pass for one that is louder, so each sample is counted.
        counter, powers_db = Counter(replace(prior, usual_db=0), Prices()), []
        for k in np.flatnonzero(~levels.is_silent(readings)):
            powers_db += counter.count(
                table.receivers_m[rows[k]], readings.rows(k)
            ).powers_db.tolist()
        unusual = len(powers_db) and abs(np.median(powers_db)) > _OTHER_POWER_DB
        return replace(prior, usual_db=0) if unusual else prior

    def _go_blind(self, noise: levels.Noise) -> None:
        """Takes the gains as equal, or as the weakest readings suggest: whichever fits better."""
        table = self._table
        power_db, count = table.power_db, len(table.receivers)
        homes_m, floors_db = np.nanmedian(table.receivers_m, axis=0), noise.floor_db
        side_m = np.ptp(homes_m, axis=0).max() or LONE_SIDE_M
        bounds_m = (
            np.stack([homes_m.min(0), homes_m.max(0)], 1) + _BLIND_MARGIN * side_m * np.r_[-1, 1]
        )
        (x0, x1), (y0, y1) = bounds_m.tolist()
        loss_db = 10 * _BLIND_EXPONENT * np.log10(side_m / 2e3)
        prior = Prior(
            (x0, x1),
            (y0, y1),
            _BLIND_EXPONENT,
            _BLIND_SHADOWING_DB,
            (loss_db - 200, loss_db + 200),
            rise_m=USUAL_RISE * side_m,
            radius_scale=_BLIND_RADIUS,
        )
        gains_db, seen = np.zeros(count), np.isfinite(floors_db)
        rows = np.flatnonzero(np.isfinite(power_db).sum(1) > 4)
        if len(rows) >= 20:
            rows = rows[:: len(rows) // _TRIED + 1]
            readings = Readings(power_db[rows], *np.ones((2, len(rows), count)))
            tries = [
                replace(prior, gain_db=gain, shadowing_db=shadowing)
                for gain, shadowing in product(
                    (gains_db, np.nanpercentile(power_db, 8, axis=0)), (2, 4, 6, 9, 13, 20)
                )
            ]
            prior = max(
                tries,
                key=lambda tried: locate(tried, table.receivers_m[rows], readings).evidence.sum(),
            )
            gains_db = np.broadcast_to(prior.gain_db, count)
        # Counting needs to know what silence looks like.
        counts = seen.mean() > 0.3
        if counts:
            floors_db = np.where(seen, floors_db, np.nanpercentile(power_db, 2, axis=0))
        self._noise = levels.references(
            power_db, noise._replace(floor_db=floors_db if counts else np.full(count, np.nan))
        )
        self.prior = replace(
            prior, gain_db=gains_db - self._noise.floor_db, tail_degrees=TABLE_TAIL_DEGREES
        )
        if counts:
            centred = np.asarray(self.prior.gain_db) - np.median(self.prior.gain_db)
            self.prior = replace(
                self.prior,
                gain_db=centred,
                shadowing_db=_BLIND_WIDER * prior.shadowing_db,
                tail_degrees=_BLIND_TAIL_DEGREES,
                snr_at_1km_db=tuple(_BLIND_POWERS_DB + loss_db),
            )
            self._counter = Counter(self.prior, _BLIND_PRICES, _MOST_RUNS)
        else:
            log.warning(
                "no noise floor can be seen, so each sample is taken to have one transmitter"
            )
