"""From the signals of one interval to candidate emitters, and what the set decoder sees of each.

Training calls the same code.
"""

import math
from typing import NamedTuple

import numpy as np

from semsense import bands
from semsense.dsp.jit import kernel
from semsense.dsp.sorting import order, rank
from semsense.fusion.ledger import Ledger, is_steady_tone
from semsense.fusion.suspicion import SIGNS, suspect
from semsense.values import SLICES, Records, Report

WITNESSES = 6  # the decoder sees the clearest few of a candidate's signals, however many there are
_SPUR_SAY = 0.1  # of a steady tone in a candidate's band and keying, beside other signals
_JOINS = 0.36  # how alike two receivers' signals must be


def _features(*names: str) -> np.dtype:
    return np.dtype([(name, "f4") for name in names])


# One receiver's view of a candidate. Levels are in tens of dB, and the rest of about unit size.
VIEW = _features(
    "present",  # 0 where the row only pads
    "confidence",
    "snr",  # in its band, over the present noise
    "faint",  # near 1 at the edge of detection
    "width",  # this and the next two as logarithms
    "widest",
    "share_of_band",
    "keyed",  # whether the receiver has ever been without it
    "just_started",  # whether the receiver has, so that nothing is known of that
    "run",
    "change",
    "duty",
    "on_dc",
    "at_edge",
    "clipped",
    "noise_rise",
    "off_center",  # from the candidate's frequency
    "off_center_raw",  # from the others', by the receivers' own oscillators: spurs of one make agree
    "off_width",
    "in_step",
    "same_age",
)
# The candidate as a whole. Its rival is the better-heard candidate that is nearest.
WHOLE = _features(
    "lone_receiver",  # 1 / the receivers that reported
    "lone_witness",  # 1 / those that list it
    "share_heard",
    "share_covered",  # of the receivers, those that list something else there instead
    "spread",  # of its levels
    "rival_near",
    "rival_overlap",
    "rival_wider",
    "rival_louder",
    "rival_same_pattern",  # as two parts of one emitter have
    "rival_same_keying",
    "rival_witnesses",
)
CANDIDATE = np.dtype(
    [("freq_hz", "f8"), ("width_hz", "f8"), ("on", "i8"), ("witnesses", "i8"), ("weight", "f8")]
)
VIEW_SIZE, WHOLE_SIZE = (VIEW.itemsize + SIGNS.itemsize) // 4, WHOLE.itemsize // 4
# What each receiver's report says as a whole; `reports` is 0 if there is none.
STATE = np.dtype(
    [
        ("reports", "i8"),
        ("unknown", "i8"),
        ("rise_db", "f8"),
        ("clipped", "?"),
        ("center_hz", "f8"),
        ("span_hz", "f8"),
    ]
)


class Heard(NamedTuple):
    """One interval, at every receiver."""

    signals: Records  # of the ledger's SIGNAL, in order of receiver
    signs: Records  # of SIGNS, for each
    states: Records  # of STATE, for each receiver


class Candidates(NamedTuple):
    table: Records  # of CANDIDATE
    owners: np.ndarray  # the candidate of each signal
    views: Records  # [candidates, WITNESSES, VIEW_SIZE]
    wholes: Records  # [candidates, WHOLE_SIZE]


def hear(ledgers: list[Ledger], interval: int, reports: dict[int, Report]) -> Heard:
    states, signals, signs = np.zeros(len(ledgers), STATE), [], []
    for r in sorted(reports):
        report, ledger, span = reports[r], ledgers[r], reports[r].span
        signals.append(ledger.take(interval, report))
        signs.append(np.zeros(len(signals[-1]), SIGNS))
        suspect(signals[-1], ledger.known, span.center_hz, span.width_hz, signs[-1])
        states[r] = (
            ledger.reports,
            ledger.unknown,
            report.rise_db,
            report.clipped,
            span.center_hz,
            span.width_hz,
        )
    return Heard(_joined(signals), _joined(signs), states)


def _joined(arrays: list[np.ndarray]) -> np.ndarray:
    """As bytes, since numpy is slow to compare the fields of many arrays."""
    return np.concatenate([array.view(np.uint8) for array in arrays]).view(arrays[0].dtype)


