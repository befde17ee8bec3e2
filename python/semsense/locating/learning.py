"""What a running node learns of its site from the tracks that it hears, with no survey.

Nobody knows where those tracks are. But only some patterns of power can come from any place at
all, and the receivers' gains, the exponent and the shadowing are those that make the patterns that
were heard likeliest. A known station's place is given, so it says more.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from semsense.dsp.jit import fast_kernel, kernel
from semsense.locating import likelihood as model
from semsense.locating import locator
from semsense.locating.arrivals import NO_ARRIVALS
from semsense.locating.likelihood import LANES, Readings, Scene, X, Y, f32
from semsense.locating.prior import FAR_SHARE, Prior

USUAL_SHADOWING_DB = 8.0  # a town's
REMEMBERED = 400  # tracks
# How far each is expected to be from the prior's: gains, where there is a calibration and where
# there is none; the exponent; and the shadowing's logarithm.
_CALIBRATED_DB, _UNCALIBRATED_DB, _EXPONENT_SPREAD, _SHADOWING_SPREAD = 2.0, 3.0, 0.3, 0.4
_PRIOR_RECEIVERS, _PRIOR_TRACKS = 1.5, 8.0  # what the usual gains' spread and far share count for
_TRUST = 0.7  # of a track's evidence, since several may share a mast
_DAMPING = 0.1  # the least share of the curvature that known places would give, in a step
_LONGEST_STEP = 4.0, 0.3, 0.25  # of a gain, the exponent, and the shadowing's logarithm
_SHORT_STEP = 0.04  # of the longest; after one so short, it has settled
_MOST_ROUNDS = 8  # after each growth
_GROWTH = 0.06  # the share of new tracks that is worth more rounds
_READINGS_A_TURN = 800
_NUDGE = 0.1  # for slopes by differences
# The last columns of a track's slopes, after one for each receiver's gain.
_EXPONENT, _SHADOWING = -2, -1


class Habits(NamedTuple):
    """How a site differs from its prior."""

    gain_db: np.ndarray  # added
    doubt_db: np.ndarray  # of that
    exponent: float = 0.0  # added
    shadowing: float = 1.0  # a factor
    far_share: float = FAR_SHARE  # of emitters that are beyond the area

    @classmethod
    def none(cls, receivers: int) -> "Habits":
        return cls(np.zeros(receivers), np.full(receivers, np.inf))

    def applied(self, prior: Prior) -> Prior:
        return replace(
            prior,
            gain_db=prior.gain_db + self.gain_db,
            gain_doubt_db=np.minimum(prior.gain_doubt_db, self.doubt_db),
            exponent=prior.exponent + self.exponent,
            shadowing_db=prior.shadowing_db * self.shadowing,
            far_share=self.far_share if prior.on_air else prior.far_share,
        )

    def differs(self, other: "Habits") -> bool:
        """By enough to work out every place again."""
        return bool(
            np.abs(self.gain_db - other.gain_db).max() > 1
            or np.std(self.gain_db - other.gain_db) > 0.3
            or abs(self.exponent - other.exponent) > 0.08
            or not np.allclose(self[-2:], other[-2:], rtol=0.08)
        )


class Learner:
    """Climbs the likelihood of the last few hundred tracks. A round over them makes one step."""

    def __init__(self, start: Habits, paths: bool = True) -> None:
        """A gain with a finite doubt should stay about so. Without `paths`, only gains are learned."""
        self.habits, count = start, len(start.gain_db)
        self._expected = np.r_[start.gain_db, start.exponent, np.log(start.shadowing)]
        self._spreads = np.r_[start.doubt_db, _EXPONENT_SPREAD, _SHADOWING_SPREAD]
        self._free = np.r_[np.ones(count, bool), paths, paths]
        self._readings = Readings(*np.full((3, REMEMBERED, count), np.nan))
        self._places_m = np.full((REMEMBERED, 2), np.nan)  # of known stations
        self._slopes, self._curvatures = np.zeros((2, REMEMBERED, count + 2))
        self._outside = np.zeros(REMEMBERED)
        self._rows: dict[int, int] = {}  # by track, the oldest first
        self._news = self._rounds = self._done = 0
        self._gains_spread_db: float | None = None

    def __len__(self) -> int:
        return len(self._rows)

    def hear(self, track: int, readings: Readings, place_m: tuple[float, float] | None) -> None:
        """`readings` are each [receivers]. Shadows stay, so a track teaches only once."""
        if track not in self._rows:
            row = len(self) if len(self) < REMEMBERED else self._rows.pop(next(iter(self._rows)))
            self._rows[track], self._news, self._places_m[row] = row, self._news + 1, np.nan
            self._slopes[row] = self._curvatures[row] = self._outside[row] = 0
            for kept, values in zip(self._readings, readings, strict=True):
                kept[row] = values
        row = self._rows[track]
        if (place_m is None) != np.isnan(self._places_m[row, 0]):
            self._places_m[row], self._news = place_m or np.nan, REMEMBERED
        if self._news >= _GROWTH * len(self):
            self._news, self._rounds = 0, _MOST_ROUNDS

    def forget(self, receiver: int, gain_db: float, doubt_db: float) -> None:
        """What this receiver heard no longer holds, and its gain is now about this."""
        self._readings.snr_db[:, receiver] = np.nan
        self._slopes[:, receiver] = self._curvatures[:, receiver] = 0
        self._expected[receiver], self._spreads[receiver] = gain_db, doubt_db
        gains_db, doubts_db = self.habits.gain_db.copy(), self.habits.doubt_db.copy()
        gains_db[receiver], doubts_db[receiver] = gain_db, doubt_db
        self.habits = self.habits._replace(gain_db=gains_db, doubt_db=doubts_db)

    @property
    def busy(self) -> bool:
        return self._rounds > 0

    def work(self, prior: Prior, receivers_m: np.ndarray) -> None:
        """A few milliseconds of it. `prior` is without the habits."""
        end = min(self._done + _READINGS_A_TURN // len(receivers_m) + 1, len(self))
        rows, now = slice(self._done, end), self.habits.applied(prior)
        scene = model.scene_of(now)
        self._slopes[rows], self._curvatures[rows], self._outside[rows] = _lessons(
            model.tabulate(now, receivers_m, self._readings.rows(rows)),
            scene,
            self._places_m[rows] - scene[:2],
        )
        self._done = end % len(self)
        if not self._done:
            self._rounds = self._rounds - 1 if self._step(prior) > _SHORT_STEP else 0

    def _step(self, prior: Prior) -> float:
        """Newton's, with the slopes' own scatter for the curvature. Gives its length."""
        habits, count = self.habits, len(self)
        slopes, curvature = self._slopes[:count] * self._free, self._curvatures[:count].sum(0)
        now = np.r_[habits.gain_db, habits.exponent, np.log(habits.shadowing)]
        # Gains of which nothing was known are taken to differ as much as they have turned out to.
        usual_db = _CALIBRATED_DB if prior.in_band else _UNCALIBRATED_DB
        alike = np.isinf(self._spreads)
        spread_db = np.maximum(self._gains_spread_db or usual_db, prior.gain_doubt_db)
        pull = np.where(alike, np.r_[spread_db * np.ones(len(now) - 2), 0, 0], self._spreads) ** -2
        own = pull + _TRUST * curvature * max(_DAMPING, len(now) / (len(now) + count))
        scatter = slopes - slopes.mean(0)
        system = scipy.sparse.linalg.LinearOperator(
            (len(now), len(now)), lambda v: _TRUST * (scatter @ v) @ scatter + own * v, dtype=float
        )
        uphill = (_TRUST * slopes.sum(0) - pull * (now - self._expected)) * self._free
        longest = np.repeat(_LONGEST_STEP, (len(now) - 2, 1, 1))
        step = scipy.sparse.linalg.cg(system, uphill, maxiter=50)[0].clip(-longest, longest)
        now += step
        doubt_db = (pull + _TRUST * (slopes**2).sum(0)) ** -0.5
        squares = (now**2 + doubt_db**2)[alike].sum() + _PRIOR_RECEIVERS * usual_db**2
        self._gains_spread_db = (squares / (alike.sum() + _PRIOR_RECEIVERS)) ** 0.5
        far = _TRUST * self._outside[:count].sum() + _PRIOR_TRACKS * FAR_SHARE
        self.habits = Habits(
            now[:_EXPONENT],
            doubt_db[:_EXPONENT],
            float(now[_EXPONENT].clip(1.2 - np.min(prior.exponent), 3)),
            float(np.exp(now[_SHADOWING].clip(-1.3, 1.3))),
            float(np.clip(far / (_TRUST * count + _PRIOR_TRACKS), 0.1, 0.6)),
        )
        return float(np.abs(step / longest).max())


@kernel()
def _lessons(
    tables: np.ndarray, scene: Scene, places_m: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each track: the slopes of its log evidence; the curvatures that those would have if its
    place were known; and its chance of being outside the area.
    """
    shape = len(tables), tables.shape[1] + 2
    slopes, curvatures, outside = np.zeros(shape), np.zeros(shape), np.zeros(len(tables))
    for e in range(len(tables)):
        heard = np.nonzero(model.usable(tables[e]))[0]
        if len(heard) < 2:
            continue
        table, picks = tables[e][heard], np.empty((locator.MASS + 1, LANES))
        if np.isnan(places_m[e, X]):
            cells = locator.search(table, scene, NO_ARRIVALS.copy())[0]
            outside[e] = locator.beyond(cells, scene).sum()
            _pick(cells, picks)
        else:
            picks[:] = scene.nearest_m
            picks[X], picks[Y] = places_m[e, X], places_m[e, Y]
        _slopes(table, scene, picks, heard, slopes[e], curvatures[e])
    return slopes, curvatures, outside


