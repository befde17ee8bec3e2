"""Each channel's long-run statistics, with forgetting, as the features of its token.

They count how often an idle channel turned busy: overall at four memories, at each idle age, at
each lag after its own onsets (periods), and just after another channel's onset (hops, replies).
A slot that was not sensed teaches nothing.
"""

import math

import numba
import numpy as np

FEATURES = 43
LONG_RUN_RATE = 11  # the feature that is the log of the onset rate, over 1.5, plus 2
_KEEP = 1 - 1 / np.array([16.0, 64.0, 300.0, 4000.0])
_LAGS, _AGES = 128, 32
_PATTERN_KEEP = 0.93  # for each chance that a pattern had to show
_ALARM = 4.0  # the log odds at which a pattern counts as predicting an onset

# Columns of a channel's state.
(
    _LAST,
    _RUN,
    _BITS,
    _BUSY_RUN,
    _IDLE_RUN,
    _UNSEEN,
    _ALARMED,
    _ONSET,
    _BURSTS,
    _LENGTH,
    _ENTROPY,
    _HEARD,
) = range(12)
_TRIED, _HIT, _SEEN, _BUSY, _CALM_TRIED, _CALM_HIT, _COLUMNS = 12, 16, 20, 24, 28, 29, 30


class Statistics:
    def __init__(self, batch: int, channels: int) -> None:
        self._state = np.zeros((batch, channels, _COLUMNS))
        self._state[..., _LAST] = -1
        # The last axis but one is (chances, onsets).
        self._ages, self._lags, self._cross = (
            np.zeros((batch, channels, 2, n), np.float32) for n in (_AGES, _LAGS, channels)
        )
        # The slots of the latest, in a ring.
        self._onsets = np.zeros((batch, channels, _LAGS), np.int64)
        self._counts = np.zeros((batch, channels), np.int64)
        self._slot = 0

    def add(self, busy: np.ndarray, entropy: np.ndarray) -> np.ndarray:
        """Take a slot, [batch, channels], and give [batch, channels, FEATURES] for the next."""
        self._slot += 1
        return _add(
            busy,
            entropy,
            self._slot,
            self._state,
            self._ages,
            self._lags,
            self._cross,
            self._onsets,
            self._counts,
        )


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _add(
    busy: np.ndarray,
    entropy: np.ndarray,
    slot: int,
    states: np.ndarray,
    ages: np.ndarray,
    lags: np.ndarray,
    cross: np.ndarray,
    onsets: np.ndarray,
    counts: np.ndarray,
) -> np.ndarray:
    batch, channels = busy.shape
    features = np.empty((batch, channels, FEATURES), np.float32)
    own, others = np.empty(_LAGS, np.int64), np.empty(channels, np.int64)
    for b in range(batch):
        started = _started(states[b], others)
        for c in range(channels):
            state, now = states[b, c], busy[b, c]
            onset = state[_LAST] == 0 and now == 1
            if state[_LAST] == 0 and now >= 0:
                _tally(ages[b, c], _age(state[_RUN]), onset, 0.999)
                for i in range(_recent(onsets[b, c], counts[b, c], slot, own)):
                    _tally(lags[b, c], own[i], onset, _PATTERN_KEEP)
                for i in range(started):
                    _tally(cross[b, c], others[i], onset, _PATTERN_KEEP)
            if onset:
                onsets[b, c, counts[b, c] % _LAGS] = slot
                counts[b, c] += 1
            _advance(state, now, onset, entropy[b, c])
        started = _started(states[b], others)
        for c in range(channels):
            state, out = states[b, c], features[b, c]
            rate = _describe(state, ages[b, c], out)
            period = _evidence(
                lags[b, c], own, _recent(onsets[b, c], counts[b, c], slot + 1, own), rate, out, 32
            )
            echo = _evidence(cross[b, c], others, started, rate, out, 35)
            state[_ALARMED] = max(period, echo) > _ALARM
            out[38] = (c > 0 and busy[b, c - 1] == 1) + (c + 1 < channels and busy[b, c + 1] == 1)
            out[39], out[42] = state[_ALARMED], math.log(0.5 + state[_HIT + 3])
            out[40], out[41] = (busy[b, c] < 0), math.log(channels) / 3
    return features


@numba.njit(cache=True, inline="always")
def _started(states: np.ndarray, out: np.ndarray) -> int:
    """Lists the channels whose last slot was an onset."""
    count = 0
    for c in range(len(states)):
        if states[c, _ONSET]:
            out[count] = c
            count += 1
    return count


@numba.njit(cache=True, inline="always")
def _recent(ring: np.ndarray, total: int, slot: int, out: np.ndarray) -> int:
    """Lists how long before `slot` the channel's onsets were, less one, up to the longest lag."""
    count = 0
    while count < min(total, _LAGS) and slot - ring[(total - 1 - count) % _LAGS] <= _LAGS:
        out[count] = slot - ring[(total - 1 - count) % _LAGS] - 1
        count += 1
    return count


