"""What the fusion node remembers of one receiver's signals.

It fills in those that a crowded report left out, and knows which have always been there.
"""

import numpy as np

from semsense import bands
from semsense.dsp.jit import kernel
from semsense.dsp.sorting import order
from semsense.values import DETECTION, Records, Report

SIGNAL = np.dtype(
    [
        *DETECTION.descr,
        ("receiver", "i8"),
        ("tuned_hz", "f8"),  # its frequency with the receiver's tuning error taken off
        ("run", "i8"),  # intervals for which it has been on; 0 if it is off
        ("stale", "i8"),  # reports since one listed it
        ("absent", "f8"),  # the share of the time that it has not been there
        ("widest_hz", "f8"),  # lately
        ("change_db", "f8"),  # since it was last listed
        ("least_db", "f8"),  # the lowest power that it was listed with before
    ]
)
KEYED = 0.05  # a signal that has been absent for more than this share of the time is keyed
_REMEMBERED, _MOST = 600, 2000  # reports, and signals
_LONGEST_MEMORY = 3000  # reports
_ROUNDS = 3  # of a crowded receiver's turns, for which a signal that is not listed again is held
_NARROWING, _COVERED_DB = 0.99, 6.0
_DRIFT_DB = 0.01  # of a spur, in each report


@kernel()
def is_steady_tone(signals: Records) -> np.ndarray:
    """Each that has always been there, and never modulated: a spur, or a bare carrier."""
    return (signals.widest_hz < bands.TONE_HZ) & (signals.absent < KEYED)


class Ledger:
    def __init__(self, receiver: int) -> None:
        self._receiver = receiver
        self.known: Records = np.empty(0, SIGNAL)
        self._room = self.known  # holds `known`, and has room for more
        self.reports = 0
        self.unknown = 0  # signals that the receiver hears, and has not listed yet
        self._interval = 0

    def take(self, interval: int, report: Report) -> np.ndarray:
        """The signals that are on."""
        elapsed = min(max(interval - self._interval, 1), 1000)
        self._interval, self.reports = interval, self.reports + 1
        count, listed = len(self.known), report.detections
        if count + len(listed) > len(self._room):
            self._room = np.zeros(2 * (count + len(listed)), SIGNAL)
            self._room["receiver"] = self._receiver
            self._room[:count] = self.known
        count = _update(
            self._room, count, listed, report.heard, report.rise_db, self.reports, elapsed
        )
        self.known = self._room[:count]
        on = self.known.compress(self.known["run"] > 0)
        self.unknown = max(report.heard - len(on), 0)
        return on


@kernel()
def _update(
    known: Records,
    count: int,
    listed: Records,
    heard: int,
    rise_db: float,
    reports: int,
    elapsed: int,
) -> int:
    """`known` has `count` rows in use, and room for each of `listed`. Gives the new count."""
    left_out = heard
    pairs = bands.pair_up(known[:count], listed)
    for row in range(count):  # as a slice, this would take four seconds to compile
        known[row].stale += 1
    for detection, row in zip(listed, pairs):  # noqa: B905
        if detection.power_db == -np.inf:
            if row >= 0:
                known[row].run = 0
            continue
        if row < 0:
            row, count = count, count + 1
            known[row].run = known[row].widest_hz = 0
            known[row].least_db = known[row].power_db = detection.power_db
            # One that had to wait for its turn may have been there all along.
            waited = len(listed) < heard and reports <= _ROUNDS * heard / len(listed)
            known[row].absent = 0.0 if waited else 1.0 * (reports > 1)
        signal, left_out = known[row], left_out - 1
        signal.change_db = detection.power_db - signal.power_db if signal.run else 0.0
        if signal.change_db > _COVERED_DB and signal.widest_hz < bands.TONE_HZ:
            signal.run = 0  # something has come on over a spur
        signal.least_db = min(signal.least_db + _DRIFT_DB, signal.power_db)
        signal.widest_hz = max(signal.widest_hz * _NARROWING, detection.width_hz)
        signal.freq_hz, signal.width_hz = detection.freq_hz, detection.width_hz
        signal.power_db, signal.confidence = detection.power_db, detection.confidence
        signal.on, signal.rest_db = detection.on, detection.rest_db
        signal.run, signal.stale = signal.run + elapsed if signal.run else 1, 0

    longest = _ROUNDS * heard / max(len(listed), 1) + 10
    freshest = order(known.stale[:count], 1.0)
    for row in freshest:
        signal = known[row]
        if signal.stale and signal.run:
            held = left_out > 0 and signal.stale < longest
            signal.run, left_out = (signal.run + elapsed) * held, left_out - held
        if signal.run or rise_db < 1:  # noise hides a spur, which has not gone for that
            signal.absent += ((signal.run == 0) - signal.absent) / min(reports, _LONGEST_MEMORY)
    oldest = _REMEMBERED
    if count > _MOST:
        oldest = min(oldest, max(known[freshest[_MOST]].stale, 1))
    kept = 0
    for row in range(count):
        if known[row].stale < oldest:
            known[kept], kept = known[row], kept + 1
    return kept
