"""Each channel's long-run statistics, with forgetting, as the features of its token.

They count how often an idle channel turned busy: overall at four memories, at each idle age, at
each lag after its own onsets (periods), and just after another channel's onset (hops, replies).
A slot that was not sensed teaches nothing.
"""

import math

import numpy as np

from semsense.access import feature
from semsense.dsp.jit import kernel

_KEEP = 1 - 1 / np.array([16.0, 64.0, 300.0, 4000.0])  # four memories, in slots
_MEMORIES, _LONG, _LONGEST = 4, 2, 3
FEATURES = feature.ONSETS + 1
LONG_RUN_RATE = feature.ONSET_RATES + _LONGEST  # the log of the onset rate, over 1.5, plus 2
_AGE_KEEP, _CALM_KEEP = 0.999, 0.99
_USUAL_RATE, _USUAL_CHANCES = 0.06, 5  # the prior of an onset rate, and its weight
_MOST_BURSTS, _MOST_HEARD = 30, 100  # in the running means of length and of entropy
_KEPT_SLOTS = 8
_LAGS, _AGES = 128, 32
_PATTERN_KEEP = 0.93  # for each chance that a pattern had to show
_ALARM = 4.0  # the log odds at which a pattern counts as predicting an onset
# The negative log likelihoods of a hit and of a miss, for a pattern that holds 95 % of the time, or 40 %.
_FIRM_HIT, _FIRM_MISS, _LOOSE_HIT, _LOOSE_MISS = 0.05, 3.0, 0.92, 0.51

# Columns of a channel's state.
_LAST, _ONSET, _ALARMED = range(3)  # of the last slot, which is 1 busy, 0 idle or -1 unknown
_BITS, _UNSEEN = range(3, 5)  # the latest sensed slots, one a bit; and those not sensed
_RUN, _BUSY_RUN, _IDLE_RUN = range(5, 8)  # the lengths of this run, and of the last of each kind
_LENGTH, _BURSTS, _ENTROPY, _HEARD = range(8, 12)  # two running means, each with its count
_TRIED, _HIT, _SEEN, _BUSY = range(12, 28, _MEMORIES)  # chances, onsets, sensed and busy slots
_CALM_TRIED, _CALM_HIT, _COLUMNS = range(28, 31)  # chances and onsets with no alarm
_CHANCES, _ONSETS = range(2)  # rows of the tables by age, by lag and by other channel


class Statistics:
    def __init__(self, batch: int, channels: int) -> None:
        self._state = np.zeros((batch, channels, _COLUMNS))
        self._state[..., _LAST] = -1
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


@kernel(error_model="numpy")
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
                _tally(ages[b, c], _age(state[_RUN]), onset, _AGE_KEEP)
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
            recent = _recent(onsets[b, c], counts[b, c], slot + 1, own)
            period = _evidence(lags[b, c], own, recent, rate, out, feature.PERIOD)
            echo = _evidence(cross[b, c], others, started, rate, out, feature.ECHO)
            state[_ALARMED] = max(period, echo) > _ALARM
            below, above = c > 0 and busy[b, c - 1] == 1, c + 1 < channels and busy[b, c + 1] == 1
            out[feature.BUSY_NEIGHBOURS] = below + above
            out[feature.ALARM] = state[_ALARMED]
            out[feature.UNKNOWN_NOW] = busy[b, c] < 0
            out[feature.CHANNELS] = math.log(channels) / 3
            out[feature.ONSETS] = math.log(0.5 + state[_HIT + _LONGEST])
    return features


@kernel(inline="always")
def _started(states: np.ndarray, out: np.ndarray) -> int:
    """Lists the channels whose last slot was an onset."""
    count = 0
    for c in range(len(states)):
        if states[c, _ONSET]:
            out[count] = c
            count += 1
    return count


@kernel(inline="always")
def _recent(ring: np.ndarray, total: int, slot: int, out: np.ndarray) -> int:
    """Lists how long before `slot` the channel's onsets were, less one, up to the longest lag."""
    count = 0
    while count < min(total, _LAGS) and slot - ring[(total - 1 - count) % _LAGS] <= _LAGS:
        out[count] = slot - ring[(total - 1 - count) % _LAGS] - 1
        count += 1
    return count


@kernel(inline="always")
def _tally(table: np.ndarray, index: int, onset: bool, keep: float) -> None:
    table[_CHANCES, index] = table[_CHANCES, index] * keep + 1
    table[_ONSETS, index] = table[_ONSETS, index] * keep + onset


@kernel(inline="always")
def _age(run: float) -> int:
    """A column for each length of run up to 16 slots, and ever coarser ones beyond."""
    return int(run) if run < 16 else min(int(16 + 3 * math.log(run / 16)), _AGES - 1)