@fast_kernel
def _pick(cells: np.ndarray, picks: np.ndarray) -> None:
    """Cells that each stand for an equal share of the posterior."""
    i, held = 0, cells[locator.MASS, 0]
    for c in range(LANES):
        while held < (c + 0.5) / LANES and i < cells.shape[1] - 1:
            i += 1
            held += cells[locator.MASS, i]
        for row in range(len(picks)):
            picks[row, c] = cells[row, i]


@fast_kernel
def _slopes(
    table: np.ndarray,
    scene: Scene,
    picks: np.ndarray,
    heard: np.ndarray,
    slopes: np.ndarray,
    curvatures: np.ndarray,
) -> None:
    """The slope of the evidence is the mean slope of the likelihood, over the posterior."""
    work = model.workspace(table, scene)
    lanes, paths, _ = work
    for column in (_EXPONENT, _SHADOWING):
        for side in (-1, 1):
            nudged = table.copy()
            for m in range(len(table)):
                if column == _EXPONENT:
                    nudged[m, model.SLOPE] += side * _NUDGE * model.SLOPE_OF_EXPONENT
                else:
                    nudged[m, model.SHADOW] *= np.exp(2 * side * _NUDGE)
            locator.weigh(picks, 0, nudged, scene, work)
            slopes[column] += side * lanes[model.FIT].sum() / LANES / (2 * _NUDGE)
        curvatures[column] = len(table) / 2
    locator.weigh(picks, 0, table, scene, work)
    for m, r in enumerate(heard):
        for c in range(LANES):
            error, variance = model.error_of(paths, m, c, lanes[model.POWER, c])
            weight = model.weight_of(error, variance, f32(scene.tail_degrees)) / LANES
            slopes[r] -= weight * error
            curvatures[r] += weight
