"""Which signals come from known stations, and so can serve as the receivers' clock.

Each such signal, with its station's place, says how far the clocks are apart. Those that agree
vouch for each other, which also tells apart stations on one channel, and shows up a wrong place.
"""

import itertools
import math
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np
import scipy

from semsense.timing.ranges import LIGHT_M_S, Ranges
from semsense.timing.sighting import FEWEST_RECEIVERS, Sighting

_ECHOES_M = 250.0  # by which two good references differ at a receiver
_WRONG = 6  # times as much, for a station that is in the wrong place
_TAIL_DEGREES = 4
_NAMED, _AGREED, _DISAGREED = 1.0, math.log(20), -math.log(20)  # log odds
_MOST_SUSPECTS = 12


class Suspect(NamedTuple):
    """A signal on the channel of one or more known stations."""

    sighting: Sighting
    stations: list[int]  # on its channel
    named: int | None  # the one whose name it has, by its powers


class Verdict(NamedTuple):
    stations: dict[Hashable, int]  # of the suspects that are believed
    misplaced: set[int]  # stations that are not where they are said to be
    quarrel: bool  # whether the named ones disagree, with none to tell by


def identify(
    suspects: Mapping[Hashable, Suspect], distances_m: np.ndarray, spread_m: float
) -> Verdict:
    """`distances_m` is [stations, receivers], and `spread_m` how far a stranger's ranges would be off."""
    keys = list(suspects)[-_MOST_SUSPECTS:]
    claims = [(k, s) for k, key in enumerate(keys) for s in suspects[key].stations]
    own = np.array([_NAMED * (suspects[keys[k]].named == s) for k, s in claims])
    named = [
        c for c, (k, _) in enumerate(claims) if own[c] and len(suspects[keys[k]].stations) == 1
    ]
    odds = np.zeros((len(claims), len(claims)))
    for (a, (k, s)), (b, (j, u)) in itertools.combinations(enumerate(claims), 2):
        if k != j and s != u:
            first, second = suspects[keys[k]].sighting, suspects[keys[j]].sighting
            apart = first.after(second)
            misses = Ranges(
                apart.metres + distances_m[u] - distances_m[s],
                apart.variances + LIGHT_M_S**2 * first.variances_s2,
            )
            odds[a, b] = odds[b, a] = _log_odds(misses, spread_m)
    for c, (k, s) in enumerate(claims):
        by_gnss = suspects[keys[k]].sighting.by_gnss()
        own[c] += _log_odds(by_gnss._replace(metres=by_gnss.metres - distances_m[s]), spread_m)
    chosen, score = _best_set(claims, own, odds)
    if score > _AGREED:
        wrong = {c for c in named if own[c] + odds[c, chosen].sum() < _DISAGREED} - set(chosen)
    else:
        chosen, wrong = named, {c for c in named if own[c] < _DISAGREED}
    chosen = [c for c in chosen if c not in wrong]
    quarrel = score <= _AGREED and bool((odds[np.ix_(chosen, chosen)] < _DISAGREED).any())
    believed = {} if quarrel else {keys[claims[c][0]]: claims[c][1] for c in chosen}
    return Verdict(believed, {claims[c][1] for c in wrong} - set(believed.values()), quarrel)


def _log_odds(misses: Ranges, spread_m: float) -> float:
    """That ranges which should all be equal are so, and are not a stranger's."""
    metres, variances = misses.metres[misses.known], misses.variances[misses.known]
    if len(metres) < FEWEST_RECEIVERS:
        return 0.0
    squares = (metres - np.median(metres)) ** 2
    right_m = max(min(_ECHOES_M, spread_m / 3), spread_m / 300)
    near, far = (
        -np.log(scale) / 2 - (_TAIL_DEGREES + 1) / 2 * np.log1p(squares / (_TAIL_DEGREES * scale))
        for scale in (variances + right_m**2, variances + min(spread_m, _WRONG * right_m) ** 2)
    )
    return float((near - far).sum() - (near - far).max())  # one goes to the unknown constant


def _best_set(
    claims: list[tuple[int, int]], own: np.ndarray, odds: np.ndarray
) -> tuple[list[int], float]:
    """The claims that agree best, with at most one for each suspect and each station."""
    best: tuple[list[int], float] = [], 0.0
    if not claims:
        return best
    rows, columns = (np.unique(column, return_inverse=True)[1] for column in np.transpose(claims))
    numbers = np.full((rows.max() + 1, columns.max() + 1), -1)
    numbers[rows, columns] = np.arange(len(claims))
    for seed in range(len(claims)):
        chosen = [seed]
        for _ in range(4):
            gains = own + odds[:, chosen].mean(1) + 1e3 * (np.arange(len(claims)) == seed)
            table = np.where(numbers >= 0, np.maximum(gains[numbers], 0), 0)
            pairs = scipy.optimize.linear_sum_assignment(table, maximize=True)
            chosen = numbers[pairs][table[pairs] > 0].tolist()
            # Pairs share their evidence: n signals give n - 1 independent comparisons.
            score = own[chosen].sum() + odds[np.ix_(chosen, chosen)].sum() / len(chosen)
            best = max(best, (chosen, float(score)), key=lambda tried: tried[1])
    return best
