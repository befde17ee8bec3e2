"""A calibration that knows its own error, from locating in blocks of the survey that it leaves out."""

from dataclasses import dataclass

import numpy as np
import scipy

from semsense.locating.calibration import Calibration, FittedReceiver
from semsense.locating.likelihood import LIMITED_DB, Readings
from semsense.locating.locator import RADIUS_SHARE, locate
from semsense.locating.path_loss import fit_path_loss, spreading_db
from semsense.survey.cochannel import Splitter
from semsense.survey.fitting import Survey, fit

BLOCK_M, FOLDS = 200.0, 5
_MOST_TRIED, _FEWEST_TRIED = 1200, 30
_FALSE_SECONDS = 0.065  # the share of single transmitters that may be counted as two
_LEAST_ODDS = 0.5
_MISPLACED_M = 300.0
_UNTRIED_RADIUS = 1.5


@dataclass(frozen=True)
class Calibrated:
    calibration: Calibration
    tried_m: np.ndarray  # [samples, 2]: those that were left out and then located
    errors_m: np.ndarray  # empty if the survey is too small to leave any out


def calibrate(survey: Survey) -> Calibrated:
    blocks = np.unique(np.floor(survey.places_m / BLOCK_M) @ (1, 1j), return_inverse=True)[1]
    enough = blocks.max() + 1 >= FOLDS and len(blocks) >= _FEWEST_TRIED
    folds = np.random.default_rng(0).permutation(blocks.max() + 1)[blocks] % FOLDS
    whole, *partial = fit(survey, [folds >= 0, *(folds != k for k in range(FOLDS * enough))])
    flagged = [r.model_copy(update={"flag": _flag(survey, r)}) for r in whole.receivers]
    whole = whole.model_copy(update={"receivers": flagged})
    if not enough:
        # Each gain holds the shadow of the few places that it came from, beside an emitter's own.
        whole = whole.model_copy(update={"radius_scale": _UNTRIED_RADIUS})
        return Calibrated(whole, np.empty((0, 2)), np.empty(0))

    tried, errors_m, radii_m, odds = [], [], [], []
    for k, calibration in enumerate(partial):
        prior = calibration.prior(
            [calibration.named(name) for name in survey.receivers], like_survey=True
        )
        rows = np.flatnonzero(folds == k)[:: len(folds) // _MOST_TRIED + 1]
        found = locate(prior, survey.receivers_m[rows], survey.readings.rows(rows))
        tried.append(survey.places_m[rows])
        errors_m.append(np.hypot(*(np.array(found[:2]) - tried[-1].T)))
        radii_m.append(found.radius_m)
        splitter = Splitter(prior, np.inf)
        for row in rows:
            odds += splitter.split(survey.receivers_m[row], survey.readings.rows(row)).odds
    tuned = {
        "radius_scale": round(
            float(np.quantile(np.concatenate(errors_m) / np.concatenate(radii_m), RADIUS_SHARE)), 3
        ),
        "another_odds": round(
            max(float(np.quantile([*odds, 0], 1 - _FALSE_SECONDS)), _LEAST_ODDS), 2
        ),
    }
    return Calibrated(
        whole.model_copy(update=tuned), np.concatenate(tried), np.concatenate(errors_m)
    )


def _flag(survey: Survey, receiver: FittedReceiver) -> str | None:
    """What looks wrong with a receiver, if anything."""
    r = survey.receivers.index(receiver.name)
    rows = np.flatnonzero(np.isfinite(survey.readings.snr_db[:, r]))
    rows = rows[:: len(rows) // 600 + 1]
    readings, places_m = (
        Readings(*(values[rows, r] for values in survey.readings)),
        survey.places_m[rows],
    )
    clear = (readings.below_db < readings.above_db + LIMITED_DB) & (readings.snr_db > 6)
    # One that was on for a small part of the survey may just have been far away.
    took_part = np.isfinite(survey.readings.snr_db[:, r]).mean() > 0.3
    stuck = np.ptp(places_m, axis=0).max() > BLOCK_M and np.ptp(readings.snr_db) < 3
    if took_part and (clear.mean() < 0.02 or stuck):
        return "looks deaf: it hardly ever hears the transmitter"
    if (
        receiver.place_m is None
        or clear.sum() < _FEWEST_TRIED
        or np.ptp(places_m, axis=0).min() < BLOCK_M
    ):
        return None

    def misfit(place_m: np.ndarray) -> float:
        spread_db = spreading_db(places_m - place_m)
        return fit_path_loss(
            spread_db, readings, np.ones(len(rows)), receiver.exponent
        ).shadowing_db

    # Where its readings peak is where it would have to be.
    loudest_m = np.median(places_m[np.argsort(-readings.snr_db)[: max(len(rows) // 30, 3)]], axis=0)
    if np.linalg.norm(loudest_m - receiver.place_m) > _MISPLACED_M:
        start = {
            "initial_simplex": loudest_m + np.array([(0, 0), (100, 0), (0, 100)]),
            "maxfev": 25,
        }
        better = scipy.optimize.minimize(misfit, loudest_m, method="Nelder-Mead", options=start)
        if (
            better.fun < 0.8 * misfit(np.array(receiver.place_m))
            and np.linalg.norm(better.x - receiver.place_m) > _MISPLACED_M
        ):
            return "looks misplaced: its readings fit x = {:.0f} m, y = {:.0f} m".format(*better.x)
    return None
