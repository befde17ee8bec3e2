"""What the fusion node knows of its site: the file and calibration, and what receivers announce."""

import logging
import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from semsense.errors import SemsenseError
from semsense.geo import Origin
from semsense.inputs import lay_out, open_model
from semsense.locating.calibration import SAME_BAND, Calibration, FittedReceiver, Setup
from semsense.locating.learning import USUAL_SHADOWING_DB, Habits
from semsense.locating.prior import Prior, moved_m
from semsense.report.control import Health, Status
from semsense.report.frame import Frame, Kind
from semsense.site import Site
from semsense.sweep import Timeline
from semsense.values import Span

log = logging.getLogger(__name__)
_WANDER_M = 3.0
_USUAL_SIDE_M = 2000.0  # of a site that the default range of powers is for


class Knowledge:
    def __init__(self, site: Site) -> None:
        self._site, self.layout = site, lay_out(site)
        self._announcing = ~self.layout.placed
        if not (self.layout.origin or self.layout.placed.any()):
            raise SemsenseError(
                "no receiver has a position: give each x_m and y_m, or lat and lon. "
                "If they announce their own, add origin = { lat = ..., lon = ... }"
            )
        self._ppms = [site.radio_of(name).ppm or 0 for name in site.names]
        # What the site file leaves out, the first receiver supplies.
        self.sample_rate, self.center_hz = site.band.sample_rate, site.band.center_hz
        self.timeline = Timeline(site.sweep) if site.sweep else None
        self.step_hz: float | None = None  # of the interval at hand; `center_hz` is the home step's
        self.gains_db = [site.radio_of(name).total_gain_db for name in site.names]
        self.calibration = (
            Calibration.load(site.calibration_file) if site.calibration_file else None
        )
        if self.calibration and self.layout.origin and not (self.calibration.origin or site.origin):
            raise SemsenseError(
                "the site is in degrees and its calibration in metres; "
                "state where those metres start, as origin = { lat = ..., lon = ... }"
            )
        self.uncalibrated: dict[str, str] = {}  # and why
        self.habits = Habits.none(len(site.names))
        self._detects = open_model(site).manifest.detects
        self.recalled_tuning_hz: dict[str, float] = {}
        self.proven_hz: list[float] = []  # true frequencies whose clips correlate between receivers
        self._doubted: dict[int, tuple[float, float]] = {}  # announced positions
        self._stated: Prior | None = None
        self._prior: Prior | None = None
        self._away: Prior | None = None

    def hear(self, report: Frame) -> None:
        """A status or health frame that the gate admitted."""
        r = report.receiver
        if report.kind == Kind.HEALTH:
            gain_db = round(Health.unpack(report.payload).gain_db, 1)
            if not math.isnan(gain_db) and gain_db != self.gains_db[r]:
                self.gains_db[r], self._stated = gain_db, None
            return
        status = Status.unpack(report.payload)
        if not self.sample_rate or (self.center_hz is None and status.center_hz is not None):
            self.sample_rate = self.sample_rate or status.sample_rate
            self.center_hz = status.center_hz if self.center_hz is None else self.center_hz
            self._stated = None
        if status.lat_lon and status.lat_lon != self._doubted.get(r):
            self._place(r, status.lat_lon)

    def recall(self, logged: Site) -> None:
        """The reports that follow are from the site as it was tuned then."""
        self.sample_rate, self.center_hz = logged.band.sample_rate, logged.band.center_hz
        self.timeline = Timeline(logged.sweep) if logged.sweep else None
        for name in set(logged.names) & set(self._site.names):
            self._ppms[self._site.number(name)] = logged.radio_of(name).ppm or 0
        self._stated = None

    def setup(self, r: int) -> Setup:
        return Setup(
            gain_setting_db=self.gains_db[r],
            center_hz=self.center_hz,
            sample_rate=self.sample_rate,
            ppm=self._ppms[r],
        )

    @property
    def span(self) -> Span:
        return Span.around(self.step_hz or self.center_hz, self.sample_rate or 1)

    @cached_property
    def receivers_m(self) -> dict[str, tuple[float, float]]:
        """Of those that have a place."""
        places = zip(self._site.names, self.layout.positions_m.tolist(), strict=True)
        return {name: (x_m, y_m) for name, (x_m, y_m) in places if not math.isnan(x_m)}

    @property
    def origin(self) -> Origin | None:
        return self.layout.origin or (self.calibration.origin if self.calibration else None)

    @property
    def ignored_hz(self) -> np.ndarray:
        """Rows of edges."""
        span = self.span
        return (
            self._site.band.channels(span.width_hz, self.step_hz or self.center_hz)[1]
            * span.width_hz
            + span.center_hz
        )

    @property
    def tuning_hz(self) -> np.ndarray:
        """How much higher each receiver hears signals, by calibration, `ppm` or memory; else NaN."""
        tuning_hz = np.array(
            [self.recalled_tuning_hz.get(name, np.nan) for name in self._site.names]
        )
        for r, name in enumerate(self._site.names):
            # An oscillator's error holds even where a gain or a place has changed.
            fit = self.calibration and self.calibration.named(name)
            if fit and fit.tuning_ppm is not None and self.center_hz:
                tuning_hz[r] = (self._ppms[r] - fit.tuning_ppm) * 1e-6 * self.center_hz
            elif self._ppms[r] and self._site.receivers[r].driver:
                tuning_hz[r] = 0
        return tuning_hz * (self.step_hz / self.center_hz if self.step_hz and self.center_hz else 1)

    def learn(self, habits: Habits) -> None:
        if habits.differs(self.habits):
            self.habits, self._prior = habits, None

    @property
    def stated(self) -> Prior:
        """By the site file and the calibration alone."""
        if self._stated is None:
            prior = self._calibrated(self.calibration) if self.calibration else self._plain()
            self._stated, self._prior = prior.on_real_air() if self._detects else prior, None
        return self._stated

    @property
    def prior(self) -> Prior:
        """With what has been learned. It is the same object until something changes."""
        return self.prior_at(self.step_hz)

    def prior_at(self, freq_hz: float | None) -> Prior:
        """A calibration, and what is learned of antennas, hold only in the home step's band."""
        stated = self.stated
        if self._prior is None:
            self._prior, self._away = self.habits.applied(stated), None
        if self.is_home(freq_hz):
            return self._prior
        self._away = self._away or self._plain().on_real_air()
        return self._away

    def is_home(self, freq_hz: float | None) -> bool:
        home_hz = self.center_hz
        return (
            not (self.timeline and freq_hz and home_hz)
            or abs(freq_hz - home_hz) <= SAME_BAND * home_hz
        )

    def _plain(self) -> Prior:
        stated = self._site.propagation
        shadowing_db = USUAL_SHADOWING_DB if stated.shadowing_db is None else stated.shadowing_db
        prior = Prior(*self.layout.bounds_m, stated.exponent, shadowing_db, stated.snr_at_1km_db)
        if "snr_at_1km_db" in stated.model_fields_set:
            return prior
        # A hall's emitters would be far weaker at 1 km than a campus's, and a county's stronger.
        more_db = 10 * stated.exponent * math.log10(prior.side_m / _USUAL_SIDE_M)
        low_db, high_db = stated.snr_at_1km_db
        return replace(prior, snr_at_1km_db=(low_db + min(more_db, 0), high_db + max(more_db, 0)))

    def _calibrated(self, calibration: Calibration) -> Prior:
        calibration = self.calibration = calibration.seen_from(self.layout.origin)
        fits: list[FittedReceiver | None] = []
        before, self.uncalibrated = self.uncalibrated, {}
        for r, name in enumerate(self._site.names):
            setup, place_m = self.setup(r), self.layout.positions_m[r : r + 1]
            fit = calibration.match(name, place_m[self.layout.placed[r : r + 1]], setup)
            fits.append(None if isinstance(fit, str) else fit)
            if isinstance(fit, str):
                self.uncalibrated[name] = fit
                if before.get(name) != fit:
                    log.warning("receiver '%s' %s, so it counts as uncalibrated", name, fit)
        if not any(fits):
            return self._plain()
        x_m, y_m = self.layout.bounds_m
        prior = calibration.prior(fits)
        return replace(prior, x_m=x_m, y_m=y_m) if self._site.area else prior

    def _place(self, r: int, lat_lon: tuple[float, float]) -> None:
        name, old = self._site.names[r], self.layout.positions_m[r].copy()
        try:
            self.layout.place({r: lat_lon})
        except ValueError as error:
            log.warning("the position that receiver '%s' announces is not used: %s", name, error)
            self._doubted[r] = lat_lon
            return
        away_m = np.linalg.norm(self.layout.positions_m[r] - old)
        if self._announcing[r] and not away_m < _WANDER_M:
            self._stated = None
            vars(self).pop("receivers_m", None)
            return
        self.layout.positions_m[r] = old
        if away_m > moved_m(math.inf):
            log.warning(
                "receiver '%s' says that it is %.0f m from where this site file has it",
                name,
                away_m,
            )
            self._doubted[r] = lat_lon
