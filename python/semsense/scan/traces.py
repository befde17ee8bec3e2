"""What traces say. A trace is one band's power over the noise, frame by frame."""

import numpy as np
import scipy

_TINY = 1e-300  # keeps a silent trace from dividing by zero

# A band is faint if it is on by less than this many deviations of its noise. Its trace is smoothed.
_FAINT_DEVIATIONS = 12
_FAINT_SMOOTHING = 7  # frames
_FAINT_ON = 0.25  # of its usual power, above which a faint band is on
# A clear band is on above this many times its noise, kept between two shares of its usual power.
_CLEAR_ON_OVER_NOISE = 3
_CLEAR_ON_LEAST, _CLEAR_ON = 1e-3, 0.1
_FAINT_DROPOUT, _CLEAR_DROPOUT = 16, 2  # frames; a shorter silence does not end a burst

_SAME_TIME_FRAMES, _SAME_TIME_SHARE = 2, 0.03  # how far apart two starts, or two ends, may be

_EDGE_FRAMES = 2
_FEWEST_FRAMES = 16  # to correlate
_STEP_FRAMES = 2  # frames overlap by half, so a step of one would share their noise
_LEAST_CORRELATION, _CHANCE_DEVIATIONS = 0.15, 3.5
_TAKING_TURNS = -0.1  # the weak band's rise, for each unit that the strong one rises
_FOLLOWING = 0.4  # the share of the weak band's energy that the strong one must explain


def usual_power(trace: np.ndarray) -> float:
    """The power of a typical frame in which the signal is on: the mean, weighted by power."""
    positive = np.maximum(trace, 0).astype(float)
    return float(positive @ positive / (positive.sum() + _TINY))


def spans_on(trace: np.ndarray, noise: np.ndarray) -> list[tuple[int, int]]:
    """The ranges of frames in which a band is on. `noise` is that of each of its bins."""
    usual = usual_power(trace)
    if usual < _FAINT_DEVIATIONS * noise.mean() * np.sqrt(len(noise)):
        trace = scipy.ndimage.uniform_filter1d(trace, _FAINT_SMOOTHING)
        threshold, dropout = _FAINT_ON * usual_power(trace), _FAINT_DROPOUT
    else:
        over_noise = max(_CLEAR_ON_OVER_NOISE * noise.sum(), _CLEAR_ON_LEAST * usual)
        threshold, dropout = min(_CLEAR_ON * usual, over_noise), _CLEAR_DROPOUT
    on = np.zeros(len(trace) + 2, bool)
    on[1:-1] = trace > threshold
    switches = np.flatnonzero(on[1:] != on[:-1])
    if not len(switches):
        return []
    starts, ends = switches[::2], switches[1::2]
    pauses = np.flatnonzero(starts[1:] - ends[:-1] > dropout)
    return list(zip(starts[[0, *(pauses + 1)]].tolist(), ends[[*pauses, -1]].tolist(), strict=True))


def first_and_last(trace: np.ndarray, share: float) -> np.ndarray:
    """The first and last frames that reach this share of the usual power."""
    return np.flatnonzero(trace >= share * usual_power(trace))[[0, -1]]


def same_times(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two bands come on together and go off together."""
    if min(one.max(), other.max()) <= 0:
        return False
    apart = np.abs(first_and_last(one, _CLEAR_ON) - first_and_last(other, _CLEAR_ON))
    return bool(apart.max() <= _SAME_TIME_FRAMES + _SAME_TIME_SHARE * len(one))


def belong_together(strong: np.ndarray, weak: np.ndarray) -> bool:
    """Whether two bands take turns, as FSK's tones do, or the weak mostly follows the strong."""
    # Without the ends, where any two bursts that start together would seem linked.
    inner = slice(_EDGE_FRAMES, -_EDGE_FRAMES)
    slope = _slope(strong[inner], weak[inner])
    follows = slope > 0 and slope * strong.sum() > _FOLLOWING * weak.sum()
    return slope < _TAKING_TURNS or follows


def _slope(one: np.ndarray, other: np.ndarray) -> float:
    """How much `other` rises when `one` rises by 1; 0 if that may be chance."""
    if len(one) < _FEWEST_FRAMES:
        return 0.0
    # Steps, since the powers of signals that merely overlap in time would correlate too.
    a, b = (np.subtract(t[_STEP_FRAMES:], t[:-_STEP_FRAMES], dtype=float) for t in (one, other))
    correlation = a @ b / (np.sqrt((a @ a) * (b @ b)) + _TINY)
    chance = max(_LEAST_CORRELATION, _CHANCE_DEVIATIONS / np.sqrt(len(a)))
    return a @ b / (a @ a) if abs(correlation) > chance else 0.0
