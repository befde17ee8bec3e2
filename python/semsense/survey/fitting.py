"""From a survey to a calibration, and to others that each leave out part of the area."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from semsense.errors import SemsenseError
from semsense.geo import Origin
from semsense.locating.calibration import MOVED_M, Calibration, FittedReceiver, StoredMap
from semsense.locating.likelihood import Readings
from semsense.locating.path_loss import USUAL_EXPONENT, PathLoss, fit_path_loss, spreading_db
from semsense.locating.prior import NO_LAYER
from semsense.survey import levels, shadows
from semsense.survey.tables import PowerTable

_MARGIN_M = 300.0
_FEWEST_READINGS, _FEWEST_SPOTS = 3, 12
_LEAST_AGREEMENT = 0.25  # the correlation of a usual receiver's readings with plain spreading
_MOST_READINGS = 40_000  # of one receiver; more add nothing to a map of a thousand spots


@dataclass(frozen=True)
class Survey:
    """Samples that each had one transmitter, at a known place."""

    receivers: list[str]
    places_m: np.ndarray  # [samples, 2]
    receivers_m: np.ndarray  # [samples, receivers, 2]
    readings: Readings  # in-band SNR
    origin: Origin | None
    # For each receiver, the fields of its FittedReceiver that are not fitted here.
    known: list[dict] = field(default_factory=list)

    @classmethod
    def from_tables(cls, table: PowerTable, transmitters: Sequence[np.ndarray]) -> "Survey":
        floors_db = levels.noise_floors(
            table.power_db, np.array([not len(t) for t in transmitters])
        )
        reference_db = levels.references(table.power_db, floors_db)
        heard = np.isfinite(table.power_db).any(1)
        rows = [
            i
            for i, t in enumerate(transmitters)
            if len(t) == 1 and np.isfinite(t).all() and heard[i]
        ]
        # A few samples that nobody heard are a transmitter that was off, not holes in the coverage.
        off = levels.is_silent(levels.over_floor(table.power_db[rows], reference_db))
        if off.sum() < len(rows) / 20:
            rows = np.array(rows)[~off].tolist()
        if not rows:
            raise SemsenseError("no sample has exactly one transmitter, so there is nothing to fit")
        known = [
            {"floor_db": round(level, 2), "floor_seen": seen}
            for level, seen in zip(
                reference_db.tolist(), np.isfinite(floors_db).tolist(), strict=True
            )
        ]
        readings = levels.over_floor(table.power_db[rows], reference_db)
        places_m = np.concatenate([transmitters[row] for row in rows])
        return cls(
            table.receivers, places_m, table.receivers_m[rows], readings, table.origin, known
        )

    def follows_distance(self) -> bool:
        """False if readings and places plainly do not belong together, as with a wrong time zone."""
        agreements = []
        for r, snr_db in enumerate(self.readings.snr_db.T):
            rows = np.isfinite(snr_db)
            spread_db = spreading_db(self.places_m[rows] - self.receivers_m[rows, r])
            if rows.sum() >= _FEWEST_SPOTS and spread_db.std() > 1 and snr_db[rows].std():
                agreements.append(np.corrcoef(spread_db, snr_db[rows])[0, 1])
        return len(agreements) < 3 or np.median(agreements) > _LEAST_AGREEMENT


def fit(survey: Survey, parts: Sequence[np.ndarray] | None = None) -> list[Calibration]:
    """A calibration for each of `parts`, which say what samples it may use; by default, one of all."""
    parts = parts or [np.ones(len(survey.places_m), bool)]
    heard = np.isfinite(survey.readings.snr_db)
    heard &= (np.arange(len(heard)) % (len(heard) // _MOST_READINGS + 1) == 0)[:, None]
    usable = np.flatnonzero(heard.sum(0) >= min(_FEWEST_READINGS, len(heard))).tolist()
    if not usable:
        raise SemsenseError(f"no receiver has {_FEWEST_READINGS} readings of the transmitter")
    homes = {r: _home(survey.receivers_m[heard[:, r], r]) for r in usable}
    fixed = [r for r in usable if homes[r]]
    everything = np.concatenate([survey.places_m, survey.receivers_m[heard]])
    bounds_m = np.stack([everything.min(0) - _MARGIN_M, everything.max(0) + _MARGIN_M], 1).round()
    spots = shadows.Spots(survey.places_m)

    def path_loss(r: int, rows: np.ndarray, usual: float) -> PathLoss:
        spread_db = spreading_db(survey.places_m[rows] - survey.receivers_m[rows, r])
        weights = 1 / np.bincount(spots.of[rows])[spots.of[rows]]
        return fit_path_loss(
            spread_db, Readings(*(v[rows, r] for v in survey.readings)), weights, usual
        )

    every = {r: np.flatnonzero(heard[:, r]) for r in usable}
    usual = float(np.median([path_loss(r, every[r], USUAL_EXPONENT).exponent for r in usable]))
    rows = [{r: every[r][part[every[r]]] for r in usable} for part in parts]
    paths = [{r: path_loss(r, own[r], usual) for r in usable if len(own[r])} for own in rows]

    maps: Sequence[StoredMap | None] = [None] * len(parts)
    fixed = [
        r for r in fixed if all(r in own for own in paths) and len(spots.counts) >= _FEWEST_SPOTS
    ]
    if fixed:
        versions = [
            [shadows.Observed.of(spots, own[r], path[r]) for r in fixed]
            for own, path in zip(rows, paths, strict=True)
        ]
        receivers_m = np.array([homes[r] for r in fixed])
        texture = shadows.choose_texture(spots, receivers_m, versions[0])
        maps = list(
            map(StoredMap.of, shadows.draw_maps(bounds_m, spots, receivers_m, versions, texture))
        )

    def fitted(r: int, path: PathLoss) -> FittedReceiver:
        return FittedReceiver(
            name=survey.receivers[r],
            place_m=homes[r],
            gain_db=round(path.gain_db, 2),
            exponent=round(path.exponent, 3),
            shadowing_db=round(path.shadowing_db, 2),
            layer=fixed.index(r) if r in fixed else NO_LAYER,
            **survey.known[r],
        )

    x_m, y_m = bounds_m.tolist()
    return [
        Calibration(
            origin=survey.origin,
            x_m=x_m,
            y_m=y_m,
            receivers=[fitted(*p) for p in own.items()],
            shadows=shadow,
        )
        for own, shadow in zip(paths, maps, strict=True)
    ]


def _home(places_m: np.ndarray) -> tuple[float, float] | None:
    """Where a receiver stands, or None if it moves by more than a GPS fix wanders."""
    x, y = np.median(places_m, axis=0).round(1).tolist()
    moved_m = np.quantile(np.linalg.norm(places_m - (x, y), axis=1), 0.95)
    return (x, y) if moved_m <= MOVED_M else None