@kernel(inline="always")
def _advance(state: np.ndarray, now: int, onset: bool, entropy: float) -> None:
    chance = state[_LAST] == 0 and now >= 0
    if now >= 0:
        for i in range(_MEMORIES):
            state[_TRIED + i] = state[_TRIED + i] * _KEEP[i] + chance
            state[_HIT + i] = state[_HIT + i] * _KEEP[i] + onset
            state[_SEEN + i] = state[_SEEN + i] * _KEEP[i] + 1
            state[_BUSY + i] = state[_BUSY + i] * _KEEP[i] + now
        state[_CALM_TRIED] = state[_CALM_TRIED] * _CALM_KEEP + (chance and not state[_ALARMED])
        state[_CALM_HIT] = state[_CALM_HIT] * _CALM_KEEP + (onset and not state[_ALARMED])
        if now != int(state[_BITS]) & 1:
            state[_IDLE_RUN if now else _BUSY_RUN] = state[_RUN]
            if not now:
                state[_BURSTS] = min(state[_BURSTS] + 1, _MOST_BURSTS)
                state[_LENGTH] += (math.log(state[_RUN]) - state[_LENGTH]) / state[_BURSTS]
            state[_RUN] = 0
        state[_RUN] += 1
        state[_BITS] = (int(state[_BITS]) << 1 | now) & (2**_KEPT_SLOTS - 1)
    if now == 1 and not math.isnan(entropy):
        state[_HEARD] = min(state[_HEARD] + 1, _MOST_HEARD)
        state[_ENTROPY] += (entropy - state[_ENTROPY]) / state[_HEARD]
    state[_UNSEEN] = state[_UNSEEN] + 1 if now < 0 else state[_UNSEEN] / 2
    state[_LAST], state[_ONSET] = now, onset


@kernel(inline="always")
def _describe(state: np.ndarray, ages: np.ndarray, out: np.ndarray) -> float:
    """Fills the features before `PERIOD`, each scaled to about ±1, and gives the onset rate."""
    for i in range(_KEPT_SLOTS):
        out[feature.LAST_SLOTS + i] = int(state[_BITS]) >> i & 1
    for i in range(_MEMORIES):
        hits, chances = state[_HIT + i], state[_TRIED + i]
        out[feature.ONSET_RATES + i] = _log_rate(hits, chances, _USUAL_RATE, _USUAL_CHANCES)
        out[feature.CHANCES + i] = math.log(1 + chances) / 3 - 1
        out[feature.BUSY_SHARES + i] = (state[_BUSY + i] + 0.5) / (state[_SEEN + i] + 1) * 2 - 1
    hits, chances = state[_HIT + _LONG], state[_TRIED + _LONG]
    rate = (hits + _USUAL_RATE * _USUAL_CHANCES) / (chances + _USUAL_CHANCES)
    age = _age(state[_RUN])
    out[feature.RATE_AT_AGE] = _log_rate(ages[_ONSETS, age], ages[_CHANCES, age], rate, 8)
    out[feature.CHANCES_AT_AGE] = math.log(1 + ages[_CHANCES, age]) / 3
    hits, chances = state[_CALM_HIT], state[_CALM_TRIED]
    out[feature.UNPREDICTED_RATE] = _log_rate(hits, chances, _USUAL_RATE, _USUAL_CHANCES)
    out[feature.RUN] = math.log(1 + state[_RUN]) / 2 - 1
    out[feature.LAST_BUSY_RUN] = math.log(1 + state[_BUSY_RUN]) / 2
    out[feature.LAST_IDLE_RUN] = math.log(1 + state[_IDLE_RUN]) / 2 - 1
    out[feature.RUN_REPEATS] = state[_RUN] == state[_IDLE_RUN]
    out[feature.BURST_LENGTH] = state[_LENGTH]
    out[feature.BURSTS] = state[_BURSTS] / (state[_BURSTS] + 3)
    out[feature.ENTROPY] = 4 * (state[_ENTROPY] - 0.6) if state[_HEARD] else 0
    out[feature.CLASSIFIED] = state[_HEARD] / (state[_HEARD] + 3)
    out[feature.UNSEEN] = state[_UNSEEN] / (state[_UNSEEN] + 4)
    return rate


@kernel(inline="always")
def _log_rate(hits: float, chances: float, prior: float, weight: float) -> float:
    return math.log((hits + prior * weight) / (chances + weight)) / 1.5 + 2


@kernel(inline="always")
def _evidence(
    table: np.ndarray, active: np.ndarray, count: int, rate: float, out: np.ndarray, at: int
) -> float:
    """Fills three features from the patterns that bear on the next slot, and gives the best log odds.

    They weigh, against chance, a pattern that nearly always holds and one that often does.
    """
    surprise, calm = -math.log(rate), -math.log(1 - rate)
    firm = loose = best = 0.0
    for i in range(count):
        hits = table[_ONSETS, active[i]]
        misses = table[_CHANCES, active[i]] - hits
        chance = hits * surprise + misses * calm
        firm = max(firm, chance - _FIRM_HIT * hits - _FIRM_MISS * misses)
        loose = max(loose, chance - _LOOSE_HIT * hits - _LOOSE_MISS * misses)
        best = max(best, hits / (hits + misses + 1))
    out[at], out[at + 1], out[at + 2] = math.log(1 + firm), math.log(1 + loose), 2 * best
    return max(firm, loose)
