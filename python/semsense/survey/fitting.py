"""From a survey to a calibration, and to others that each leave out part of the area."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from semsense.errors import SemsenseError
from semsense.geo import Origin
from semsense.locating.calibration import Calibration, FittedReceiver, StoredMap
from semsense.locating.likelihood import Readings
from semsense.locating.path_loss import USUAL_RISE, PathLoss, Usual, fit_path_loss, spreading_db
from semsense.locating.prior import NO_LAYER, moved_m
from semsense.survey import levels, shadows, strays
from semsense.survey.tables import PowerTable
from semsense.survey.texture import learn_texture

log = logging.getLogger(__name__)
_MARGIN = 0.14  # of the site's side
LONE_SIDE_M = 2000.0  # of a site that is one place
_QUIET = 1.0  # shadowings by which an expected signal is under what noise hides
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
        silent = np.array([not len(t) for t in transmitters])
        noise = levels.noise_of(table.power_db, silent)
        heard = np.isfinite(table.power_db).any(1)
        rows = [
            i
            for i, t in enumerate(transmitters)
            if len(t) == 1 and np.isfinite(t).all() and heard[i]
        ]
        # A few samples that nobody heard are a transmitter that was off, not holes in the coverage.
        off = levels.is_silent(
            levels.over_floor(table.power_db[rows], levels.references(table.power_db, noise))
        )
        if 0 < off.sum() < len(rows) / 20:
            log.info("no receiver heard %d of %d samples, which are left out", off.sum(), len(off))
            rows = np.array(rows)[~off].tolist()
        if not rows:
            raise SemsenseError("no sample has exactly one transmitter, so there is nothing to fit")
        places_m = np.concatenate([transmitters[row] for row in rows])
        tame = ~strays.wild_fixes(
            places_m, table.receivers_m[rows], lambda i: f"sample {table.samples[rows[i]]}"
        )
        rows, places_m = np.array(rows)[tame].tolist(), places_m[tame]
        unread = Readings(*np.empty((3, 0)))
        survey = cls(table.receivers, places_m, table.receivers_m[rows], unread, table.origin)
        # The readings that should hold no signal show the noise, on every day of the survey.
        for _ in range(2):
            quiet = survey._over(table.power_db, rows, noise)._quiet(noise.swell_db)
            noise = levels.noise_where_quiet(
                np.vstack([table.power_db[rows], table.power_db[silent]]),
                np.vstack([quiet, np.isfinite(table.power_db[silent])]),
                noise,
            )
        return survey._over(table.power_db, rows, noise)

    def _over(self, power_db: np.ndarray, rows: list[int], noise: levels.Noise) -> "Survey":
        seen, noise = np.isfinite(noise.floor_db), levels.references(power_db, noise)
        known = [
            {"floor_db": round(floor_db, 3), "swell_db": round(swell_db, 3), "floor_seen": own}
            for floor_db, swell_db, own in zip(*(v.tolist() for v in (*noise, seen)), strict=True)
        ]
        return replace(self, readings=levels.over_floor(power_db[rows], noise), known=known)

    def _quiet(self, swell_db: np.ndarray) -> np.ndarray:
        """Which readings are from so far away that noise should hide the signal."""
        quiet = np.zeros(self.heard.shape, bool)
        for r, path in self.paths(np.ones(len(quiet), bool), Usual.anywhere(self.side_m)).items():
            expected_db = path.expected_db(self.places_m - self.receivers_m[:, r])
            quiet[:, r] = expected_db < levels.signal_db(swell_db[r]) - _QUIET * path.shadowing_db
        return quiet & self.heard

    @cached_property
    def heard(self) -> np.ndarray:
        """Which readings are fitted."""
        heard = np.isfinite(self.readings.snr_db)
        heard &= (np.arange(len(heard)) % (len(heard) // _MOST_READINGS + 1) == 0)[:, None]
        return heard & (heard.sum(0) >= min(_FEWEST_READINGS, len(heard)))

    @cached_property
    def side_m(self) -> float:
        """Of the square that holds the survey and the receivers' usual places. Lengths go by it."""
        homes_m = [
            np.median(self.receivers_m[own, r], 0)
            for r, own in enumerate(self.heard.T)
            if own.any()
        ]
        return float(np.ptp(np.vstack([self.places_m, *homes_m]), axis=0).max()) or LONE_SIDE_M

    @cached_property
    def walked_m(self) -> float:
        """The side of the survey alone, or a small part of the site if that is more."""
        return max(float(np.ptp(self.places_m, axis=0).max()), self.side_m / 10)

    @cached_property
    def spots(self) -> shadows.Spots:
        return shadows.Spots(self.places_m, self.walked_m)

    def paths(self, part: np.ndarray, usual: Usual) -> dict[int, PathLoss]:
        """By receiver, from the samples in `part`."""
        paths = {}
        for r, heard in enumerate(self.heard.T):
            if len(rows := np.flatnonzero(heard & part)):
                spot = self.spots.of[rows]
                paths[r] = fit_path_loss(
                    self.places_m[rows] - self.receivers_m[rows, r],
                    Readings(*(values[rows, r] for values in self.readings)),
                    1 / np.bincount(spot)[spot],
                    usual,
                )
        return paths

    def follows_distance(self) -> bool:
        """False if readings and places plainly do not belong together, as with a wrong time zone."""
        agreements = []
        for r, snr_db in enumerate(self.readings.snr_db.T):
            rows = np.isfinite(snr_db)
            offsets_m = self.places_m[rows] - self.receivers_m[rows, r]
            spread_db = spreading_db(offsets_m, USUAL_RISE * self.side_m)
            if rows.sum() >= _FEWEST_SPOTS and spread_db.std() > 1 and snr_db[rows].std():
                agreements.append(np.corrcoef(spread_db, snr_db[rows])[0, 1])
        return len(agreements) < 3 or np.median(agreements) > _LEAST_AGREEMENT


