"""Which track each of an interval's emitters belongs to.

A track is a channel and a pattern of power. One that hops is known by its pattern and width, and by
starting on one frequency just as it stops on another.
"""

import math

import numpy as np

from semsense import bands
from semsense.dsp.jit import kernel
from semsense.dsp.sorting import order
from semsense.fusion import patterns
from semsense.values import SLICES, Records

HEAD = np.dtype(
    [
        ("hits", "i8"),  # intervals in which it was heard; 0 in a free row
        ("number", "i8"),  # 0 until it is confirmed
        ("last", "i8"),  # the interval
        ("freq_hz", "f8"),
        ("width_hz", "f8"),  # its usual
        ("widest_hz", "f8"),  # as when a voice is loud
        ("at_hz", "f8"),  # where it last was, which differs from `freq_hz` after a hop
        ("since", "f8"),  # when it came to that frequency; this and the next in intervals
        ("until", "f8"),
        ("on", "i8"),  # the slices that it had in the last interval
        ("hops", "i8"),  # in a row
        ("low_hz", "f8"),  # of all its hops
        ("high_hz", "f8"),
        ("fading", "f8"),  # dB²: how much its levels change between intervals
        ("moved", "f8"),  # the interval in which it last did
    ]
)
HOPPER = 3  # hops in a row that make one
NO_ROW = -1
_RUN = 3  # intervals; a shorter silence does not end a run
_LONGEST_DWELL_S, _LONGEST_JUMP_S = 3.0, 0.1
_STILL, _RESTLESS = (
    0.5,
    25.0,
)  # fading, in dB²: of a fixed emitter, and of one that is carried about
_HOP_FADING = 12.0  # echoes differ between frequencies
# Log odds before any reading, against a new track.
_GOES_ON, _GOES_ON_UNCONFIRMED, _RETURNS, _RETURNS_UNCONFIRMED = 6.0, 2.5, 1.5, -1.0
_SLIVERS, _SURE_SLIVER = (1, 1 << SLICES - 1), 0.97
_VOUCHED = 5.0  # the odds at which a track vouches for a doubtful emitter


@kernel()
def associate(
    heads: Records,
    levels: Records,
    interval: int,
    interval_s: float,
    found: Records,
    readings: np.ndarray,
) -> np.ndarray:
    """The row of each emitter, or NO_ROW for a doubtful one that no track expects. Updates the rows.

    `readings` is [emitters, 3, receivers], with powers as they are while the emitter is on.
    """
    rows, pairs = np.full(len(found), NO_ROW), [(0.0, 0, 0) for _ in range(0)]
    used = np.nonzero(heads.hits)[0]
    for e, emitter in enumerate(found):
        for t in used:
            if _on_channel(heads[t], emitter, interval, interval_s):
                odds = _odds(heads[t], levels[t], emitter, readings[e], interval, interval_s)
                expected = (
                    heads[t].number and abs(interval - heads[t].last) <= _RUN and odds > _VOUCHED
                )
                if odds > 0 and (emitter.confidence > 0.5 or expected):
                    pairs.append(
                        (-odds - math.log(heads[t].hits) / 2, e, t)
                    )  # of two that would do, the older
    for pair in order(np.array([odds for odds, _, _ in pairs]), 1.0):
        _, e, t = pairs[pair]
        if rows[e] == NO_ROW and heads[t].last != interval:
            rows[e] = t
            _absorb(heads[t], levels[t], found[e], readings[e], interval)

    for e in order(found.on & -found.on, 1.0):  # by their first slice
        if rows[e] == NO_ROW and found[e].confidence > 0.5:
            t = _hopped_from(heads, levels, found[e], readings[e], interval, interval_s)
            if t == NO_ROW:
                # The rest of a sliver is in the next interval, or was in the last.
                if found[e].on in _SLIVERS and found[e].confidence < _SURE_SLIVER:
                    continue
                t = _least_missed(heads, interval)
                _begin(heads[t], levels[t], found[e])
            else:
                _hop(heads[t], found[e], interval)
            rows[e] = t
            _absorb(heads[t], levels[t], found[e], readings[e], interval)
    return rows


@kernel(inline="always")
def _near(freq_hz: float, head: Records, emitter: Records) -> bool:
    return abs(emitter.freq_hz - freq_hz) < 2500 + 0.25 * max(emitter.width_hz, head.widest_hz)


@kernel()
def _on_channel(head: Records, emitter: Records, interval: int, interval_s: float) -> bool:
    dwelling = interval - head.last <= _RUN and (
        head.hops >= HOPPER or (interval - head.since) * interval_s < _LONGEST_DWELL_S
    )
    return (head.hops < HOPPER and _near(head.freq_hz, head, emitter)) or (
        dwelling and _near(head.at_hz, head, emitter)
    )


@kernel()
def _width_misfit(head: Records, emitter: Records) -> float:
    """Anything from its usual width to its widest fits."""
    width_hz = emitter.width_hz + 2 * bands.BLUR_HZ
    beyond = max(
        math.log(width_hz / (head.widest_hz + 2 * bands.BLUR_HZ)),
        math.log((head.width_hz + 2 * bands.BLUR_HZ) / width_hz),
        0,
    )
    return min((beyond / 0.3) ** 2 / 2, 3 + 3 * beyond)


@kernel()
def _clipped_short(on: int) -> float:
    """What it adds to the fading that receivers' clocks cut a short stretch differently."""
    count = bands.slices_on(on)
    return 0.0 if count == SLICES else 1 + 20 / count**2


@kernel()
def _power_odds(offset_db: float, variance: float) -> float:
    """A station mostly keeps its power, but may change it."""
    return max(math.log1p(200 / variance) / 2 - offset_db**2 / (2 * variance), -2.5)


