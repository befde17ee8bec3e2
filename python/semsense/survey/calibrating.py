"""A calibration that knows its own error, from locating in blocks of the survey that it leaves out."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy

from semsense.dsp.jit import on_every_core
from semsense.locating.calibration import Calibration, FittedReceiver
from semsense.locating.likelihood import Readings
from semsense.locating.locator import RADIUS_SHARE, locate, misfits
from semsense.locating.path_loss import Usual, fit_path_loss
from semsense.locating.prior import Prices, Prior
from semsense.locating.several import Counter, priced
from semsense.survey import levels
from semsense.survey.fitting import Survey, fit

FOLDS = 5
_BLOCK, _MISPLACED = 0.095, 0.14  # in sides of the survey, and of the site
_MOST_TRIED, _FEWEST_TRIED = 1200, 30
# For one, two and three transmitters: how many samples are counted, and how common each is taken to be.
_COUNTED, _COMMON = (400, 250, 100), (1.0, 0.6, 0.35)
_PRICE_BOUNDS = (0, 8), (0, 8), (0.3, 1.5)
# The shares of left-out singles that count as one: at least, and where twos can spare it.
_SINGLES_RIGHT = 0.95, 0.975
_TWOS_MISSED = 0.4  # the share of twos that can be spared
_SAMPLED_AGAIN = (0.2, 4), (0.09, 32)  # in turn: a share of the singles, and how often
_USUAL_PRICES_WEIGHT = 0.004
_UNTRIED_RADIUS, _MOST_HELD = 1.5, 0.95


@dataclass(frozen=True)
class Calibrated:
    calibration: Calibration
    block_m: float
    tried_m: np.ndarray  # [samples, 2]: those that were left out and then located
    errors_m: np.ndarray  # empty if the survey is too small to leave any out
    counted: tuple[float, ...] = ()  # the share of ones, twos and threes that were counted right


def calibrate(survey: Survey) -> Calibrated:
    block_m = _BLOCK * survey.walked_m
    blocks = np.floor((survey.places_m - survey.places_m.min(0)) / block_m).astype(int)
    folds = blocks @ (1, 2) % FOLDS  # a block that is left out keeps all of its neighbours
    enough = len(np.unique(folds)) == FOLDS and len(folds) >= _FEWEST_TRIED
    whole, *parted = fit(survey, [folds >= 0, *(folds != k for k in range(FOLDS * enough))])
    flagged = [r.model_copy(update={"flag": _flag(survey, r)}) for r in whole.receivers]
    whole = whole.model_copy(update={"receivers": flagged})
    if not enough:
        # Each gain holds the shadow of the few places that it came from, beside an emitter's own.
        whole = whole.model_copy(update={"radius_scale": _UNTRIED_RADIUS})
        return Calibrated(whole, block_m, np.empty((0, 2)), np.empty(0))

    def priors(**changes: float) -> list[Prior]:
        changed = (own.model_copy(update=changes) for own in parted)
        return [own.prior(list(map(own.named, survey.receivers)), True) for own in changed]

    order = np.random.default_rng(0).permutation(len(folds))
    left_out = [order[folds[order] == k][: _MOST_TRIED // FOLDS] for k in range(FOLDS)]
    scale = _shadowing_scale(survey, priors(), left_out)
    tried = list(zip(priors(shadowing_scale=scale), left_out, strict=True))
    x_m, y_m, radii_m = np.hstack(
        [
            locate(own, survey.receivers_m[rows], survey.readings.rows(rows))[:3]
            for own, rows in tried
        ]
    )
    tried_m = survey.places_m[np.concatenate(left_out)]
    errors_m = np.hypot(x_m - tried_m[:, 0], y_m - tried_m[:, 1])
    prices, counted = _prices(survey, tried)
    # Errors in one block go together, so one more block is needed beyond those that are seen.
    share = min(RADIUS_SHARE * (1 + 1 / len(np.unique(blocks, axis=0))), _MOST_HELD)
    radius_scale = round(float(np.quantile(errors_m / radii_m, share)), 3)
    tuned = {"shadowing_scale": scale, "radius_scale": radius_scale, "prices": prices}
    return Calibrated(whole.model_copy(update=tuned), block_m, tried_m, errors_m, counted)


def _shadowing_scale(survey: Survey, priors: list[Prior], left_out: list[np.ndarray]) -> float:
    """How far readings that were left out are from the maps, over what the maps expect."""
    squares = freedom = 1.0
    for prior, rows in zip(priors, left_out, strict=True):
        readings = survey.readings.rows(rows)
        excess = misfits(prior, survey.receivers_m[rows], readings, survey.places_m[rows])[1]
        squares += np.nansum(np.minimum(excess**2, 9))
        freedom += (np.isfinite(excess).sum(1) - 1).clip(0).sum()
    return round(max(float(squares / freedom) ** 0.5, 0.2), 3)


def _prices(
    survey: Survey, tried: list[tuple[Prior, np.ndarray]]
) -> tuple[Prices, tuple[float, ...]]:
    """Those that give the truest odds for samples which were left out, and sums of two and of three.

    Also the share of each that they count right.
    """
    cases = [list[Callable[..., np.ndarray]]() for _ in _COUNTED]
    for prior, rows in tried:
        counter = Counter(prior, Prices())
        for more, most in enumerate(_COUNTED):
            for first in range(min(most // FOLDS, len(rows) - more)):
                readings = _together(survey, rows[first : first + more + 1])
                if not levels.is_silent(readings):
                    receivers_m = survey.receivers_m[rows[first]]
                    cases[more].append(partial(counter.log_evidence, receivers_m, readings))
    if not all(cases):
        return Prices(), ()
    stacked = [(more, np.array(on_every_core(own))) for more, own in enumerate(cases)]
    # The few singles that look most like two set a least price, so they are weighed more exactly.
    singles = stacked[0][1]
    for share, runs in _SAMPLED_AGAIN:
        again = np.argsort(singles[:, 0] - singles[:, 1])[: math.ceil(share * len(singles))]
        singles[again] = on_every_core(partial(cases[0][k], runs) for k in again)

    def surprise(values: np.ndarray) -> float:
        fits = [priced(own, Prices(*values))[:, more].mean() for more, own in stacked]
        return _USUAL_PRICES_WEIGHT * ((values - Prices()) ** 2).sum() - np.dot(fits, _COMMON)

    found = scipy.optimize.minimize(surprise, Prices(), bounds=_PRICE_BOUNDS)
    prices = Prices(*found.x.round(3).tolist())
    # A ghost is worse than a miss. Some are put up with, but only to count most twos right.
    ones, twos = (priced(own, Prices(0, prices.further)) for _, own in stacked[:2])
    low, high = (_price_at(ones, share) for share in _SINGLES_RIGHT)
    least = min(max(_price_at(twos, _TWOS_MISSED), low), high)
    prices = prices._replace(second=max(prices.second, round(least, 3)))
    return prices, tuple(np.mean(priced(own, prices).argmax(1) == more) for more, own in stacked)


def _price_at(odds: np.ndarray, share: float) -> float:
    """The price of a second at which this share counts as one. A mean of quantiles is steadier than one."""
    shares = share + np.linspace(-0.015, 0.015, 9)
    return float(np.quantile(odds[:, 1:].max(1) - odds[:, 0], shares).mean())


def _together(survey: Survey, rows: np.ndarray) -> Readings:
    """As if these samples' transmitters had been on at once, at the receivers that stood still."""
    snr_db, below_db, above_db = readings = survey.readings.rows(rows)
    powers = 10 ** (snr_db / 10)
    signals, every = powers * (1 - readings.limit), np.arange(snr_db.shape[1])
    loudest = np.nan_to_num(signals).argmax(0), every
    total_db = 10 * np.log10(signals.sum(0) - signals[loudest] + powers[loudest])
    moved = np.ptp(survey.receivers_m[rows], axis=0).max(1) > survey.side_m / 100
    return Readings(np.where(moved, np.nan, total_db), below_db[loudest], above_db[loudest])


