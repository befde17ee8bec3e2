"""A site with no survey, whose receivers differ by up to ±10 dB: what the fusion node's learning gains."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from semsense.evaluation.findings import Findings, Table, percent
from semsense.evaluation.running import progress
from semsense.locating.learning import USUAL_SHADOWING_DB, Habits, Learner
from semsense.locating.likelihood import LIMIT_DB, Readings
from semsense.locating.locator import locate
from semsense.locating.prior import Prior

_SIDE_M, _GAINS_DB, _KNOWN, _TRANSMISSIONS, _CHECKED = 15e3, 10.0, 3, 300, 300
_FAR_SHARE = 0.2
_POWERS_DB = 35.0, 55.0  # as an SNR at 1 km; most receivers hear most emitters
# Receivers, and how many stations make the transmissions. Each station keeps its place and shadows.
_CASES = (8, 300), (8, 60), (5, 300), (20, 300)


class Unsurveyed:
    def __init__(self, seed: int, receivers: int, gains_db: float = _GAINS_DB) -> None:
        self._rng = rng = np.random.default_rng([seed, 20])
        self.receivers_m = rng.uniform(0.1, 0.9, (receivers, 2)) * _SIDE_M
        area = (0.0, _SIDE_M), (0.0, _SIDE_M)
        self.told = Prior(*area, 3.0, USUAL_SHADOWING_DB, (-60, 110)).on_real_air()
        self.true = replace(
            self.told,
            exponent=rng.uniform(3, 3.5),
            shadowing_db=rng.uniform(4, 8),
            gain_db=rng.uniform(-gains_db, gains_db, receivers),
        )

    def stations(self, count: int, far_share: float = 0) -> tuple[np.ndarray, Readings]:
        rng, true = self._rng, self.true
        places_m, far = rng.uniform(0, _SIDE_M, (count, 2)), rng.random(count) < far_share
        away = rng.uniform(12e3, 30e3, far.sum()) * np.exp(2j * np.pi * rng.random(far.sum()))
        places_m[far] = _SIDE_M / 2 + np.stack([away.real, away.imag], 1)
        apart_km = np.linalg.norm(places_m[:, None] - self.receivers_m, axis=2).clip(10) / 1e3
        snr_db = (
            rng.uniform(*_POWERS_DB, (count, 1))
            + 15 * far[:, None]
            + true.gain_db
            - 10 * true.exponent * np.log10(apart_km)
            + rng.normal(0, true.shadowing_db, apart_km.shape)
        )
        unheard = snr_db < 0
        scales = np.where(unheard, LIMIT_DB, 0.7), np.where(unheard, 2, 0.7)
        return places_m, Readings(snr_db.clip(0), *scales)

    def learned(self, stations: int) -> Prior:
        """After the transmissions, of which each gives the learner ten intervals to work in."""
        places_m, readings = self.stations(stations, _FAR_SHARE)
        learner = Learner(Habits.none(len(self.receivers_m)))
        for k in np.arange(_TRANSMISSIONS) % stations:
            learner.hear(k, readings.rows(k), tuple(places_m[k]) if k < _KNOWN else None)
            for _ in range(10):
                if learner.busy:
                    learner.work(self.told, self.receivers_m)
        return learner.habits.applied(self.told)


def compare(
    seed: int, receivers: int, stations: int, gains_db: float = _GAINS_DB
) -> dict[str, np.ndarray]:
    """[2, emitters] of errors and radii for new emitters, by what is known of the sensitivities."""
    site = Unsurveyed(seed, receivers, gains_db)
    priors = {
        "known": site.true,
        "learned": site.learned(stations),
        # It still has the shadowing that covers the gains.
        "ignored": replace(
            site.told, shadowing_db=np.hypot(site.true.shadowing_db, gains_db / 3**0.5)
        ),
    }
    (x_m, y_m), readings = (own := site.stations(_CHECKED))[0].T, own[1]
    found = {name: locate(prior, site.receivers_m, readings) for name, prior in priors.items()}
    return {
        name: np.stack([np.hypot(own.x_m - x_m, own.y_m - y_m), own.radius_m])
        for name, own in found.items()
    }


def study(seed: int, sites: int) -> Iterator[Findings]:
    rows = []
    for receivers, stations in progress(_CASES, "cases"):
        pooled = defaultdict(list)
        for number in range(sites):
            for name, own in compare(1000 * seed + number, receivers, stations).items():
                pooled[name].append(own)
        known_m = np.hstack(pooled["known"])[0]
        for name, parts in pooled.items():
            errors_m, radii_m = np.hstack(parts)
            rows.append(
                {
                    "receivers": receivers,
                    "stations": stations,
                    "sensitivities": name,
                    "median m": round(np.median(errors_m)),
                    "median over known": round(np.median(errors_m) / np.median(known_m), 2),
                    "mean over known": round(errors_m.mean() / known_m.mean(), 2),
                    "within radius %": percent(np.mean(errors_m <= radii_m)),
                }
            )
    yield Findings([Table("unsurveyed", f"{sites} simulated towns of 15 km", rows)])
