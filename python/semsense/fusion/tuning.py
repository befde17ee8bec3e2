"""Each receiver's tuning error, learned from the signals that it shares with others.

Every pair of like signals at two receivers votes for the shift between them. Shared signals show
only how receivers differ; the true frequency is taken from those that are known or that agree.
"""

import math

import numpy as np

from semsense import bands
from semsense.bands import TONE_HZ
from semsense.dsp.jit import kernel
from semsense.dsp.sorting import order, rank
from semsense.fusion.carrier import carrier
from semsense.fusion.ledger import KEYED
from semsense.values import Records, Span

WORST_PPM = 120.0  # between two receivers
_UNKNOWN_CENTER_HZ = 450e6
_STEPS = 400  # on each side of no error
_REFERENCES = 4
_SETTLED, _MARGIN = 0.4, 0.3  # votes that place a receiver, and by which another shift must win
_STATED = 3.0  # votes for a tuning error that the site or its calibration gives
_KEEP = 0.9995  # of the votes, in each interval that has any
_OLD, _OLD_EVERY = 8, 4  # a signal that has run this long votes in one interval of so many
_AGREEING_PPM = 3.0
_SAME_SHIFT_HZ = 600.0


class Tuning:
    def __init__(self, span: Span, stated_hz: np.ndarray) -> None:
        """`stated_hz` is how much higher each receiver hears signals, or NaN if that is unknown."""
        center_hz = span.center_hz or _UNKNOWN_CENTER_HZ
        self._span, self._ppm_hz = span, center_hz * 1e-6
        self._reach_hz = max(min(WORST_PPM * self._ppm_hz, span.width_hz / 3), 100.0)
        self._stated_hz, self.shifts_hz = stated_hz, np.nan_to_num(stated_hz)
        self.settled = np.isfinite(stated_hz)
        self._placed = self.settled.copy()  # also by a carrier alone
        self._step_hz = 2 * self._reach_hz / _STEPS
        self._votes = np.zeros((len(stated_hz), 2 * _STEPS + 1))
        for r in np.flatnonzero(self.settled):  # broadly, since a calibration may be a few kHz off
            _vote(
                self._votes[r],
                _STEPS + stated_hz[r] / self._step_hz,
                1 + 4e3 / self._step_hz,
                _STATED,
            )
        self.common_hz = 0.0  # what is left in all frequencies once the shifts are taken off

    def correct(self, signals: Records, reports: np.ndarray) -> None:
        """Sets `tuned_hz` of an interval's signals, which are in order of receiver.

        `reports` counts those of each receiver so far, or is 0 where this interval has none.
        """
        weights, steady = _weights(signals, self._span.center_hz)
        if weights.any():
            before = self.shifts_hz.copy(), self.settled.copy()
            _learn(
                signals, weights, reports, self._votes, self.shifts_hz, self.settled, self._step_hz
            )
            if np.abs(self.shifts_hz - before[0]).max() > 50 or (self.settled != before[1]).any():
                # One that was lined up on a carrier, and hears nothing else, may have had a spur there.
                voters = np.bincount(signals["receiver"], weights, len(reports)) > 0
                self._placed = self.settled | (self._placed & voters)
                self.common_hz = self._common()
                if self.settled.sum() > 2:  # the first that settled may be the odd one
                    self.shifts_hz[~self._placed] = np.median(self.shifts_hz[self.settled])
        if steady.any() and not self.settled.all():
            tones = signals[steady]
            tones = tones[np.argsort(tones["freq_hz"])]
            receivers = np.count_nonzero(reports)
            self._line_up(tones[carrier(tones, self._span.width_hz, self._reach_hz, receivers)])
        signals["tuned_hz"] = signals["freq_hz"] - self.shifts_hz[signals["receiver"]]

    def _line_up(self, tones: Records) -> None:
        """On what seems to be one bare carrier. It may be chance, so it settles nothing."""
        receivers, freqs_hz = tones["receiver"], tones["freq_hz"]
        known = self.settled[receivers]
        tuned_hz = (freqs_hz - self.shifts_hz[receivers])[known]
        # If most have settled, the few that have not are more likely deaf, with a spur there.
        if 2 * known.sum() < len(tones) and not (known.any() and np.ptp(tuned_hz) > _SAME_SHIFT_HZ):
            true_hz = tuned_hz.mean() if known.any() else self._middle(freqs_hz)
            self.shifts_hz[receivers[~known]] = freqs_hz[~known] - true_hz
            self._placed[receivers] = True

    def _common(self) -> float:
        if (stated := np.isfinite(self._stated_hz)).any():
            return float(np.median(self._stated_hz[stated] - self.shifts_hz[stated]))
        return -self._middle(self.shifts_hz[self._placed]) if self._placed.any() else 0.0

    def _middle(self, values_hz: np.ndarray) -> float:
        """The majority's, if it agrees; or else the mean."""
        middle_hz = np.median(values_hz)
        agree = np.abs(values_hz - middle_hz) < _AGREEING_PPM * self._ppm_hz
        return float(middle_hz if agree.mean() >= 0.5 else values_hz.mean())


