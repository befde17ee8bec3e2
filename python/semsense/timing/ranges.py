"""Distances from one emitter to each receiver, less a constant that they share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

LIGHT_M_S = 299_792_458.0
_ECHO_DB = 35.0  # by which a path is weaker when its echoes are ten times as late
_TAIL_DEGREES, _ROUNDS = 3, 6


class Ranges(NamedTuple):
    metres: np.ndarray  # NaN for a receiver that has none
    variances: np.ndarray  # from noise, which more clips bring down; echoes are not in it

    @property
    def known(self) -> np.ndarray:
        return np.isfinite(self.metres)

    def only(self, kept: np.ndarray) -> "Ranges":
        return Ranges(np.where(kept, self.metres, np.nan), self.variances)

    def against(self, other: "Ranges") -> "Ranges":
        """The differences at the receivers that both have, less their median."""
        apart = self.metres - other.metres
        if np.isfinite(apart).any():
            apart = apart - np.median(apart[np.isfinite(apart)])
        return Ranges(apart, self.variances + other.variances)


def echoing(snr_db: np.ndarray) -> np.ndarray:
    """How far echoes put each path off, beside the median one. Long or shadowed paths have more."""
    known = np.isfinite(snr_db)
    below_db = np.median(snr_db[known]) - snr_db if known.any() else snr_db
    return np.clip(10 ** (np.nan_to_num(below_db) / _ECHO_DB), 0.5, 2)


def merge(rows: Sequence[Ranges], slack_m: float) -> Ranges:
    """Their mean at each receiver, little moved by a few wild values.

    Rows are expected to differ by `slack_m` beyond their noise. Where they scatter more, so does the mean.
    """
    metres, variances = (np.array(column) for column in zip(*_lined_up(rows), strict=True))
    known = np.isfinite(metres)
    if len(metres) == 1:
        return Ranges(metres[0], variances[0])
    mean = np.ma.median(np.ma.masked_invalid(metres), 0).filled(0)
    metres, variances = np.where(known, metres, 0), np.where(known, variances, 1)
    for _ in range(_ROUNDS):
        weights = known / (_TAIL_DEGREES * (variances + slack_m**2) + (metres - mean) ** 2)
        metres -= ((weights * (metres - mean)).sum(1) / weights.sum(1))[:, None]
        weights /= weights.sum(0) + 1e-300
        mean = (weights * metres).sum(0)
    doubts = np.maximum(variances, (metres - mean) ** 2 - slack_m**2)
    return Ranges(np.where(known.any(0), mean, np.nan), (weights**2 * doubts).sum(0))


def _lined_up(rows: Sequence[Ranges]) -> list[Ranges]:
    """With their constants made alike. A row that shares under two receivers with the rest is left out."""
    first, *rest = sorted(rows, key=lambda row: -row.known.sum())
    lined, guide = [first], first.metres
    for row in rest:
        apart = row.metres - guide
        if np.isfinite(apart).sum() >= 2:
            lined.append(row._replace(metres=row.metres - np.median(apart[np.isfinite(apart)])))
            guide = np.where(np.isfinite(guide), guide, lined[-1].metres)
    return lined


def possible(row: Ranges, baselines_m: np.ndarray, slack_m: float) -> Ranges:
    """Without the receivers that differ from others by more than the distance between them.

    A clock that stepped does that, and so does the wrong repeat of a signal.
    """
    doubt_m = 4 * np.sqrt(row.variances + row.variances[:, None]) + slack_m
    beyond = np.abs(row.metres - row.metres[:, None]) > baselines_m + doubt_m
    kept = row.known
    while (faults := (beyond & kept).sum(1) * kept).any():
        kept &= faults < faults.max()
    return row.only(kept)
