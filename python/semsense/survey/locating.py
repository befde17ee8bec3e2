"""Counting and locating from a table of powers."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from semsense.geo import around
from semsense.locating.calibration import Calibration
from semsense.locating.likelihood import Readings
from semsense.locating.locator import locate
from semsense.locating.path_loss import RISE_M
from semsense.locating.placer import places
from semsense.locating.prior import Prior
from semsense.survey import levels
from semsense.survey.cochannel import Splitter
from semsense.survey.tables import PowerTable
from semsense.values import Line

log = logging.getLogger(__name__)
_BATCH, _TRIED, _PROBED = 64, 150, 50
_BLIND_EXPONENT, _BLIND_ODDS = 3.0, 5.0
_BLIND_SHADOWING_DB = 16.0  # with too few samples to learn from; it covers unequal gains too
_BLIND_RADIUS = 1.1  # shadows of nearby receivers go together, which only a survey can show


class TableLocator:
    def __init__(self, table: PowerTable, calibration: Calibration | None = None) -> None:
        self._table, self.uncalibrated = table, dict[str, str]()
        floors_db = levels.noise_floors(table.power_db)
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
            self._use(calibration, fits, floors_db)
        else:
            self._go_blind(floors_db)

    def lines(self) -> Iterator[list[Line]]:
        """Batches of a line for each sample."""
        table = self._table
        for first in range(0, len(table.samples), _BATCH):
            rows = range(first, min(first + _BATCH, len(table.samples)))
            lines: list[Line] = []
            owners, parts = [], []
            for row in rows:
                readings = levels.over_floor(table.power_db[row], self._floors_db)
                heard = np.flatnonzero(np.isfinite(readings.snr_db))
                line = {
                    "format": 1,
                    "sample": table.samples[row],
                    "receivers": [table.receivers[r] for r in heard],
                }
                lines.append(
                    line | {"calibrated": self.calibrated, "emitters": [] if len(heard) else None}
                )
                if self.calibrated and self.uncalibrated:
                    lines[-1]["uncalibrated"] = list(self.uncalibrated)
                if len(heard):
                    parts.append(self._split(row, readings))
                    owners += [row] * len(parts[-1].snr_db)
            if owners:
                readings = Readings(*map(np.concatenate, zip(*parts, strict=True)))
                found = places(self.prior, table.receivers_m[owners], readings, self.origin)
                for row, place in zip(owners, found, strict=True):
                    unknown = {"freq_hz": None, "bandwidth_hz": None}
                    lines[row - first]["emitters"].append(place.to_dict() | unknown)
            yield lines

    def _split(self, row: int, readings: Readings) -> Readings:
        if self._splitter is None:
            return Readings(*(values[None] for values in readings))
        return self._splitter.split(self._table.receivers_m[row], readings).readings

    def _use(self, calibration: Calibration, fits: list, floors_db: np.ndarray) -> None:
        prior = calibration.prior(fits, like_survey=True)
        typical_db = np.median([fit.floor_db or 0.0 for fit in calibration.receivers])
        shadowing_db = np.array(prior.shadowing_db)
        for r, (name, fit) in enumerate(zip(self._table.receivers, fits, strict=True)):
            known = fit or calibration.named(name)
            if known:
                floors_db[r] = known.floor_db or 0.0
            elif np.isnan(floors_db[r]):
                floors_db[r], shadowing_db[r] = typical_db, 2 * _BLIND_SHADOWING_DB
        self.prior, self._floors_db = replace(prior, shadowing_db=shadowing_db), floors_db
        self._splitter: Splitter | None = Splitter(self.prior, calibration.another_odds)
        self.prior = self._with_likelier_power()

    def _with_likelier_power(self) -> Prior:
        """Expects the survey's transmit power, unless some of the table's samples fit another better."""
        table = self._table
        rows = np.flatnonzero(np.isfinite(table.power_db).any(1))
        rows = rows[:: len(rows) // _PROBED + 1]
        parts = [
            self._split(r, levels.over_floor(table.power_db[r], self._floors_db)) for r in rows
        ]
        owners = np.repeat(rows, [len(part.snr_db) for part in parts])
        if not len(owners):
            return self.prior
        readings = Readings(*map(np.concatenate, zip(*parts, strict=True)))
        evidence = [
            locate(
                self.prior,
                table.receivers_m[owners],
                readings._replace(snr_db=readings.snr_db + db),
            ).evidence.sum()
            for db in (0, -8, 8, -18, 18)
        ]
        return replace(self.prior, usual_db=0) if np.argmax(evidence) else self.prior

    def _go_blind(self, floors_db: np.ndarray) -> None:
        """Takes the gains as equal, or as the weakest readings suggest: whichever fits better."""
        table = self._table
        power_db, count = table.power_db, len(table.receivers)
        bounds_m = around(np.nanmedian(table.receivers_m, axis=0), 0.1)
        prior = Prior(
            *bounds_m,
            _BLIND_EXPONENT,
            _BLIND_SHADOWING_DB,
            (-200, 200),
            rise_m=RISE_M,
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
        self._floors_db = (
            np.where(seen, floors_db, np.nanpercentile(power_db, 2, axis=0))
            if counts
            else levels.references(power_db, np.full(count, np.nan))
        )
        self.prior, self._splitter = replace(prior, gain_db=gains_db - self._floors_db), None
        if counts:
            # Levels near the floor hide part of the shadowing from the choice above.
            centred = np.asarray(self.prior.gain_db) - np.median(self.prior.gain_db)
            self.prior = replace(
                self.prior,
                gain_db=centred,
                shadowing_db=1.3 * prior.shadowing_db,
                snr_at_1km_db=(-40, 60),
            )
            self._splitter = Splitter(self.prior, _BLIND_ODDS)
        else:
            log.warning(
                "no noise floor can be seen, so each sample is taken to have one transmitter"
            )