def fit(survey: Survey, parts: Sequence[np.ndarray] | None = None) -> list[Calibration]:
    """A calibration for each of `parts`, which say what samples it may use; by default, one of all."""
    everything, heard, spots = np.ones(len(survey.places_m), bool), survey.heard, survey.spots
    parts = parts or [everything]
    first = survey.paths(everything, Usual.anywhere(survey.side_m))
    if not first:
        raise SemsenseError(f"no receiver has {_FEWEST_READINGS} readings of the transmitter")
    usual = Usual(survey.side_m, *np.median([path[1:4] for path in first.values()], axis=0))
    paths = [survey.paths(part, usual) for part in parts]
    homes = {r: home(survey.receivers_m[heard[:, r], r], survey.side_m) for r in first}
    visited_m, margin_m = (
        np.vstack([survey.places_m, survey.receivers_m[heard]]),
        _MARGIN * survey.side_m,
    )
    bounds_m = np.stack([visited_m.min(0) - margin_m, visited_m.max(0) + margin_m], 1).round(3)

    maps: Sequence[StoredMap | None] = [None] * len(parts)
    fixed = [
        r
        for r in homes
        if homes[r] and all(r in own for own in paths) and len(spots.counts) >= _FEWEST_SPOTS
    ]
    if fixed:
        versions = [
            [spots.observe(np.flatnonzero(heard[:, r] & part), path[r]) for r in fixed]
            for part, path in zip(parts, paths, strict=True)
        ]
        receivers_m = np.array([homes[r] for r in fixed])
        texture = learn_texture(spots.places, receivers_m / spots.side_m, versions[0])
        maps = list(
            map(StoredMap.of, shadows.draw_maps(bounds_m, spots, receivers_m, versions, texture))
        )

    def fitted(r: int, path: PathLoss) -> FittedReceiver:
        return FittedReceiver(
            name=survey.receivers[r],
            place_m=homes[r],
            gain_db=round(path.gain_db, 2),
            exponent=round(path.exponent, 3),
            rise_m=round(path.rise_m, 3),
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


def home(places_m: np.ndarray, side_m: float) -> tuple[float, float] | None:
    """Where a receiver stands, or None if it moves by more than a GPS fix wanders."""
    x, y = np.median(places_m, axis=0).round(3).tolist()
    away_m = np.quantile(np.linalg.norm(places_m - (x, y), axis=1), 0.95)
    return (x, y) if away_m <= moved_m(side_m) else None
