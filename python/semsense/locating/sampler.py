"""Samples of how many emitters share a channel, and of the place and power of each.

This is sequential Monte Carlo. Particles start from the prior, and the likelihood is turned on by
degrees. A particle has a few slots, of which the first is always on. A move changes one slot.
"""

import math

import numpy as np

from semsense.dsp.jit import fast_inlined, fast_kernel
from semsense.locating import likelihood as model
from semsense.locating.likelihood import LANES, LEVEL, SPREAD, Scene, X, Y, f32
from semsense.locating.prior import USUAL_SHARE

MOST_EMITTERS = 4
SLOT_ON = 0.3  # the chance of each slot after the first, before any reading
# Fields of a slot, after X and Y. ON is 1 or 0; in a sample it is 2 for one that the readings show.
POWER, ON, _LOG_PLACE = range(2, 5)
SHOWN = 2
_BLOCKS, _KEPT_SWEEPS = 8, 8  # of LANES particles; and of sweeps over the slots that give samples
_MOST_DEGREES, _SURVIVORS = 40, 0.7  # the effective share of particles that each degree leaves
_FRESH = 0.35  # the share of moves that draw a slot anew, and do not nudge it
_NUDGES = 0.004, 0.25  # the least and most, in sides of the area
_NUDGE_DB = 30.0  # of power, for a nudge of one side
_WEAKER_DB, _STRONGER_DB = 30.0, 25.0  # than the expected power
_OFF_DB = f32(-500)
_ONE = f32(1)


@fast_kernel
def sample(
    table: np.ndarray, scene: Scene, pool: np.ndarray, power_db: float, rng: np.random.Generator
) -> np.ndarray:
    """[samples, slots, fields]. `pool` holds places from the prior, and `power_db` is the expected."""
    slots = np.zeros((_BLOCKS, MOST_EMITTERS, _LOG_PLACE + 1, LANES), f32)
    heard = np.full((_BLOCKS, MOST_EMITTERS, SPREAD + 1, len(table), LANES), _OFF_DB)
    heard[:, :, SPREAD] = 1
    fits, work = np.zeros((_BLOCKS, LANES)), model.workspace(table, scene)
    samples = np.empty((_KEPT_SWEEPS, _BLOCKS, LANES, MOST_EMITTERS, ON + 1))
    trust, kept, degrees = 0.0, 0, 0
    while kept < _KEPT_SWEEPS:
        for b in range(_BLOCKS):
            for k in range(MOST_EMITTERS * (2 if 0 < trust < 1 else 1)):
                block = slots[b], heard[b], fits[b]
                _move(block, k % MOST_EMITTERS, trust, table, scene, work, pool, power_db, rng)
            if trust == 1:
                _keep(slots[b], heard[b], table, samples[kept, b])
        if trust == 1:
            kept += 1
            continue
        degrees += 1
        step = 1 - trust if degrees == _MOST_DEGREES else _next_step(fits.ravel(), 1 - trust)
        trust = 1.0 if step == 1 - trust else trust + step
        slots, heard, fits = _resample(slots, heard, fits, step, rng.random())
    return samples.reshape(-1, MOST_EMITTERS, ON + 1)


@fast_kernel
def _next_step(fits: np.ndarray, most: float) -> float:
    step, best = most, fits.max()
    while True:
        total = squares = 0.0
        for own in fits:
            weight = math.exp(max(step * (own - best), -100.0))
            total, squares = total + weight, squares + weight**2
        if total**2 >= _SURVIVORS * len(fits) * squares:
            return step
        step *= 0.7


