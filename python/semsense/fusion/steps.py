"""What joins the steps of a sweep: signals on their borders, aliases, and receivers' spurs."""

from dataclasses import dataclass, replace

import numpy as np

from semsense.bands import TONE_HZ
from semsense.fusion.found import Found
from semsense.fusion.tracker import EAGER
from semsense.sweep import USABLE, Step, Sweep
from semsense.values import Report, Span

_STRAY_HZ = 6e3  # by which a signal's centre may cross a border from one visit to the next
_CLAIMED_ROUNDS = 100
_ALIKE, _WIDE_HZ = 4.0, 100e3  # two views of one signal: within this ratio of widths, or both wide
_SAME_OFFSET_HZ, _LOUDER_DB = 300.0, 15.0
_ALIASED = 0.38  # of the sample rate from the centre
_MOST_STEPS = 0.8  # of those visited, in which a spur shows


@dataclass
class _Claim:
    step: Step
    parts: dict[Step, Span]  # what each step sees of the signal
    last: int  # interval

    @property
    def band(self) -> Span:
        lows, highs = zip(*self.parts.values(), strict=True)
        return Span(min(lows), max(highs))

    def holds(self, band: Span) -> bool:
        narrow, wide = sorted((band.width_hz, self.band.width_hz))
        touch = (
            band.low_hz < self.band.high_hz + TONE_HZ and self.band.low_hz < band.high_hz + TONE_HZ
        )
        return touch and (narrow > _WIDE_HZ or wide < _ALIKE * (narrow + _STRAY_HZ))


class Borders:
    """A signal on a border stays with the step that listed it first, with all of its width."""

    def __init__(self, sweep: Sweep) -> None:
        self._sweep, self._claims = sweep, list[_Claim]()

    def own(self, step: Step, interval: int, found: Found) -> Found:
        """Only those of the step's emitters that are its own to list."""
        if not found.readings:
            return found
        oldest = interval - _CLAIMED_ROUNDS * len(self._sweep.round)
        self._claims = [claim for claim in self._claims if claim.last > oldest]
        table, kept = found.table.copy(), []
        for k, row in enumerate(table):
            band = Span.around(row["freq_hz"] - found.common_hz, row["width_hz"])
            reach = Span(band.low_hz - _STRAY_HZ, band.high_hz + _STRAY_HZ)
            if step.own.low_hz < reach.low_hz and reach.high_hz < step.own.high_hz:
                kept.append(k)
            elif step.own.low_hz < reach.high_hz and reach.low_hz < step.own.high_hz:
                claim = self._claim(step, band, interval)
                if claim.step == step:
                    cut = abs(band.center_hz - step.center_hz) + band.width_hz / 2
                    whole = claim.band if cut > USABLE * self._sweep.sample_rate else band
                    row["freq_hz"] = whole.center_hz + found.common_hz
                    row["width_hz"] = whole.width_hz
                    kept.append(k)
        return found._replace(table=table[kept], readings=found.readings.rows(kept))

    def _claim(self, step: Step, band: Span, interval: int) -> _Claim:
        claim = next((own for own in self._claims if own.holds(band)), None)
        if not claim:
            self._claims.append(claim := _Claim(step, {}, interval))
        claim.parts[step] = band
        if claim.step == step:
            claim.last = interval
        return claim


class Aliases:
    """A filter lets in a little of a strong signal from the next step, a sample rate from where it is."""

    def __init__(self, sweep: Sweep) -> None:
        self._rate = sweep.sample_rate
        self._heard: dict[
            Step, np.ndarray
        ] = {}  # at each one's last visit: rows of frequency and power

    def without(self, step: Step, found: Found) -> Found:
        if not found.readings:
            self._heard.pop(step, None)
            return found
        table, freqs_hz = found.table.copy(), found.table["freq_hz"] - found.common_hz
        powers_db = np.nanmax(found.readings.snr_db, 1, initial=-np.inf)
        self._heard[step] = np.c_[freqs_hz, powers_db]
        parents_hz, parents_db = np.concatenate(list(self._heard.values())).T
        at_edge = np.abs(freqs_hz - step.center_hz) > _ALIASED * self._rate
        misses_hz = np.abs(np.abs(freqs_hz[:, None] - parents_hz) - self._rate)
        fits = (misses_hz < _STRAY_HZ) & (powers_db[:, None] < parents_db - _LOUDER_DB)
        # Its parent's step may not have been visited yet, so it waits for a second visit.
        table["confidence"][at_edge] = np.minimum(table["confidence"][at_edge], EAGER)
        kept = np.flatnonzero(~(at_edge & fits.any(1)))
        return found._replace(table=table[kept], readings=found.readings.rows(kept))


class OwnLines:
    """A line that stays at one offset from the centre, step after step, is the receiver's own."""

    def __init__(self) -> None:
        self._tones: dict[int, dict[Step, np.ndarray]] = {}  # by receiver; rows of offset and power

    def without(self, receiver: int, step: Step, report: Report) -> Report:
        found, seen = report.detections, self._tones.setdefault(receiver, {})
        tones = np.flatnonzero((found["width_hz"] < TONE_HZ) & np.isfinite(found["power_db"]))
        offsets_hz, powers_db = found["freq_hz"][tones] - step.center_hz, found["power_db"][tones]
        seen[step] = np.c_[offsets_hz, powers_db]
        others = [own for at, own in seen.items() if at != step]
        if not (others and len(tones)):
            return report
        elsewhere = sum(
            (
                (np.abs(offsets_hz[:, None] - own[:, 0]) < _SAME_OFFSET_HZ)
                & (powers_db[:, None] < own[:, 1] + _LOUDER_DB)
            ).any(1)
            for own in others
        )
        spurs = tones[elsewhere >= _MOST_STEPS * len(others)]
        return replace(report, detections=np.delete(found, spurs), heard=report.heard - len(spurs))
