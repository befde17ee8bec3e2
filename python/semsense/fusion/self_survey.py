"""The fusion node's own survey of its site: it learns from tracks, and notices what changes."""

import logging
import zlib
from collections.abc import Mapping

import numpy as np

from semsense.fusion.knowledge import Knowledge
from semsense.fusion.memory import Memory
from semsense.locating.calibration import SAME_BAND
from semsense.locating.drift import Drift
from semsense.locating.learning import USUAL_SHADOWING_DB, Habits, Learner
from semsense.locating.likelihood import Readings
from semsense.site import Site
from semsense.values import Line

log = logging.getLogger(__name__)
FAILED_DB = -12.0  # a loss of sensitivity that never becomes the usual
_BACK_DB, _USUAL_AFTER_S = 3.0, 86400.0  # a change is told until it is this small, or this old
_RECALLED_DB = 1.5  # the least doubt of a gain from an earlier run
_STALE_TRACKS, _STALE_SHADOWING, _STALE_DB = 20, 1.6, 5.0


class SelfSurvey:
    def __init__(self, site: Site, known: Knowledge) -> None:
        self._names, self._known = site.names, known
        self._stated = site.propagation.shadowing_db is not None
        self.stations_m: Mapping[int, tuple[float, float]] = {}  # known stations, by track
        self._drift, self._heard, self._basis = Drift(), False, known.stated
        self._learner: Learner
        self._seen: Habits  # the last that the knowledge was given
        self._start(known.habits)
        # By receiver: when its sensitivity last changed, and by how much that is still told.
        self._changed_s: dict[str, float] = {}
        self._changes_db: dict[str, float] = {}
        self._stale: str | None = None

    def hear(self, track: int, pooled: Readings, now: Readings | None) -> None:
        """A track's readings, each [receivers]: all so far, and those of one whole interval."""
        self._learner.hear(track, pooled, self.stations_m.get(track))
        if now:
            self._drift.hear(track, now)
            self._heard = True

    def work(self, now_s: float) -> None:
        """Once an interval."""
        known, learner = self._known, self._learner
        heard, self._heard = self._heard, False
        if known.stated is not self._basis:
            self._follow_basis()
        for r, change_db in self._drift.changes_db().items() if heard else ():
            name = self._names[r]
            log.warning("receiver '%s' hears stations %+.0f dB from how it did", name, change_db)
            learner.forget(r, learner.habits.gain_db[r] + change_db, max(abs(change_db) / 3, 2))
            self._changed_s[name] = now_s
            self._changes_db[name] = round(self._changes_db.get(name, 0) + change_db, 1)
        self._changes_db = {
            name: own_db
            for name, own_db in self._changes_db.items()
            if own_db <= FAILED_DB
            or (abs(own_db) >= _BACK_DB and now_s - self._changed_s[name] < _USUAL_AFTER_S)
        }
        if learner.busy:
            learner.work(known.stated, known.layout.positions_m)
        if learner.habits is not self._seen:
            self._seen, self._stale = learner.habits, self._why_stale()
            known.learn(learner.habits)

    def notes(self) -> Line:
        """Keys of an output line; empty ones do not apply."""
        return {"sensitivity_change_db": dict(self._changes_db), "calibration_stale": self._stale}

    def memory(self) -> Line:
        habits = self._learner.habits
        gains = zip(self._names, habits.gain_db.tolist(), habits.doubt_db.tolist(), strict=True)
        return {
            "calibration": self._fingerprint(),
            "center_hz": self._known.center_hz,
            "gains_db": {
                name: [round(gain_db, 2), round(doubt_db, 2)]
                for name, gain_db, doubt_db in gains
                if np.isfinite(doubt_db)
            },
            **{key: round(getattr(habits, key), 3) for key in Habits._fields[2:]},
            "changed_s": dict(self._changed_s),
            "changes_db": dict(self._changes_db),
        }

    def recall(self, memory: Memory) -> None:
        """What was learned holds within one band, and over one calibration."""
        kept, habits = memory.habits, self._known.habits
        then_hz, now_hz = kept.get("center_hz"), self._known.center_hz
        if then_hz and now_hz and abs(now_hz - then_hz) > SAME_BAND * then_hz:
            kept = {}
        if kept and kept["calibration"] == self._fingerprint():
            gains = (kept["gains_db"].get(name, (0, np.inf)) for name in self._names)
            gain_db, doubt_db = np.array(list(gains), float).T
            habits = Habits(
                gain_db, doubt_db.clip(_RECALLED_DB), *(kept[key] for key in Habits._fields[2:])
            )
        elif memory.shadowing_db and not self._basis.in_band:
            habits = habits._replace(shadowing=memory.shadowing_db / USUAL_SHADOWING_DB)
        self._start(habits)
        self._changed_s = dict(kept.get("changed_s", {}))
        self._changes_db = {
            n: db for n, db in kept.get("changes_db", {}).items() if n in self._names
        }
        # A cable is most often changed while the node is off, so the old patterns are compared too.
        for track in memory.tracks if kept else ():
            levels = np.full((len(self._names), 3), np.nan)
            for r, name in enumerate(self._names):
                own = track.levels.get(name)
                if own and own["pooled_weight"] and track.last_s > self._changed_s.get(name, -1):
                    levels[r] = own["pooled_db"], own["below_db"], own["above_db"]
            self._drift.hear(track.number, Readings(*levels.T))

    def _start(self, habits: Habits) -> None:
        """A site file that states its shadowing fixes that and the exponent, unless it is calibrated."""
        paths = self._basis.in_band or not self._stated
        self._seen = habits = habits if paths else habits._replace(exponent=0.0, shadowing=1.0)
        self._learner = Learner(habits, paths)
        self._known.learn(habits)

    def _follow_basis(self) -> None:
        """A receiver's calibration has begun or ceased to hold, so what was added to it is void."""
        before, self._basis = self._basis, self._known.stated
        for r in np.flatnonzero(np.atleast_1d(before.gain_db != self._basis.gain_db)):
            self._learner.forget(r, 0.0, np.inf)

    def _fingerprint(self) -> int | None:
        if not (calibration := self._known.calibration):
            return None
        return zlib.crc32(str([own.gain_db for own in calibration.receivers]).encode())

    def _why_stale(self) -> str | None:
        habits, why = self._learner.habits, None
        if not self._basis.in_band or len(self._learner) < _STALE_TRACKS:
            return None
        gains_db = habits.gain_db[np.asarray(self._basis.gain_doubt_db) == 0]
        # Once said, it is said until well under the limit.
        slack = 0.85 if self._stale else 1
        if habits.shadowing > _STALE_SHADOWING * slack:
            why = "signals no longer fit its map of shadows"
        elif gains_db.std() > _STALE_DB * slack:
            why = "the receivers' sensitivities have moved"
        if why and not self._stale:
            log.warning("the calibration is stale: %s; survey again", why)
        return why
