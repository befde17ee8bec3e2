"""Dense sites: a simulated hall of 32 m, in which one to three weak transmitters share a channel."""

from collections.abc import Iterator

import numpy as np

from semsense.evaluation.findings import Findings, Table
from semsense.evaluation.running import progress
from semsense.evaluation.tables import score_table
from semsense.survey.calibrating import calibrate
from semsense.survey.fitting import Survey
from semsense.survey.locating import TableLocator
from semsense.survey.tables import PowerTable
from semsense.values import Line

SIDE_M, _RECEIVERS, _GRID = 32.0, 18, 10
_EXPONENT, _HEIGHT_M = 3.0, 1.0
_SNR_AT_10_M_DB = -8.0  # four readings in five are then within 1 dB of the floor
_GAIN_DB, _POWER_DB = (
    3.0,
    2.0,
)  # the spread of receivers' gains; how far a transmitter's power is off
_SHADOW_DB, _SHADOW_M, _WAVES = (
    4.0,
    6.0,
    32,
)  # smooth shadows, and the distance over which they last
_FADING_DB, _WANDER_DB = 2.0, 0.15  # in each reading: of the signal, and of the floor
_SAMPLES = 60  # of each count, in each hall


class Hall:
    def __init__(self, seed: int) -> None:
        self._rng = rng = np.random.default_rng([seed, 19])
        # Each receiver stands at the loneliest of a few random places.
        cells = np.stack(np.meshgrid(*[(np.arange(_GRID) + 0.5) * SIDE_M / _GRID] * 2), -1)
        self.grid_m, chosen = cells.reshape(-1, 2), [rng.uniform(0, SIDE_M, 2)]
        while len(chosen) < _RECEIVERS:
            tries = rng.uniform(0, SIDE_M, (5, 2))
            chosen.append(tries[np.linalg.norm(tries[:, None] - chosen, axis=2).min(1).argmax()])
        self.receivers_m = np.array(chosen)
        self._gains_db, self._floors_db = rng.normal((0, -48), (_GAIN_DB, 2), (_RECEIVERS, 2)).T
        self._waves = rng.normal(0, 1 / _SHADOW_M, (_RECEIVERS, _WAVES, 2))
        self._phases = rng.uniform(0, 2 * np.pi, (_RECEIVERS, _WAVES))

    def scattered(self, count: int, samples: int) -> list[np.ndarray]:
        return list(self._rng.uniform(0, SIDE_M, (samples, count, 2)))

    def table(self, transmitters: list[np.ndarray], power_db: float = _POWER_DB) -> PowerTable:
        rng, rows = self._rng, []
        for places_m in transmitters:
            apart_m = np.hypot(
                np.linalg.norm(places_m[:, None] - self.receivers_m, axis=2), _HEIGHT_M
            )
            waves = np.cos(np.einsum("td,rwd->trw", places_m, self._waves) + self._phases)
            snr_db = (
                _SNR_AT_10_M_DB
                + self._gains_db
                - 10 * _EXPONENT * np.log10(apart_m / 10)
                + _SHADOW_DB * waves.sum(2) * (2 / _WAVES) ** 0.5
                + rng.normal(0, _FADING_DB, apart_m.shape)
                + rng.uniform(-power_db, power_db, (len(places_m), 1))
            )
            rows.append(10 * np.log10(1 + (10 ** (snr_db / 10)).sum(0)))
        power = np.array(rows) + rng.normal(self._floors_db, _WANDER_DB, np.shape(rows))
        places = np.broadcast_to(self.receivers_m, (*power.shape, 2))
        return PowerTable(
            list(range(len(rows))), [f"rx{r}" for r in range(_RECEIVERS)], power, places
        )


def play(seed: int, samples: int = _SAMPLES) -> tuple[list[list[Line] | None], list[np.ndarray]]:
    """What is found in one hall, after a survey of its grid with no silent sample; and the truth."""
    hall = Hall(seed)
    walked = list(hall.grid_m[:, None])
    calibration = calibrate(Survey.from_tables(hall.table(walked, 0), walked)).calibration
    truth = [places for count in (1, 2, 3) for places in hall.scattered(count, samples)]
    batches = TableLocator(hall.table(truth), calibration).lines()
    return [line["emitters"] for lines in batches for line in lines], truth


def study(seed: int, halls: int) -> Iterator[Findings]:
    found: list[list[Line] | None] = []
    truth: list[np.ndarray] = []
    for number in progress(range(halls), "halls"):
        own, true = play(1000 * seed + number)
        found, truth = found + own, truth + true
    rows = score_table(found, truth, ((0, SIDE_M), (0, SIDE_M)))
    yield Findings([Table("hall", f"{halls} simulated halls", rows)])