def gather(heard: Heard) -> Candidates:
    """The signals' `tuned_hz` must be set."""
    signals, count = heard.signals, len(heard.signals)
    table = np.zeros(count, CANDIDATE)
    owners, clarity = _group(signals, heard.states, table)
    table = table[: owners.max(initial=-1) + 1]
    members = np.lexsort((-clarity, owners))
    starts = np.searchsorted(owners[members], np.arange(len(table) + 1))
    views, wholes = np.zeros(count, VIEW), np.zeros(len(table), WHOLE)
    _view(signals, heard.states, table, members, starts, views)
    _compare(signals, heard.states, table, members, starts, wholes)

    rows = np.hstack(
        [part.view("f4").reshape(count, part.itemsize // 4) for part in (views, heard.signs)]
    )
    turn = np.arange(count) - starts[owners[members]]  # among its candidate's signals
    seen = members[turn < WITNESSES]
    padded = np.zeros((len(table), WITNESSES, VIEW_SIZE), np.float32)
    padded[owners[seen], turn[turn < WITNESSES]] = rows[seen]
    return Candidates(table, owners, padded, wholes.view("f4").reshape(len(table), WHOLE_SIZE))


@kernel()
def snr_db(signal: Records, states: Records) -> float:
    noise_db = states[signal.receiver].rise_db * (signal.confidence > 0)
    return signal.power_db - 10 * math.log10(signal.width_hz + bands.BLUR_HZ) - noise_db


@kernel()
def _group(signals: Records, states: Records, table: Records) -> tuple[np.ndarray, np.ndarray]:
    """The clearest signal that is left takes, from each other receiver, the one most like it."""
    clarity = np.empty(len(signals))
    for i, signal in enumerate(signals):
        level_db = snr_db(signal, states)
        clarity[i] = (signal.confidence + 0.05) * (min(max(level_db + 4, 1), 20) + level_db / 100)
        clarity[i] /= 1 + 2 * states[signal.receiver].clipped + (signal.stale > 0)
    owners, count, steady = np.full(len(signals), -1), 0, is_steady_tone(signals)
    rising = order(signals.tuned_hz, 1.0)
    freqs_hz, picked, fits = (
        signals.tuned_hz[rising],
        np.empty(len(states), np.int64),
        np.zeros(len(states)),
    )
    for s in order(clarity, -1.0):
        if owners[s] >= 0:
            continue
        seed, candidate = signals[s], table[count]
        reach_hz = seed.width_hz + bands.BLUR_HZ
        first, end = (
            rank(freqs_hz, seed.tuned_hz - reach_hz),
            rank(freqs_hz, seed.tuned_hz + reach_hz),
        )
        for i in rising[first:end]:
            fit = bands.alike(
                seed.tuned_hz, seed.width_hz, signals[i].tuned_hz, signals[i].width_hz
            ) + (i == s)
            if owners[i] < 0 and fit > max(fits[signals[i].receiver], _JOINS):
                picked[signals[i].receiver], fits[signals[i].receiver] = i, fit
        held = most = 0.0
        for i in rising[first:end]:
            signal = signals[i]
            if fits[signal.receiver] and picked[signal.receiver] == i:
                weight, owners[i], fits[signal.receiver] = abs(clarity[i]) ** 2 + 1e-6, count, 0
                candidate.witnesses, candidate.weight = (
                    candidate.witnesses + 1,
                    candidate.weight + weight,
                )
                say = weight * (_SPUR_SAY if steady[i] else 1)
                held += say
                candidate.freq_hz += (signal.tuned_hz - candidate.freq_hz) * say / held
                candidate.width_hz += (signal.width_hz - candidate.width_hz) * say / held
                if say > most:
                    candidate.on, most = signal.on, say
        count += 1
    return owners, clarity


@kernel()
def _view(
    signals: Records,
    states: Records,
    table: Records,
    members: np.ndarray,
    starts: np.ndarray,
    views: Records,
) -> None:
    for c, candidate in enumerate(table):
        own = members[starts[c] : starts[c + 1]]
        for i in own:
            signal, view, state = signals[i], views[i], states[signals[i].receiver]
            other = signals[own[min(1, len(own) - 1) if i == own[0] else 0]]
            level_db, from_dc_hz = snr_db(signal, states), abs(signal.freq_hz - state.center_hz)
            view.present, view.confidence = 1, 2 * signal.confidence - 1
            view.snr, view.faint = level_db / 10 - 1.5, math.exp(-max(level_db + 3, 0) / 6)
            view.width, view.widest = (
                math.log(signal.width_hz / 3e3),
                math.log(signal.widest_hz / 3e3),
            )
            view.share_of_band = math.log(signal.width_hz / state.span_hz) / 3 + 1.5
            view.keyed, view.just_started = min(6 * signal.absent, 1), 1 / min(state.reports, 6)
            view.run, view.change = min(signal.run, 5) / 3, math.tanh(abs(signal.change_db) / 4)
            view.duty = 2 - bands.slices_on(signal.on) / (SLICES / 2)
            view.on_dc = 2 / (1 + from_dc_hz / (300 + 0.05 * signal.width_hz))
            view.at_edge = (2 * from_dc_hz / state.span_hz) ** 8
            view.clipped, view.noise_rise = state.clipped, state.rise_db / 10
            doubt_hz = 100 + 0.03 * candidate.width_hz
            view.off_center = math.log1p(abs(signal.tuned_hz - other.tuned_hz) / doubt_hz)
            view.off_center_raw = min(math.log1p(abs(signal.freq_hz - other.freq_hz) / doubt_hz), 3)
            view.off_width = 3 * abs(math.log(signal.width_hz / other.width_hz))
            view.in_step = 2 - 2 * bands.in_step(signal.on, other.on)
            view.same_age = min(signal.run, 5) == min(other.run, 5)


@kernel()
def _compare(
    signals: Records,
    states: Records,
    table: Records,
    members: np.ndarray,
    starts: np.ndarray,
    wholes: Records,
) -> None:
    alive, levels_db = (states.reports > 0).sum(), np.full(len(states), np.nan)
    for c, candidate in enumerate(table):
        whole, own = wholes[c], signals[members[starts[c] : starts[c + 1]]]
        whole.lone_receiver, whole.lone_witness = 1 / alive, 1 / len(own)
        whole.share_heard, whole.spread = (
            len(own) / min(alive, 12 + len(own)),
            own.power_db.std() / 5,
        )
        nearest, covering = -1, 0
        for k, other in enumerate(table):
            away_hz = abs(other.freq_hz - candidate.freq_hz)
            near = 1 / (
                1 + (away_hz / (max(other.width_hz, candidate.width_hz) + bands.BLUR_HZ)) ** 2
            )
            if k != c and near > 0.05:
                covering += other.witnesses * (
                    2 * away_hz < other.width_hz + candidate.width_hz + bands.BLUR_HZ
                )
                if (
                    other.weight > candidate.weight / 2
                    and near * min(other.weight / candidate.weight, 1) > whole.rival_near
                ):
                    nearest, whole.rival_near = k, near * min(other.weight / candidate.weight, 1)
        whole.share_covered = min(covering / alive, 1.5)
        if nearest < 0:
            continue
        rival, theirs = table[nearest], signals[members[starts[nearest] : starts[nearest + 1]]]
        width_hz, rival_hz = candidate.width_hz + bands.BLUR_HZ, rival.width_hz + bands.BLUR_HZ
        whole.rival_overlap = bands.shared(
            candidate.freq_hz, width_hz, rival.freq_hz, rival_hz
        ) / min(width_hz, rival_hz)
        whole.rival_wider, whole.rival_witnesses = (
            math.log(rival_hz / width_hz),
            math.log(len(theirs) / len(own)),
        )
        whole.rival_louder = (theirs.power_db.max() - own.power_db.max()) / 15
        whole.rival_same_keying = bands.in_step(candidate.on, rival.on) * (
            min(own[0].run, 5) == min(theirs[0].run, 5)
        )
        for signal in theirs:  # an assignment of arrays takes seconds to compile
            levels_db[signal.receiver] = signal.power_db
        gaps_db = levels_db[own.receiver] - own.power_db
        gaps_db = gaps_db[np.isfinite(gaps_db)]
        levels_db.fill(np.nan)
        if len(gaps_db) > 1:
            whole.rival_same_pattern = (2 - 2 / len(gaps_db)) * (
                2 / (1 + gaps_db.std() / 1.5) - 0.6
            )
