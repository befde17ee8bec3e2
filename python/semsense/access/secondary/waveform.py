"""How a frame looks on the air: QPSK with root-raised-cosine pulses, low bits first.

A preamble, a code for the length, the whitened body, and a CRC-32 of that body.
"""

import hashlib
import math

import numpy as np
import scipy

from semsense import pulses
from semsense.errors import SemsenseError
from semsense.plan import AccessPlan

POINTS = (np.array([-1 - 1j, 1 - 1j, -1 + 1j, 1 + 1j]) / math.sqrt(2)).astype(np.complex64)
SYMBOLS_A_BYTE = 4
SPAN = 8  # of a pulse, in symbols
PEAK = 1.7  # the most that such pulses add up to, over their mean amplitude
# One for each node, so that a receiver spends nothing on its own node's frames. They were chosen for
# low sidelobes, both as they are and as the turns from one symbol to the next.
PREAMBLES = bytes.fromhex("e1de04c54296da20"), bytes.fromhex("6c4085ae8469627f")
PREAMBLE_SYMBOLS = len(PREAMBLES[0]) * SYMBOLS_A_BYTE
HEAD_BYTES, CRC_BYTES = len(PREAMBLES[0]) + 4, 4
# Bits, polynomial, first value, last XOR, and whether input and result are reflected.
CRC_32 = 32, 0x04C11DB7, 0xFFFFFFFF, 0xFFFFFFFF, True, True
BODY_STEP = 8  # bodies are padded to a multiple of this
# Timing is taken once for each frame. Clocks 40 ppm apart drift a twelfth of a symbol in this many bytes.
LONGEST_BODY = 64 * BODY_STEP

_ROLLOFF = 0.35
_WIDTH = 1.5  # of a channel, in symbol rates; what the pulses leave is room for tuning error
_FEWEST_SAMPLES, _MOST_SAMPLES = 6, 2048  # in a symbol; the receiver times it to the nearest
_WHITE = np.frombuffer(hashlib.shake_128(b"semsense").digest(LONGEST_BODY + 4), np.uint8)
# A biorthogonal code: any two words differ in half of their 32 bits, or in all.
_SIGNS = np.vstack([scipy.linalg.hadamard(32), -scipy.linalg.hadamard(32)])
_LENGTH_CODES = np.packbits(_SIGNS > 0, axis=1) ^ _WHITE[-4:]


def symbols_of(data: bytes | np.ndarray) -> np.ndarray:
    pairs = np.frombuffer(data, np.uint8)[:, None] >> np.arange(0, 8, 2, dtype=np.uint8) & 3
    return POINTS[pairs.ravel()]


def heads(node: int) -> np.ndarray:
    """The symbols that a node's frames start with: a row for each length of body, from BODY_STEP up."""
    return np.array([symbols_of(PREAMBLES[node] + code.tobytes()) for code in _LENGTH_CODES])


def whiten(body: bytes) -> bytes:
    """Its own inverse. Long runs of one byte would put all the power into a few lines."""
    return (np.frombuffer(body, np.uint8) ^ _WHITE[: len(body)]).tobytes()


def with_head(body: bytes, node: int) -> bytes:
    """All of a frame but its CRC."""
    steps = -(-len(body) // BODY_STEP)
    padded = body.ljust(steps * BODY_STEP, b"\0")
    return PREAMBLES[node] + _LENGTH_CODES[steps - 1].tobytes() + whiten(padded)


def frame_bytes(body_bytes: int) -> int:
    return HEAD_BYTES + -(-body_bytes // BODY_STEP) * BODY_STEP + CRC_BYTES


def amplitude(plan: AccessPlan) -> float:
    """On each channel, so that a node's channels together never pass full scale."""
    return 1 / (PEAK * plan.users)


class Waveform:
    """The symbol rate suits the plan's narrowest channel."""

    def __init__(self, plan: AccessPlan) -> None:
        least = math.ceil(_WIDTH * plan.sample_rate / plan.band.widths_hz.min() - 1e-9)
        if least > _MOST_SAMPLES:
            raise SemsenseError(
                f"the link's channels must be at least {_WIDTH * plan.sample_rate / _MOST_SAMPLES:g} Hz "
                "wide at this sample rate"
            )
        self.sps: int = scipy.fft.next_fast_len(max(least, _FEWEST_SAMPLES))  # samples a symbol
        times = np.arange(-SPAN * self.sps // 2, SPAN * self.sps // 2 + 1) / self.sps
        table = pulses.root_raised_cosine(_ROLLOFF)[:-1]
        pulse = np.interp(times, np.linspace(-pulses.SPAN, pulses.SPAN, len(table)), table)
        # A mild taper keeps the cut ends out of the next channels.
        pulse *= np.kaiser(len(pulse), 2.0)
        self.pulse = (pulse / np.sqrt(np.dot(pulse, pulse) / self.sps)).astype(np.float32)

    def samples(self, body_bytes: int) -> int:
        """Of a frame, with the tails of its pulses."""
        return (frame_bytes(body_bytes) * SYMBOLS_A_BYTE + SPAN) * self.sps

    def bodies(self, samples: int) -> list[int]:
        """The sizes of the fewest frames that fill so many samples."""
        count = -(-samples // self.samples(LONGEST_BODY))
        spare = samples // max(count, 1) - self.samples(0)
        return [max(spare // (BODY_STEP * SYMBOLS_A_BYTE * self.sps), 0) * BODY_STEP] * count