def _flag(survey: Survey, receiver: FittedReceiver) -> str | None:
    """What looks wrong with a receiver, if anything."""
    r = survey.receivers.index(receiver.name)
    rows = np.flatnonzero(np.isfinite(survey.readings.snr_db[:, r]))
    rows = rows[:: len(rows) // 600 + 1]
    readings, places_m = (
        Readings(*(values[rows, r] for values in survey.readings)),
        survey.places_m[rows],
    )
    clear = readings.limit < 0.01
    # One that was on for a small part of the survey may just have been far away.
    took_part = np.isfinite(survey.readings.snr_db[:, r]).mean() > 0.3
    block_m, misplaced_m = _BLOCK * survey.side_m, _MISPLACED * survey.side_m
    stuck = np.ptp(places_m, axis=0).max() > block_m and np.ptp(readings.snr_db) < 3
    if took_part and (clear.mean() < 0.02 or stuck):
        return "looks deaf: it hardly ever hears the transmitter"
    if (
        receiver.place_m is None
        or clear.sum() < _FEWEST_TRIED
        or np.ptp(places_m, axis=0).min() < block_m
    ):
        return None

    def misfit(place_m: np.ndarray) -> float:
        usual = Usual(survey.side_m, receiver.exponent, receiver.rise_m, receiver.shadowing_db)
        return fit_path_loss(places_m - place_m, readings, np.ones(len(rows)), usual).shadowing_db

    # Where its readings peak is where it would have to be.
    loudest_m = np.median(places_m[np.argsort(-readings.snr_db)[: max(len(rows) // 30, 3)]], axis=0)
    if np.linalg.norm(loudest_m - receiver.place_m) > misplaced_m:
        start = {
            "initial_simplex": loudest_m + np.array([(0, 0), (1, 0), (0, 1)]) * block_m / 2,
            "maxfev": 25,
        }
        better = scipy.optimize.minimize(misfit, loudest_m, method="Nelder-Mead", options=start)
        if (
            better.fun < 0.8 * misfit(np.array(receiver.place_m))
            and np.linalg.norm(better.x - receiver.place_m) > misplaced_m
        ):
            return "looks misplaced: its readings fit x = {:.0f} m, y = {:.0f} m".format(*better.x)
    return None