@kernel()
def _weights(signals: Records, center_hz: float) -> tuple[np.ndarray, np.ndarray]:
    """How much each signal's vote counts, and which are steady tones, which have none.

    One that has been on for long says nothing new.
    """
    weights, steady = np.zeros(len(signals)), np.zeros(len(signals), np.bool_)
    for i, signal in enumerate(signals):
        snr_db = signal.power_db - 10 * math.log10(signal.width_hz + bands.BLUR_HZ)
        tone = signal.widest_hz < TONE_HZ
        # A hump or a spur beside it can widen a DC offset.
        offset = tone or (signal.absent < KEYED and signal.width_hz < 2 * bands.BLUR_HZ)
        on_dc = offset and abs(signal.freq_hz - center_hz) < bands.BLUR_HZ
        if signal.confidence > 0.5 and not on_dc:
            steady[i] = tone and (signal.absent < KEYED or snr_db < 10)
            clear = signal.confidence * min(max(snr_db / 10, 0.1), 1)
            weights[i] = 0 if steady[i] else clear * max(1 / signal.run, 0.02)
    return weights, steady


@kernel()
def _agreement(a: Records, b: Records, new: bool) -> float:
    """From 1 for two views of one signal, to -1 for two signals. `new`: their ages can be compared."""
    misfit = (math.log((a.width_hz + 700) / (b.width_hz + 700)) / 0.2) ** 2
    if not (a.stale or b.stale):
        # A spur under a burst makes it seem longer at that receiver.
        within = a.on & b.on in (a.on, b.on) and max(a.run, b.run) == 1
        misfit += (max(0.7 - bands.in_step(a.on, b.on), 0) / (0.4 if within else 0.2)) ** 2
        misfit += 2 * (new and min(a.run, b.run) == 1 and max(a.run, b.run) > 3)
    return max(1 - misfit / 3, -0.5)


@kernel()
def _learn(
    signals: Records,
    weights: np.ndarray,
    reports: np.ndarray,
    votes: np.ndarray,
    shifts_hz: np.ndarray,
    settled: np.ndarray,
    step_hz: float,
) -> None:
    starts = [rank(signals.receiver, r) for r in range(len(votes) + 1)]
    says = np.array([weights[starts[r] : starts[r + 1]].sum() for r in range(len(votes))])
    ranked = order(says, -1.0)[: (says > 0).sum()]
    for r in ranked:
        references = [other for other in ranked if other != r and settled[other]][:_REFERENCES]
        # Those that settled may have done so by chance, and may hardly hear what is on now.
        outshone = says[ranked[0]] > 2 * says[references[0]] if references else not settled.any()
        if outshone and r != ranked[0]:
            references = [ranked[0]]
        if not references:
            continue
        own, pull, held = votes[r], 0.0, 0.0
        own *= _KEEP
        for other in references:
            new = min(reports[r], reports[other]) > 3
            for i in range(starts[r], starts[r + 1]):
                turns = _OLD_EVERY if signals[i].run > _OLD else 1
                if (reports[r] + i - starts[r]) % turns:
                    continue
                for k in range(starts[other], starts[other + 1]):
                    shift_hz = signals[i].freq_hz - signals[k].freq_hz + shifts_hz[other]
                    if (
                        abs(shift_hz) < _STEPS * step_hz / 2 + abs(shifts_hz[other])
                        and weights[i] * weights[k]
                    ):
                        weight = min(weights[i], weights[k]) * _agreement(
                            signals[i], signals[k], new
                        )
                        weight *= turns
                        # Echoes tilt a wide signal, and move its centre.
                        doubt_hz = max(300 + 0.06 * signals[i].width_hz, step_hz)
                        _vote(
                            own,
                            _STEPS + shift_hz / step_hz,
                            doubt_hz / step_hz,
                            weight / len(references) ** 0.5,
                        )
                        if weight > 0 and abs(shift_hz - shifts_hz[r]) < 2.5 * doubt_hz:
                            weight *= (300 / doubt_hz) ** 2
                            pull, held = pull + weight * (shift_hz - shifts_hz[r]), held + weight
        at, best = min(max(round(_STEPS + shifts_hz[r] / step_hz), 0), 2 * _STEPS), own.argmax()
        # The best shift must beat the present one, and a twin one channel along must not tie with it.
        if (
            own[best] > max(own[at], 0) + _MARGIN + 0.01 * own[best]
            and abs(best - at) * step_hz > _SAME_SHIFT_HZ
        ):
            shifts_hz[r], at = (best - _STEPS) * step_hz, best
        elif held:
            shifts_hz[r] += pull / (held + 0.3 * max(own[at], 0) + 0.1)
        if own[at] > _SETTLED:
            settled[r] = settled[references[0]] = True


@kernel(fastmath=True)
def _vote(votes: np.ndarray, at: float, doubt: float, weight: float) -> None:
    """Adds a bell. The ratio of one step to the next is geometric, which saves an exp for each."""
    first = max(int(at - 3 * doubt), 0)
    height = weight * math.exp(-(((first - at) / doubt) ** 2) / 2)
    ratio, shrink = math.exp((at - first - 0.5) / doubt**2), math.exp(-1 / doubt**2)
    for step in range(first, min(int(at + 3 * doubt) + 2, len(votes))):
        votes[step] += height
        height, ratio = height * ratio, ratio * shrink
