"""Which of the signals that a receiver hears are worth a clip."""

from typing import NamedTuple

import numpy as np

from semsense import bands
from semsense.inputs.clocks import references
from semsense.site import Site
from semsense.site.band import CHANNEL_HZ, edges_hz
from semsense.values import Span

_MOST_REFERENCES, _MOST_TARGETS = 3, 8
_SURE, _PLAIN = 0.3, 0.8
_WORST_PPM = 60.0
_ON_FREQUENCY_HZ = 2.5e3
_SAME_CHANNEL_HZ, _OUTSHONE_DB = 10e3, 6.0
_LEAST_HALF_HZ, _HALF_WIDTHS = 5e3, 0.7  # a clip's reach on each side: at least, and in widths
_LEAST_ROOM_HZ = 1.5e3  # that a neighbour leaves it
_LOUD_DB = -20.0  # a neighbour at this level or above would put its own delay into the clip


class Signal(NamedTuple):
    freq_hz: float
    half_hz: float  # how far to each side a clip of it reaches
    power_db: float  # over the noise in 1 Hz
    is_tone: bool

    def outshines(self, other: "Signal") -> bool:
        """Whether the other is a faint line on this one's channel, as a receiver's spur is."""
        near = abs(other.freq_hz - self.freq_hz) < _SAME_CHANNEL_HZ
        return other.is_tone and near and self.power_db > other.power_db + _OUTSHONE_DB

    def is_at(self, freq_hz: float) -> bool:
        return abs(freq_hz - self.freq_hz) < max(self.half_hz / 2, _ON_FREQUENCY_HZ)


class Wanted(NamedTuple):
    targets: list[Signal]  # to be located
    references: list[Signal]  # in the order of the site file
    watched: list[Signal]


class Chooser:
    """With nothing watched, a replay times every signal: it has no link to spare."""

    def __init__(self, site: Site, span: Span) -> None:
        self._watch = edges_hz(site.band.watch)
        self._everything = not (site.live or site.band.watch)
        stated = [s.freq_hz for s in references(site) if span.low_hz < s.freq_hz < span.high_hz]
        self._stations_hz = np.array(list(dict.fromkeys(stated)))
        self._shared_hz = [hz for hz in self._stations_hz if stated.count(hz) > 1]
        self._reach_hz = max(_WORST_PPM * 1e-6 * span.center_hz, CHANNEL_HZ / 2)
        self._shift_hz = 0.0

    def choose(self, detections: np.ndarray) -> Wanted:
        sure = _whole(detections)
        freqs_hz, widths_hz = sure["freq_hz"], sure["width_hz"]
        stations = self._stations(sure)
        watched = bands.on_channels(freqs_hz, widths_hz, self._watch)
        watched |= bands.on_channels(freqs_hz - self._shift_hz, widths_hz, self._watch)
        others = np.full(len(sure), self._everything)
        others[stations] = [self.takes_turns(hz) and self._everything for hz in freqs_hz[stations]]
        targets = np.flatnonzero(watched | others)
        targets = targets[np.argsort(freqs_hz[targets])][:_MOST_TARGETS]
        signals = {k: _signal(sure, k) for k in targets}
        signals = {
            k: own
            for k, own in signals.items()
            if not any(other.outshines(own) for other in signals.values())
        }
        return Wanted(
            list(signals.values()),
            [_signal(sure, k) for k in stations[:_MOST_REFERENCES]],
            [own for k, own in signals.items() if watched[k]],
        )

    def near(self, detections: np.ndarray, freq_hz: float) -> Signal | None:
        """The signal on a frequency that the fusion node names."""
        sure = _whole(detections)
        away = np.abs(sure["freq_hz"] - freq_hz) / np.maximum(sure["width_hz"], CHANNEL_HZ)
        return _signal(sure, int(away.argmin())) if len(sure) and away.min() < 0.5 else None

    def takes_turns(self, freq_hz: float) -> bool:
        """Whether several known stations use this channel."""
        return any(abs(freq_hz - self._shift_hz - hz) < CHANNEL_HZ / 2 for hz in self._shared_hz)

    def _stations(self, sure: np.ndarray) -> list[int]:
        """Their signals. The shift that puts most of them on a signal is this receiver's tuning error."""
        away_hz = sure["freq_hz"] - self._stations_hz[:, None]
        # A far one must be modulated: every receiver has spurs.
        near = np.minimum(np.abs(away_hz), np.abs(away_hz - self._shift_hz)) < _ON_FREQUENCY_HZ
        modulated = (sure["width_hz"] > bands.TONE_HZ) & (sure["confidence"] > _PLAIN)
        shifts_hz = away_hz[near | (modulated & (np.abs(away_hz) < self._reach_hz))]
        if not len(shifts_hz):
            return []
        shifts_hz = shifts_hz[np.argsort(np.abs(shifts_hz))]
        slack_hz = np.maximum(sure["width_hz"] / 4, _ON_FREQUENCY_HZ)
        misses = np.abs(away_hz - shifts_hz[:, None, None]) / slack_hz  # [shift, station, signal]
        best = int((misses.min(2) < 1).sum(1).argmax())
        self._shift_hz = float(shifts_hz[best])
        return list(dict.fromkeys(int(own.argmin()) for own in misses[best] if own.min() < 1))


def _whole(detections: np.ndarray) -> np.ndarray:
    """Those that are sure, and are not just a line in a stronger signal."""
    sure = detections[detections["confidence"] > _SURE]
    inside = np.abs(sure["freq_hz"][:, None] - sure["freq_hz"]) < sure["width_hz"] / 2
    return sure[~(inside & (sure["power_db"][:, None] < sure["power_db"])).any(1)]


def _signal(sure: np.ndarray, k: int) -> Signal:
    own = sure[k]
    gaps_hz = np.abs(sure["freq_hz"] - own["freq_hz"]) - _HALF_WIDTHS * sure["width_hz"]
    loud = (gaps_hz > own["width_hz"] / 2) & (sure["power_db"] > own["power_db"] + _LOUD_DB)
    half_hz = max(_HALF_WIDTHS * own["width_hz"], _LEAST_HALF_HZ)
    half_hz = max(min([half_hz, *gaps_hz[loud]]), _LEAST_ROOM_HZ)
    is_tone = bool(own["width_hz"] <= bands.TONE_HZ)
    return Signal(float(own["freq_hz"]), float(half_hz), float(own["power_db"]), is_tone)