@fast_kernel
def _resample(
    slots: np.ndarray, heard: np.ndarray, fits: np.ndarray, step: float, offset: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    held = np.exp(np.maximum(step * (fits.ravel() - fits.max()), -100.0)).cumsum()
    new_slots, new_heard, new_fits, old = slots.copy(), heard.copy(), fits.copy(), 0
    for new in range(len(held)):
        while old < len(held) - 1 and held[old] < (new + offset) / len(held) * held[-1]:
            old += 1
        b, c, from_b, from_c = new // LANES, new % LANES, old // LANES, old % LANES
        new_fits[b, c] = fits[from_b, from_c]
        for k in range(MOST_EMITTERS):
            _copy(slots[from_b, k], heard[from_b, k], from_c, new_slots[b, k], new_heard[b, k], c)
    return new_slots, new_heard, new_fits


@fast_inlined
def _copy(
    slot: np.ndarray, heard: np.ndarray, c: int, to_slot: np.ndarray, to_heard: np.ndarray, to: int
) -> None:
    for field in range(len(slot)):
        to_slot[field, to] = slot[field, c]
    for m in range(heard.shape[1]):
        to_heard[LEVEL, m, to], to_heard[SPREAD, m, to] = heard[LEVEL, m, c], heard[SPREAD, m, c]


@fast_kernel
def _move(
    block: tuple[np.ndarray, np.ndarray, np.ndarray],
    k: int,
    trust: float,
    table: np.ndarray,
    scene: Scene,
    work: tuple[np.ndarray, np.ndarray, np.ndarray],
    pool: np.ndarray,
    power_db: float,
    rng: np.random.Generator,
) -> None:
    """One Metropolis step for slot `k` of each particle. With no `trust`, a draw from the prior."""
    (slots, heard, fits), (lanes, paths, layers) = block, work
    slot, tried, fresh = slots[k], slots[k].copy(), np.empty(LANES, np.bool_)
    nudge = _NUDGES[0] * (_NUDGES[1] / _NUDGES[0]) ** rng.random()
    nudge_m = nudge * max(scene.width_m, scene.height_m)
    for c in range(LANES):
        fresh[c] = not trust or rng.random() < _FRESH
        if fresh[c]:
            i = int(rng.random() * len(pool))
            tried[X, c], tried[Y, c] = pool[i, X], pool[i, Y]
            tried[ON, c] = k == 0 or rng.random() < SLOT_ON
            if scene.usual_db and rng.random() < USUAL_SHARE:
                tried[POWER, c] = scene.usual_db * rng.standard_normal()
            else:
                tried[POWER, c] = power_db - _WEAKER_DB + rng.random() * (_WEAKER_DB + _STRONGER_DB)
        elif slot[ON, c]:
            tried[X, c] += nudge_m * rng.standard_normal()
            tried[Y, c] += nudge_m * rng.standard_normal()
            tried[POWER, c] += (0.5 + nudge * _NUDGE_DB) * rng.standard_normal()
        lanes[X, c], lanes[Y, c] = tried[X, c], tried[Y, c]
    model.expect(table, scene, lanes, paths, layers)
    own = np.empty_like(heard[k])
    for m in range(len(table)):
        for c in range(LANES):
            own[LEVEL, m, c] = (
                paths[LEVEL, m, c] + tried[POWER, c] + _OFF_DB * (_ONE - tried[ON, c])
            )
            own[SPREAD, m, c] = paths[SPREAD, m, c]
            paths[LEVEL, m, c] = _OFF_DB + _OFF_DB
    for other in range(MOST_EMITTERS):
        _add(paths, own if other == k else heard[other])
    model.imply(table, paths)
    model.fit(scene, lanes, paths)
    for c in range(LANES):
        tried[_LOG_PLACE, c], odds = (
            lanes[model.LOG_PLACE, c],
            trust * (lanes[model.FIT, c] - fits[c]),
        )
        if not fresh[c]:
            if not slot[ON, c]:
                continue
            odds += tried[_LOG_PLACE, c] - slot[_LOG_PLACE, c]
            odds += _log_power(tried[POWER, c] - power_db, scene.usual_db)
            odds -= _log_power(slot[POWER, c] - power_db, scene.usual_db)
        if odds >= 0 or -odds < rng.standard_exponential():
            fits[c] = lanes[model.FIT, c]
            _copy(tried, own, c, slot, heard[k], c)


@fast_kernel
def _log_power(over_db: float, usual_db: float) -> float | np.float32:
    """The prior of a power this far over the expected one."""
    if not -_WEAKER_DB <= over_db <= _STRONGER_DB:
        return -1e9
    if not usual_db:
        return 0.0
    bell = math.exp(-((over_db / usual_db) ** 2) / 2) / (usual_db * math.sqrt(2 * math.pi))
    return model.log32(f32(USUAL_SHARE * bell + (1 - USUAL_SHARE) / (_WEAKER_DB + _STRONGER_DB)))


@fast_kernel
def _add(total: np.ndarray, more: np.ndarray) -> None:
    """Adds powers in dB. Two like ones gain 3 dB and the luckier shadow, and vary less than one."""
    for m in range(total.shape[1]):
        for c in range(LANES):
            first, second = total[LEVEL, m, c], more[LEVEL, m, c]
            one, other = total[SPREAD, m, c], more[SPREAD, m, c]
            spread = one if first > second else other
            gain_db = np.sqrt(f32(9) + f32(0.6) * spread)
            near = max(_ONE - abs(first - second) / (f32(4) * gain_db), f32(0))
            total[LEVEL, m, c] = max(first, second) + gain_db * near * near
            total[SPREAD, m, c] = spread + near * (f32(0.33) * (one + other) - spread)


@fast_kernel
def _keep(slots: np.ndarray, heard: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    """The readings show an emitter that is the loudest at a receiver which hears more than noise."""
    for c in range(LANES):
        for k in range(MOST_EMITTERS):
            for field in range(ON + 1):
                out[c, k, field] = slots[k, field, c]
        for m in range(len(table)):
            if table[m, model.LIMIT] < 0.5:
                loudest = 0
                for k in range(1, MOST_EMITTERS):
                    if heard[k, LEVEL, m, c] > heard[loudest, LEVEL, m, c]:
                        loudest = k
                out[c, loudest, ON] = SHOWN
