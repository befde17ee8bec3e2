"""Whether a converter is dead or overdriven, which a spectrum does not show."""

import numba
import numpy as np

CLIPPED_SHARE = 0.004
_LOOKS = 512  # samples of an interval
_RAIL = 0.98, 1.01  # full scale; a recording that goes beyond it has no such limit


class Meter:
    def __init__(self, samples: int) -> None:
        self._stride = max(samples // _LOOKS, 1) | 1
        # Samples so far, the first I and Q, whether any differs, and looks: all, at the rail, beyond.
        self._state = np.zeros(7)

    def add(self, iq: np.ndarray) -> None:
        _look(iq, self._stride, self._state)

    def take(self) -> tuple[bool, float]:
        """Since the last call: whether the samples varied, and what share of them clipped."""
        varies, looks, railed, beyond = self._state[3:].tolist()
        self._state.fill(0)
        return bool(varies), 0.0 if beyond else railed / max(looks, 1)


@numba.njit(cache=True, nogil=True)
def _look(iq: np.ndarray, stride: int, state: np.ndarray) -> None:
    if not state[0]:
        state[1], state[2] = iq[0].real, iq[0].imag
    # A dead converter repeats one value, which need not be zero.
    for sample in iq:
        if state[3] or sample != complex(state[1], state[2]):
            state[3] = 1
            break
    looks = railed = beyond = 0
    for sample in iq[-int(state[0]) % stride :: stride]:
        size = max(abs(sample.real), abs(sample.imag))
        looks, railed, beyond = looks + 1, railed + (size >= _RAIL[0]), beyond + (size > _RAIL[1])
    state[0], state[4], state[5], state[6] = (
        state[0] + len(iq),
        state[4] + looks,
        state[5] + railed,
        state[6] + beyond,
    )
