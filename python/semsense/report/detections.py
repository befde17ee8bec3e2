"""The payload of a report of detections. docs/formats.md gives it to the bit.

A report that does not fit one frame goes in several, each of which can be read alone.
"""

import math
from bisect import bisect
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from semsense.dsp.jit import kernel
from semsense.report.frame import HEADER_BYTES, LONGEST_BYTES, BadFrame
from semsense.site.link import MOST_BYTES
from semsense.values import ALWAYS, DETECTION, RISEN, SLICES, Records, Report, Span

MOST_PARTS = 16
TAG_BYTES = 8  # that a datagram adds; a budget counts them on any link
_HEAD = {"part": 4, "last": 1, "heard": 10, "rise": 5, "center": 28, "span": 20}  # bits
_HEAD_BITS = sum(_HEAD.values())
_WIDTH_BITS, _POWER_BITS, _SURE_BITS, _REST_BITS = 7, 8, 2, 4
_STEP_HZ, _FEWEST_STEPS = 80.0, 4096  # a centre is at least this fine
_NARROWEST = 2.0**-15  # of the span
_LEAST_DB, _STEP_DB, _REST_STEP_DB = 10.0, 0.5, 3.0
_CONFIDENCES = np.array([RISEN, 0.3, 0.7, 0.97])
_CONFIDENCE_EDGES = np.array([0.01, 0.5, 0.9])


class Part(NamedTuple):
    number: int
    last: bool
    report: Report


def _center_bits(span_khz: int) -> int:
    return math.ceil(math.log2(max(span_khz * 1e3 / _STEP_HZ, _FEWEST_STEPS)))


def _rounded(span: Span) -> tuple[int, int]:
    """Its centre and width, in kHz."""
    return round(span.center_hz / 1e3), min(
        max(math.ceil(span.width_hz / 1e3), 1), (1 << _HEAD["span"]) - 1
    )


def _sizes(detections: Records, center_bits: int) -> np.ndarray:
    steady_bits = center_bits + _WIDTH_BITS + _POWER_BITS + _SURE_BITS + 1
    return steady_bits + (detections["on"] != ALWAYS) * (SLICES + _REST_BITS)


def cuts(span: Span, detections: Records, budget_bytes: int) -> list[int]:
    """Where in `detections` each frame ends. The last is how many fit the budget."""
    ends = _sizes(detections, _center_bits(_rounded(span)[1])).cumsum().tolist()
    found: list[int] = []
    used = 0
    while len(found) < MOST_PARTS:
        room = min(budget_bytes - TAG_BYTES, LONGEST_BYTES) - HEADER_BYTES
        end = bisect(ends, used + 8 * room - _HEAD_BITS)
        if found and end <= found[-1]:
            break
        found.append(end)
        bits = (ends[end - 1] if end else 0) - used
        used += bits
        budget_bytes -= TAG_BYTES + HEADER_BYTES + (_HEAD_BITS + bits + 7) // 8
    return found


