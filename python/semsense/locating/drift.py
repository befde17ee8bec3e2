"""Notices a receiver that hears fixed stations otherwise than it did, as when its antenna fails."""

import numpy as np

from semsense.locating.likelihood import Readings

_CHANGE_DB = 4.0  # the least that counts
_STILL_DB = 2.0  # how far most receivers' levels may move, for a station that has not
_DOUBTFUL_DB = 4.0  # a reading's scale, as when its receiver clips
_FEWEST_RECEIVERS, _FEWEST_STATIONS, _ASKED = 4, 3, 6  # the last stations heard are asked
_SMALL_SITE = 6  # with fewer receivers, two stations may pass for one, and more must agree
_REMEMBERED = 1024  # tracks


class Drift:
    """Compares each track's levels with those that it first had. Its own power may change."""

    def __init__(self) -> None:
        self._first: dict[int, np.ndarray] = {}  # by track: [3, receivers], as Readings
        self._moves_db: dict[int, np.ndarray] = {}  # by track, the latest last; NaN if unknown

    def hear(self, track: int, readings: Readings) -> None:
        """`readings` are each [receivers]."""
        now = np.array(readings)
        now[0, readings.above_db > _DOUBTFUL_DB] = np.nan
        first = self._first.pop(track, now)
        first = self._first[track] = np.where(np.isnan(first[0]), now, first)
        if len(self._first) > _REMEMBERED:
            del self._first[next(iter(self._first))]
        was, is_plain, move_db = Readings(*first).plain, Readings(*now).plain, now[0] - first[0]
        both = was & is_plain
        if np.array_equal(first, now, equal_nan=True) or both.sum() < _FEWEST_RECEIVERS - 1:
            return
        move_db -= np.median(move_db[both])
        self._moves_db.pop(track, None)
        if np.mean(np.abs(move_db[both]) < _STILL_DB) < 0.7:
            self._first[track] = now
            return
        # A limit tells of a change only if it is on the other side of the level.
        told = both | (was & (move_db < -_CHANGE_DB)) | (is_plain & (move_db > _CHANGE_DB))
        self._moves_db[track] = np.where(told, move_db, np.nan)
        if len(self._moves_db) > 4 * _ASKED:
            del self._moves_db[next(iter(self._moves_db))]

    def changes_db(self) -> dict[int, float]:
        """By receiver, those that nearly all of the last few stations show. Each is given once."""
        if len(self._moves_db) < _FEWEST_STATIONS:
            return {}
        moves_db, changes_db = np.array(list(self._moves_db.values())), {}
        fewest = _FEWEST_STATIONS + 2 * (moves_db.shape[1] < _SMALL_SITE)
        for r in np.flatnonzero((np.abs(moves_db) > _CHANGE_DB).sum(0) >= fewest).tolist():
            own = moves_db[np.isfinite(moves_db[:, r]), r][-_ASKED:]
            agree = own[own * np.sign(np.median(own)) > _CHANGE_DB]
            if len(agree) >= max(fewest, len(own) - 1):
                changes_db[r] = float(np.median(agree))
                for kept in self._first.values():
                    kept[0, r] = np.nan
                for kept in self._moves_db.values():
                    kept[r] = np.nan
        return changes_db