@numba.njit(cache=True, inline="always")
def _tally(table: np.ndarray, index: int, onset: bool, keep: float) -> None:
    table[0, index] = table[0, index] * keep + 1
    table[1, index] = table[1, index] * keep + onset


@numba.njit(cache=True, inline="always")
def _age(run: float) -> int:
    return int(run) if run < 16 else min(int(16 + 3 * math.log(run / 16)), _AGES - 1)


@numba.njit(cache=True, inline="always")
def _advance(state: np.ndarray, now: int, onset: bool, entropy: float) -> None:
    chance = state[_LAST] == 0 and now >= 0
    if now >= 0:
        for i in range(4):
            state[_TRIED + i] = state[_TRIED + i] * _KEEP[i] + chance
            state[_HIT + i] = state[_HIT + i] * _KEEP[i] + onset
            state[_SEEN + i] = state[_SEEN + i] * _KEEP[i] + 1
            state[_BUSY + i] = state[_BUSY + i] * _KEEP[i] + now
        state[_CALM_TRIED] = state[_CALM_TRIED] * 0.99 + (chance and not state[_ALARMED])
        state[_CALM_HIT] = state[_CALM_HIT] * 0.99 + (onset and not state[_ALARMED])
        if now != int(state[_BITS]) & 1:
            state[_IDLE_RUN if now else _BUSY_RUN] = state[_RUN]
            if not now:
                state[_BURSTS] = min(state[_BURSTS] + 1, 30)
                state[_LENGTH] += (math.log(state[_RUN]) - state[_LENGTH]) / state[_BURSTS]
            state[_RUN] = 0
        state[_RUN] += 1
        state[_BITS] = (int(state[_BITS]) << 1 | now) & 255
    if now == 1 and not math.isnan(entropy):
        state[_HEARD] = min(state[_HEARD] + 1, 100)
        state[_ENTROPY] += (entropy - state[_ENTROPY]) / state[_HEARD]
    state[_UNSEEN] = state[_UNSEEN] + 1 if now < 0 else state[_UNSEEN] / 2
    state[_LAST], state[_ONSET] = now, onset


@numba.njit(cache=True, inline="always")
def _describe(state: np.ndarray, ages: np.ndarray, out: np.ndarray) -> float:
    """Fills the first 32 features, and gives the channel's onset rate."""
    for i in range(8):
        out[i] = int(state[_BITS]) >> i & 1
    for i in range(4):
        out[8 + i] = _log_rate(state[_HIT + i], state[_TRIED + i], 0.06, 5)
        out[12 + i] = math.log(1 + state[_TRIED + i]) / 3 - 1
        out[16 + i] = (state[_BUSY + i] + 0.5) / (state[_SEEN + i] + 1) * 2 - 1
    rate = (state[_HIT + 2] + 0.3) / (state[_TRIED + 2] + 5)
    age = _age(state[_RUN])
    out[20] = _log_rate(ages[1, age], ages[0, age], rate, 8)
    out[21] = math.log(1 + ages[0, age]) / 3
    out[22] = _log_rate(state[_CALM_HIT], state[_CALM_TRIED], 0.06, 5)
    out[23] = math.log(1 + state[_RUN]) / 2 - 1
    out[24] = math.log(1 + state[_BUSY_RUN]) / 2
    out[25] = math.log(1 + state[_IDLE_RUN]) / 2 - 1
    out[26] = state[_RUN] == state[_IDLE_RUN]
    out[27], out[28] = state[_LENGTH], state[_BURSTS] / (state[_BURSTS] + 3)
    out[29] = 4 * (state[_ENTROPY] - 0.6) if state[_HEARD] else 0
    out[30], out[31] = state[_HEARD] / (state[_HEARD] + 3), state[_UNSEEN] / (state[_UNSEEN] + 4)
    return rate


@numba.njit(cache=True, inline="always")
def _log_rate(hits: float, chances: float, prior: float, weight: float) -> float:
    return math.log((hits + prior * weight) / (chances + weight)) / 1.5 + 2


@numba.njit(cache=True, inline="always")
def _evidence(
    table: np.ndarray, active: np.ndarray, count: int, rate: float, out: np.ndarray, at: int
) -> float:
    """Fills three features from the patterns that bear on the next slot, and gives the best log odds.

    They weigh, against chance, a pattern that nearly always holds and one that often does.
    """
    surprise, calm = -math.log(rate), -math.log(1 - rate)
    firm = loose = best = 0.0
    for i in range(count):
        hits = table[1, active[i]]
        misses = table[0, active[i]] - hits
        chance = hits * surprise + misses * calm
        firm = max(firm, chance - 0.05 * hits - 3.0 * misses)
        loose = max(loose, chance - 0.92 * hits - 0.51 * misses)
        best = max(best, hits / (hits + misses + 1))
    out[at], out[at + 1], out[at + 2] = math.log(1 + firm), math.log(1 + loose), 2 * best
    return max(firm, loose)
