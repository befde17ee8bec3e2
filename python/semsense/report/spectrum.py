"""A receiver's spectrum, sent only while the fusion node asks for it.

A sweep is four frames. Each payload is the sweep's number, the part's, and then a byte a bin.
"""

import math
import time
from collections.abc import Iterator

import numpy as np

from semsense.report.frame import HEADER_BYTES, BadFrame

WISH_EVERY_S = 1.0
_GRANTED_S = 3.5  # by one wish, so that a lost one leaves no gap
_LOOK_S = 2.0  # for which one look keeps a spectrum wanted
_SWEEP_EVERY_S = 0.5
_PARTS, _HEAD_BYTES = 4, 2
_PART_BINS, _THIN_PART_BINS = 96, 32
_STEP_DB = 0.75  # down from full scale
_MOST_SEGMENTS = 128


class Sweeper:
    """The receiver's side. It spends only bytes that its reports left of their budget."""

    def __init__(self, budget: int) -> None:
        wide = budget >= HEADER_BYTES + _HEAD_BYTES + _PART_BINS
        self._budget, self._bins = budget, _PARTS * (_PART_BINS if wide else _THIN_PART_BINS)
        self._frame_bytes = HEADER_BYTES + _HEAD_BYTES + self._bins // _PARTS
        self._until_s = self._next_s = -math.inf
        self._credit, self._interval, self._number = 0, -1, 0
        self._payloads: list[bytes] = []

    def grant(self) -> None:
        self._until_s = time.monotonic() + _GRANTED_S

    def hear(self, iq: np.ndarray) -> None:
        """Makes a sweep of these samples, if one is due."""
        now_s, segments = time.monotonic(), min(len(iq) // self._bins, _MOST_SEGMENTS)
        if self._payloads or not (segments and self._next_s <= now_s < self._until_s):
            return
        self._next_s, self._number = now_s + _SWEEP_EVERY_S, (self._number + 1) % 256
        window = np.hanning(self._bins)
        pieces = iq[: segments * self._bins].reshape(segments, -1) * (window / window.sum())
        power = np.fft.fftshift((np.abs(np.fft.fft(pieces)) ** 2).mean(0))
        if np.isfinite(power).all():
            steps = (-10 * np.log10(power + 1e-30) / _STEP_DB).round().clip(0, 255)
            parts = steps.astype(np.uint8).reshape(_PARTS, -1)
            self._payloads = [
                bytes([self._number, k]) + part.tobytes() for k, part in enumerate(parts)
            ]

    def spend(self, interval: int, size: int) -> None:
        """A frame of a report went out."""
        if interval != self._interval:
            self._interval = interval
            self._credit = min(self._credit, self._frame_bytes) + self._budget
        self._credit -= size

    def payloads(self) -> Iterator[bytes]:
        """Those that can go now."""
        if time.monotonic() >= self._until_s:
            self._payloads = []
        while self._payloads and self._credit >= self._frame_bytes:
            self._credit -= self._frame_bytes
            yield self._payloads.pop(0)


class Spectra:
    """The fusion node's side: whose spectrum someone looks at, and the last sweep of each."""

    def __init__(self) -> None:
        self._until_s: dict[int, float] = {}
        self._parts: dict[int, list[bytes]] = {}
        self._last: dict[int, tuple[float, list[bytes]]] = {}

    def wanted(self) -> list[int]:
        return [r for r, until_s in list(self._until_s.items()) if time.monotonic() < until_s]

    def look(self, receiver: int) -> tuple[float, list[float | None]] | None:
        """When the last sweep came, and its levels in dB of full scale; None for a lost part's."""
        self._until_s[receiver] = time.monotonic() + _LOOK_S
        if receiver not in self._last:
            return None
        came_s, parts = self._last[receiver]
        bins = len(parts[0]) - _HEAD_BYTES
        levels: list[float | None] = [None] * (_PARTS * bins)
        for _, k, *steps in parts:
            levels[k * bins : (k + 1) * bins] = [-step * _STEP_DB for step in steps]
        return came_s, levels

    def take(self, receiver: int, payload: bytes) -> None:
        if len(payload) - _HEAD_BYTES not in (_PART_BINS, _THIN_PART_BINS) or payload[1] >= _PARTS:
            raise BadFrame("wrong length")
        parts = self._parts.pop(receiver, [])
        if parts and not (
            (payload[0], len(payload)) == (parts[-1][0], len(parts[-1]))
            and payload[1] > parts[-1][1]
        ):
            self._last[receiver], parts = (time.time(), parts), []
        if payload[1] == _PARTS - 1:
            self._last[receiver] = time.time(), [*parts, payload]
        else:
            self._parts[receiver] = [*parts, payload]