@kernel()
def _odds(
    head: Records,
    levels: Records,
    emitter: Records,
    reading: np.ndarray,
    interval: int,
    interval_s: float,
) -> float:
    gap = abs(interval - head.last)
    moving = (head.last - head.moved) * interval_s < 30
    fading = head.fading + (gap > _RUN) + moving * min((0.15 * gap * interval_s) ** 2, _RESTLESS)
    fading += _HOP_FADING * (head.hops > 0) + _clipped_short(emitter.on)
    still, offset_db, _, _ = patterns.compare(levels, reading, fading)
    # A young track's fading is not known yet.
    restless = patterns.compare(levels, reading, max(fading, _RESTLESS))[0] - min(
        0.5 + head.hits, 7
    )
    if gap <= _RUN:
        prior = _GOES_ON if head.number else _GOES_ON_UNCONFIRMED
    else:
        prior = _RETURNS if head.number else _RETURNS_UNCONFIRMED
    return (
        prior
        + max(still, restless)
        + _power_odds(offset_db, 6 + fading)
        - _width_misfit(head, emitter)
    )


@kernel()
def _hopped_from(
    heads: Records,
    levels: Records,
    emitter: Records,
    reading: np.ndarray,
    interval: int,
    interval_s: float,
) -> int:
    row, best, start = NO_ROW, 0.0, _edges(emitter.on, interval)[0]
    for t, head in enumerate(heads):
        if not head.hits or (
            head.last == interval
            and bands.slices_on(head.on & emitter.on) > 1 + 2 * (head.hops >= HOPPER)
        ):
            continue
        jump_s, dwell_s = (start - head.until) * interval_s, (head.until - head.since) * interval_s
        abuts = (
            -0.3 * interval_s < jump_s <= max(_LONGEST_JUMP_S, interval_s)
            and dwell_s <= _LONGEST_DWELL_S
        )
        reach_hz = head.high_hz - head.low_hz
        roams = (
            head.hops >= HOPPER
            and head.low_hz - reach_hz < emitter.freq_hz < head.high_hz + reach_hz
        )
        if roams or (abuts and not _near(head.at_hz, head, emitter)):
            odds, offset_db, _, plain = patterns.compare(
                levels[t], reading, head.fading + _HOP_FADING + _clipped_short(emitter.on)
            )
            odds += _power_odds(offset_db, 6) - (
                3
                * _width_misfit(head, emitter)
                * (bands.slices_on(emitter.on) > 1)  # a sliver is wider
            )
            # The more receivers hear it, the more a true match gives, and the more is asked.
            odds += (abuts and roams) * 2 + abuts * 2 - 1.5 - 0.15 * min(plain, 8)
            if odds > best:
                row, best = t, odds
    return row


@kernel()
def _edges(on: int, interval: int) -> tuple[float, float]:
    return interval + math.log2(on & -on) / SLICES, interval + (int(math.log2(on)) + 1) / SLICES


@kernel(error_model="numpy")
def _least_missed(heads: Records, interval: int) -> int:
    """A free row; else what was seen seldom and long ago, so that blips do not push stations out."""
    row, most = 0, -1.0
    for t, head in enumerate(heads):
        if not head.hits:
            return t
        staleness = abs(interval - head.last) / min(head.hits, 20) ** 3
        if staleness > most:
            row, most = t, staleness
    return row


@kernel()
def _begin(head: Records, levels: Records, emitter: Records) -> None:
    head.hits = head.number = head.hops = 0
    head.freq_hz = head.at_hz = head.low_hz = head.high_hz = emitter.freq_hz
    head.width_hz = head.widest_hz = emitter.width_hz
    head.last, head.fading, head.moved = -_RUN - 1, _STILL, -np.inf
    for level in levels:
        level.recent_weight = level.pooled_weight = 0


@kernel()
def _hop(head: Records, emitter: Records, interval: int) -> None:
    head.hops, head.at_hz, head.since = (
        head.hops + 1,
        emitter.freq_hz,
        _edges(emitter.on, interval)[0],
    )
    head.low_hz, head.high_hz = (
        min(head.low_hz, emitter.freq_hz),
        max(head.high_hz, emitter.freq_hz),
    )


@kernel()
def _absorb(
    head: Records, levels: Records, emitter: Records, reading: np.ndarray, interval: int
) -> None:
    start, head.until = _edges(emitter.on, interval)
    gap, home = abs(interval - head.last), _near(head.freq_hz, head, emitter)
    if gap > _RUN or not _near(head.at_hz, head, emitter):
        head.since = start
        if home and head.hops < HOPPER:
            head.hops, head.low_hz, head.high_hz = 0, head.freq_hz, head.freq_hz
    head.on = emitter.on | head.on * (gap == 0)
    head.hits, head.last, head.at_hz = head.hits + (gap > 0), interval, emitter.freq_hz
    share = max(1 / head.hits, 0.05)
    head.freq_hz += home * share * (emitter.freq_hz - head.freq_hz)
    head.width_hz += share * (emitter.width_hz - head.width_hz)
    head.widest_hz += (0.25 if emitter.width_hz > head.widest_hz else share / 4) * (
        emitter.width_hz - head.widest_hz
    )

    _, offset_db, scatter, _ = patterns.compare(levels, reading, head.fading + 4)
    whole = bands.slices_on(emitter.on) == SLICES
    if 0 < gap <= _RUN and whole and not np.isnan(scatter):
        head.fading = min(
            max(head.fading + max(share, 0.1) * (0.8 * scatter - head.fading), _STILL), _RESTLESS
        )
    fading = head.fading + _HOP_FADING * (head.hops > 0) + _clipped_short(emitter.on)
    if patterns.learn(levels, reading, offset_db, max(share, 0.2), fading) and head.hits > 10:
        head.moved = interval
