"""From the spectrum of each interval to the signals in it."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from semsense.models import Network
from semsense.receiver import proposals
from semsense.receiver.features import Framing
from semsense.receiver.proposals import CENTER, FLOOR_STRIDE, LOG_WIDTH, LOGIT, SHARE_DB
from semsense.receiver.stillness import Stillness
from semsense.sensing.remembered_floor import RISE_DB, RememberedFloor
from semsense.values import ALWAYS, DETECTION, RISEN, SLICES, Records, Report, Span

_SURE, _WARY = 0.9, 10  # after a less confident signal, the network looks so many times in a row
_ON = 0.25  # of a signal's strongest slice
_SLICE_BITS = 1 << np.arange(SLICES)
_WIDE_CELLS = 3  # under a signal this wide, the floor is taken from beside it
_SKIRTS = 0.8  # how far from its centre, in widths
_LEAST_RISEN, _WHOLE_BAND = 0.25, 0.45  # shares of the band; a filter may pass only half of it


def input_shapes(framing: Framing) -> dict[str, tuple[int, ...]]:
    """Of the network's inputs, as far as they may vary."""
    bins = framing.size + 2 * proposals.margin(framing.size)
    return {"levels_db": (1, SLICES, bins), "framing": (1,)}


class Detector:
    """It remembers its noise floor, so it serves one receiver, in order of time."""

    def __init__(self, network: Network, span: Span, framing: Framing) -> None:
        self._network, self._span, self._framing = network, span, framing
        self._bin_hz, margin = span.width_hz / framing.size, proposals.margin(framing.size)
        self._inputs = proposals.framing_input(framing.size, framing.frames, self._bin_hz)
        self._cells = slice(margin // FLOOR_STRIDE, -(-(margin + framing.size) // FLOOR_STRIDE))
        middles = (np.arange(self._cells.start, self._cells.stop) + 0.5) * FLOOR_STRIDE
        self._cell_bins = middles - margin - framing.size // 2  # from DC
        self.forget()

    def forget(self) -> None:
        """The gain has changed."""
        self._floor, self._still = RememberedFloor(), Stillness(self._framing.frames)
        self._found = self._floor_db = np.empty((0, 4))  # as the network last gave them
        self._looks = _WARY  # that it must still take before it may rest

    def reports(self, features: np.ndarray) -> Iterator[Report]:
        """`features` is [intervals, slices, bins] of power."""
        for slices in features:
            if not self._still.holds(slices, not self._looks):
                proposed, floor_db = self._network(
                    levels_db=proposals.padded_db(slices)[None], framing=self._inputs[None]
                )
                found = proposals.distinct(proposed[0], self._framing.size)
                # A new or doubtful signal is judged again, or a blip would be made to last.
                doubtful, new = any(found[:, LOGIT] < _SURE), len(found) != len(self._found)
                self._looks = max(self._looks - 1, _WARY * doubtful, new)
                self._found, self._floor_db = found, floor_db[0, self._cells]
            yield self._report(slices, self._found, self._floor_db)

    def _report(self, slices: np.ndarray, found: np.ndarray, now_db: np.ndarray) -> Report:
        centers, widths = found[:, CENTER].copy(), np.exp(found[:, LOG_WIDTH])
        wide = (widths > _WIDE_CELLS * FLOOR_STRIDE) & (found[:, LOGIT] > 0.5)
        covered = np.zeros(len(now_db), bool)
        edges = centers[wide, None] + widths[wide, None] * (-_SKIRTS, _SKIRTS)
        for first, end in np.searchsorted(self._cell_bins, edges).tolist():
            covered[first:end] = True
        if 0 < np.count_nonzero(covered) < len(covered):
            now_db = np.interp(self._cell_bins, self._cell_bins[~covered], now_db[~covered])
        above_db = self._floor.follow(now_db, covered, float(slices.sum()) / slices.size)
        usual_db, noise_db = (
            np.interp(centers, self._cell_bins, db) for db in (self._floor.floor_db, now_db)
        )

        powers = proposals.band_powers(slices, centers, widths)
        detections: Records = np.empty(len(found), DETECTION)
        detections["freq_hz"] = self._span.center_hz + centers * self._bin_hz
        detections["width_hz"], detections["confidence"] = widths * self._bin_hz, found[:, LOGIT]
        detections["power_db"] = (
            10 * np.log10(powers.sum(1) * (self._bin_hz / SLICES) + 1e-30)
            + found[:, SHARE_DB]
            - usual_db
        )
        bins = widths + 2 * proposals.LOBE + 1
        noise = bins * 10 ** (noise_db / 10)
        # The window spreads each independent value over two bins.
        deviation = noise / np.sqrt(self._framing.frames / len(slices) * bins / 2)
        _time_patterns(powers - noise[:, None], deviation, detections)
        if not self._floor.overloaded and len(risen := self._risen(above_db, covered)):
            detections = np.append(
                detections[detections["width_hz"] < risen["width_hz"] / 2], risen
            )
        rise_db = max(_median(np.sort(above_db), len(above_db)), 0)
        return Report(self._span, detections, len(detections), rise_db)

    def _risen(self, above_db: np.ndarray, covered: np.ndarray) -> Records:
        """A signal so wide that it can only be told from the floor by memory, if there is one."""
        risen = above_db > RISE_DB
        if np.count_nonzero(risen & ~covered) < _LEAST_RISEN * len(risen):
            return np.empty(0, DETECTION)
        low, high = np.quantile(self._cell_bins[risen], (0.02, 0.98)) * self._bin_hz
        span = Span(self._span.center_hz + low, self._span.center_hz + high)
        if span.width_hz > _WHOLE_BAND * self._span.width_hz > 6 * abs(low + high) / 2:
            span = self._span
        density_db = 10 * np.log10(10 ** (np.median(above_db[risen]) / 10) - 1)
        power_db = density_db + 10 * np.log10(span.width_hz)
        return np.array(
            [(span.center_hz, span.width_hz, power_db, RISEN, ALWAYS, -np.inf)], DETECTION
        )


def _time_patterns(excess: np.ndarray, deviation: np.ndarray, detections: Records) -> None:
    """`excess` is [signals, slices] over the noise, whose standard deviation in a slice is given."""
    ranked = np.sort(excess)
    most = ranked[:, -1]
    on = excess > np.minimum(_ON * most, most - 6 * deviation)[:, None]
    detections["on"], detections["rest_db"] = on @ _SLICE_BITS, -np.inf
    offs = SLICES - on.sum(1)
    for i in np.flatnonzero(offs > 1).tolist():
        levels, off = ranked[i].tolist(), int(offs[i])
        if (rest := _median(levels, off)) > 10 * deviation[i]:
            detections["rest_db"][i] = 10 * math.log10(rest * (SLICES - off) / sum(levels[off:]))


def _median(ranked: Sequence[float] | np.ndarray, count: int) -> float:
    """Of the first `count` of sorted values."""
    return float(ranked[(count - 1) // 2] + ranked[count // 2]) / 2