def pack(report: Report, budget_bytes: int = MOST_BYTES) -> list[bytes]:
    """A payload for each frame, with as many of the detections as fit, from the first."""
    center_khz, span_khz = _rounded(report.span)
    ends, payloads = cuts(report.span, report.detections, budget_bytes), []
    codes = _codes(report.detections[: ends[-1]], center_khz * 1e3, span_khz)
    for number, (first, end) in enumerate(pairwise([0, *ends])):
        head = number, end == ends[-1], report.heard, round(report.rise_db), center_khz, span_khz
        bits, length = 0, _HEAD_BITS
        for value, size in zip(head, _HEAD.values(), strict=True):
            bits = bits << size | min(max(int(value), 0), (1 << size) - 1)
        for code, size in codes[first:end]:
            bits, length = bits << size | code, length + size
        payloads.append((bits << -length % 8).to_bytes((length + 7) // 8, "big"))
    return payloads


def _codes(found: Records, center_hz: float, span_khz: int) -> list[tuple[int, int]]:
    """The bits of each detection as one number, and how many they are."""
    center_bits, span_hz = _center_bits(span_khz), span_khz * 1e3
    power_db, rest_db, keyed = found["power_db"], found["rest_db"], found["on"] != ALWAYS
    narrowness = np.log(found["width_hz"] / span_hz) / math.log(_NARROWEST)
    fields = (
        (((found["freq_hz"] - center_hz) / span_hz + 0.5) * (1 << center_bits), center_bits),
        ((1 - narrowness) * ((1 << _WIDTH_BITS) - 1), _WIDTH_BITS),
        (np.fmax((power_db - _LEAST_DB) / _STEP_DB, power_db > -np.inf), _POWER_BITS),
        (_CONFIDENCE_EDGES.searchsorted(found["confidence"]), _SURE_BITS),
        (keyed, 1),
        # Only a keyed signal has the last two.
        (found["on"], SLICES),
        (np.where(rest_db > -np.inf, np.maximum(rest_db / -_REST_STEP_DB, 1), 0), _REST_BITS),
    )
    values, sizes = map(np.array, zip(*fields, strict=True))
    rounded = np.fmin(np.fmax(values.T.round(), 0), (1 << sizes) - 1).astype(np.int64)
    codes = rounded @ (1 << sizes.sum() - sizes.cumsum())
    unused = ~keyed * (SLICES + _REST_BITS)
    return list(zip((codes >> unused).tolist(), (sizes.sum() - unused).tolist(), strict=True))


def unpack(payload: bytes, clipped: bool = False) -> Part:
    """Raises BadFrame."""
    if 8 * len(payload) < _HEAD_BITS:
        raise BadFrame("wrong length")
    bits, head = int.from_bytes(payload[:9], "big") >> (72 - _HEAD_BITS), {}
    for name, size in reversed(_HEAD.items()):
        head[name], bits = bits & (1 << size) - 1, bits >> size
    if not head["span"]:
        raise BadFrame("impossible report")
    span = Span.around(head["center"] * 1e3, head["span"] * 1e3)
    detections = np.empty(len(payload) // 3, DETECTION)
    count = _unpack(
        np.frombuffer(payload, np.uint8),
        detections,
        span.low_hz,
        span.width_hz,
        _center_bits(head["span"]),
    )
    report = Report(
        span, detections[:count], head["heard"], head["rise"], clipped, HEADER_BYTES + len(payload)
    )
    return Part(head["part"], bool(head["last"]), report)


def join(parts: list[Report]) -> Report:
    if len(parts) == 1:
        return parts[0]
    detections = np.concatenate([part.detections.view(np.uint8) for part in parts]).view(DETECTION)
    return replace(parts[0], detections=detections, size=sum(part.size for part in parts))


@kernel()
def _get(data: np.ndarray, at: int, size: int) -> tuple[int, int]:
    """Bits past the end read as zeros."""
    code = 0
    for bit in range(at, at + size):
        code = code << 1 | (data[bit >> 3] >> (7 - bit % 8) & 1 if bit < 8 * len(data) else 0)
    return code, at + size


@kernel()
def _unpack(data: np.ndarray, out: Records, low_hz: float, span_hz: float, center_bits: int) -> int:
    at, count = _HEAD_BITS, 0
    while 8 * len(data) - at > center_bits + _WIDTH_BITS + _POWER_BITS + _SURE_BITS:
        d, count = out[count], count + 1
        center, at = _get(data, at, center_bits)
        width, at = _get(data, at, _WIDTH_BITS)
        power, at = _get(data, at, _POWER_BITS)
        sure, at = _get(data, at, _SURE_BITS)
        keyed, at = _get(data, at, 1)
        d.freq_hz = low_hz + span_hz * center / (1 << center_bits)
        d.width_hz = span_hz * _NARROWEST ** (1 - width / ((1 << _WIDTH_BITS) - 1))
        d.power_db = _LEAST_DB + _STEP_DB * power if power else -np.inf
        d.confidence, d.on, d.rest_db = _CONFIDENCES[sure], ALWAYS, -np.inf
        if keyed:
            on, at = _get(data, at, SLICES)
            rest, at = _get(data, at, _REST_BITS)
            d.on, d.rest_db = on or ALWAYS, -_REST_STEP_DB * rest if rest else -np.inf
    return count
