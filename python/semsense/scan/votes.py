"""One modulation from several posteriors: of looks at one signal, and of one sender's bursts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from semsense.sensing.classes import UNKNOWN
from semsense.sensing.classifier import Modulation, decide, no_idea

_TELLING = 0.8  # a look this sure of a modulation shows that the others fell in pauses
_PAUSE_WIDTH = 0.5  # of the width of speech, below which a look fell in a pause

# One sender's bursts are alike in all of these.
_SAME_CENTER = 0.3  # of the width
_SAME_WIDTH = _SAME_DURATION = 1.6  # ratios
_SAME_SNR_DB = 8.0
_FEWEST_BURSTS = 3
_STRANGER = 0.01  # the chance, beforehand, that a burst has a class that no other shows


class Burst(NamedTuple):
    freq_hz: float
    bandwidth_hz: float
    duration_s: float
    snr_db: float


def is_spoken(found: Modulation) -> bool:
    return found.modulation in ("AM", "FM") and found.confidence > _TELLING


def voters(found: Sequence[Modulation], widths: Sequence[float]) -> list[int]:
    """Which looks count. While nobody speaks, AM and FM are a carrier, or a narrow squelch tone."""
    spoken = [width for m, width in zip(found, widths, strict=True) if is_spoken(m)]
    if not spoken:
        return list(range(len(found)))
    least = _PAUSE_WIDTH * max(spoken)
    return [i for i, m in enumerate(found) if m.modulation != "carrier" and widths[i] >= least]


def mean_of(found: Sequence[Modulation], classes: tuple[str, ...]) -> Modulation:
    return decide(np.mean([m.posterior for m in found] or [no_idea(classes)], 0), classes)


def agreed(bursts: Sequence[Burst], found: Sequence[Modulation]) -> list[Modulation]:
    """`found`, with each doubtful burst given the class of most bursts that are like it.

    A burst of a hundred symbols is often misread. One that is sure of another class keeps it,
    since two kinds of sender may share a channel.
    """
    result = list(found)
    for group in _alike(bursts):
        together = mean_of([found[i] for i in group], found[0].classes)
        if len(group) < _FEWEST_BURSTS or together.modulation == UNKNOWN:
            continue
        for i in group:
            own = found[i].posterior
            others = (len(group) * together.posterior - own) / (len(group) - 1)
            best = (own * (others + _STRANGER)).argmax()
            if found[i].modulation != together.modulation and best == together.posterior.argmax():
                result[i] = together
    return result


def _alike(bursts: Sequence[Burst]) -> list[np.ndarray]:
    """Groups of indices."""
    freq_hz, width_hz, duration_s, snr_db = np.reshape(bursts, (-1, len(Burst._fields))).T
    log_width, log_duration = np.log(width_hz), np.log(duration_s)

    def like(one: int, among: np.ndarray) -> np.ndarray:
        return (among == one) | (
            (np.abs(freq_hz[among] - freq_hz[one]) < _SAME_CENTER * width_hz[one])
            & (np.abs(log_width[among] - log_width[one]) < np.log(_SAME_WIDTH))
            & (np.abs(log_duration[among] - log_duration[one]) < np.log(_SAME_DURATION))
            & (np.abs(snr_db[among] - snr_db[one]) < _SAME_SNR_DB)
        )

    groups, left = [], np.arange(len(bursts))
    while len(left):
        # The first may be an odd one, so the group forms around the most typical that is like it.
        near = left[like(left[0], left)]
        members = like(near[np.argsort(width_hz[near])[len(near) // 2]], left)
        groups.append(left[members])
        left = left[~members]
    return groups
