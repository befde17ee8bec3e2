"""Which tuning every receiver has in each interval. All work it out alike, from the time alone."""

import bisect
import json
import math
import struct
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from semsense.values import Line, Span

CLEAR_OF_DC, USABLE = 0.02, 0.42  # from the centre, as fractions of the sample rate
MOST_RANGES, MOST_STEPS = 16, 256
MOST_TOLD_CHANNELS = 40  # watched ones that a fusion node can send
_OVERLAP = 0.006  # of the sample rate, at least, between the usable parts of two steps
_OFF_RASTER_HZ = 3125.0  # a border between steps avoids the usual channels' centres
_SHIFTS, _SPARE_STEPS = 21, 2  # that are tried, to keep watched channels clear
_WATCHED_VISITS, _SENSED_INTERVALS = 2, 3  # in a round; the first after a retune is not whole
_TOLD = struct.Struct(">QdBB")  # the first interval, the held frequency, and the two counts

Edges = tuple[tuple[float, float], ...]


class Step(NamedTuple):
    center_hz: float
    own: Span  # the part of its tuning whose signals it lists; neighbours' parts abut


@dataclass(frozen=True)
class Sweep:
    """Raises ValueError from `steps` if it cannot be swept."""

    sample_rate: float
    ranges: Edges
    watch: Edges = ()
    hold_hz: float | None = None  # if set, only the step that has it
    sensed: Span | None = None  # the channels of spectrum access, which need whole intervals

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        width_hz = (2 * USABLE - _OVERLAP) * self.sample_rate
        if (count := sum(math.ceil((b - a) / width_hz) for a, b in self.ranges)) > MOST_STEPS:
            raise ValueError(f"that takes {count:,} steps, and the most is {MOST_STEPS}")
        kept = np.array([*self.watch, *filter(None, [self.sensed])]).reshape(-1, 2)
        steps = tuple(
            step for own in self.ranges for step in _cover(Span(*own), self.sample_rate, kept)
        )
        wanted = [*(sum(own) / 2 for own in self.watch), *filter(None, [self.hold_hz])]
        for freq_hz in wanted:
            if not any(low <= freq_hz <= high for low, high in self.ranges):
                raise ValueError(
                    f"{freq_hz:.10g} Hz is to be watched, but is outside the ranges that are swept"
                )
        return steps

    @cached_property
    def home(self) -> Step:
        """The step that stands for the site: that of spectrum access, or of the first watched channel."""
        wanted = self.sensed or Span(*(self.watch or self.ranges)[0])
        return self.step_of(wanted.center_hz) or self.steps[0]

    @cached_property
    def round(self) -> tuple[Step, ...]:
        """A step for each interval, over and over."""
        steps = self.steps
        if held := self.hold_hz and self.step_of(self.hold_hz):
            return (held,)
        watched = {self.step_of(sum(own) / 2) for own in self.watch}
        often = [step for step in steps if step in watched]
        rest = [step for step in steps if step not in watched]
        visits = _WATCHED_VISITS if often and len(rest) > 1 else 1
        parts = np.array_split(np.arange(len(rest)), visits)
        order = [step for part in parts for step in (*often, *(rest[k] for k in part))]
        if self.sensed:
            at = order.index(self.home)
            order[at : at + 1] = [self.home] * _SENSED_INTERVALS
        return tuple(order)

    @property
    def shown(self) -> Step:
        """The step whose spectrum a receiver gives."""
        return self.home if self.home in self.round else self.round[0]

    def visit(self, interval: int) -> int:
        """How many times this interval's step has been visited before, since 1970."""
        rounds, at = divmod(interval, len(self.round))
        return rounds * self.round.count(self.round[at]) + self.round[:at].count(self.round[at])

    def at(self, interval: int) -> Step:
        return self.round[interval % len(self.round)]

    def step_of(self, freq_hz: float) -> Step | None:
        return next((s for s in self.steps if s.own.low_hz <= freq_hz <= s.own.high_hz), None)

    @cached_property
    def longest_revisit(self) -> int:
        return max(map(self.revisit, set(self.round)))

    def revisit(self, step: Step) -> int:
        """The most intervals from one visit to the next."""
        visits = [k for k, own in enumerate(self.round) if own == step]
        gaps = pairwise([*visits, visits[0] + len(self.round)]) if visits else ()
        return max((later - earlier for earlier, later in gaps), default=0)

    def changed(self, ranges: Edges, watch: Edges, hold_hz: float | None) -> "Sweep":
        check_ranges(ranges)
        sensed = self.sensed if ranges == self.ranges else None
        other = Sweep(self.sample_rate, ranges, watch, hold_hz, sensed)
        if len(other.steps) and len(watch) > MOST_TOLD_CHANNELS:
            raise ValueError(f"a node can pass on at most {MOST_TOLD_CHANNELS} watched channels")
        return other

    def to_dict(self) -> Line:
        """As JSON holds it."""
        return json.loads(json.dumps(asdict(self)))

    @classmethod
    def from_dict(cls, stored: Line) -> "Sweep":
        ranges, watch = (tuple(map(tuple, stored[key])) for key in ("ranges", "watch"))
        sensed = stored["sensed"] and Span(*stored["sensed"])
        return cls(stored["sample_rate"], check_ranges(ranges), watch, stored["hold_hz"], sensed)

    def pack(self, first: int) -> bytes:
        """For receivers, who are to follow it from this interval on."""
        head = _TOLD.pack(first, self.hold_hz or 0, len(self.ranges), len(self.watch))
        return head + np.array([*self.ranges, *self.watch], ">f8").tobytes()

    def unpack(self, data: bytes) -> tuple[int, "Sweep"]:
        """What `pack` was given, for this sweep's radios. Raises ValueError."""
        if len(data) < _TOLD.size:
            raise ValueError("it is cut short")
        first, hold_hz, ranges, watched = _TOLD.unpack_from(data)
        edges = np.frombuffer(data[_TOLD.size :], ">f8").reshape(ranges + watched, 2)
        if not np.isfinite([*edges.ravel(), hold_hz]).all():
            raise ValueError("it has no numbers")
        pairs = tuple(map(tuple, edges.tolist()))
        return first, self.changed(pairs[:ranges], pairs[ranges:], hold_hz or None)


class Timeline:
    """A site's sweep, with the changes that were agreed. One thread may change it while others read."""

    def __init__(self, sweep: Sweep) -> None:
        self.stated, self._changes = sweep, [(0, sweep)]

    @property
    def latest(self) -> tuple[int, Sweep]:
        """With its first interval, which may still be to come."""
        return self._changes[-1]

    def sweep_at(self, interval: int) -> Sweep:
        changes = self._changes
        return changes[max(bisect.bisect(changes, interval, key=lambda own: own[0]) - 1, 0)][1]

    def at(self, interval: int) -> Step:
        return self.sweep_at(interval).at(interval)

    def change(self, first: int, sweep: Sweep) -> None:
        """It replaces whatever was to start then or later."""
        before = [own for own in self._changes[-8:] if own[0] < first]
        self._changes = [*before, (first, sweep)]


def check_ranges(ranges: Edges) -> Edges:
    if not 1 <= len(ranges) <= MOST_RANGES:
        raise ValueError(f"give 1 to {MOST_RANGES} ranges")
    for low, high in ranges:
        if low >= high:
            raise ValueError(f"a range is [low, high], and {low:.10g} is not below {high:.10g}")
        if not 1e3 < low < high < 1e12:
            raise ValueError(f"a range is in Hz; for {low:g} MHz, write {low:g}e6")
    if any(later[0] < earlier[1] for earlier, later in pairwise(sorted(ranges))):
        raise ValueError("two ranges overlap")
    return ranges


def _cover(wanted: Span, rate: float, kept: np.ndarray) -> list[Step]:
    """The fewest even steps that leave each of the `kept` bands inside one, and off its DC."""
    kept = kept[(kept.mean(1) >= wanted.low_hz) & (kept.mean(1) <= wanted.high_hz)]
    reach_hz, widest_hz = USABLE * rate, (2 * USABLE - _OVERLAP) * rate
    fewest = max(math.ceil((wanted.width_hz - _OVERLAP * rate) / widest_hz), 1)
    tried: list[tuple[int, int, np.ndarray]] = []
    for count in range(fewest, fewest + 1 + _SPARE_STEPS * bool(len(kept))):
        spare_hz = (count - 1) * widest_hz + 2 * reach_hz - wanted.width_hz
        for rank in sorted(range(_SHIFTS), key=lambda k: abs(k - _SHIFTS // 2)):
            # Steps as far apart as may be, moved by a share of the room that this leaves.
            first_hz = wanted.low_hz + reach_hz - spare_hz * rank / (_SHIFTS - 1)
            centers_hz = _between_channels(first_hz + widest_hz * np.arange(count), rate)
            offsets = (kept - centers_hz[:, None, None]) / rate
            clear = (offsets[..., 0] > CLEAR_OF_DC) | (offsets[..., 1] < -CLEAR_OF_DC)
            clear |= np.diff(offsets)[..., 0] > 4 * CLEAR_OF_DC  # a wide band cannot avoid it
            faults = int((~(clear & (np.abs(offsets).max(2) <= USABLE)).any(0)).sum())
            tried.append((faults, len(tried), centers_hz))
    centers_hz = min(tried)[2].tolist()
    borders = [_border((a + b) / 2, rate, kept) for a, b in pairwise(centers_hz)]
    edges = np.clip([wanted.low_hz, *borders, wanted.high_hz], *wanted).tolist()
    parts = (Span(*own) for own in pairwise(edges))
    return [Step(c, own) for c, own in zip(centers_hz, parts, strict=True) if own.width_hz > 0]


def _between_channels(centers_hz: np.ndarray, rate: float) -> np.ndarray:
    """So that DC is on none of the usual channels. In whole kHz, as reports give them."""
    raster_hz = 4 * _OFF_RASTER_HZ
    if _OVERLAP * rate > raster_hz:
        centers_hz = (centers_hz // raster_hz + 0.5) * raster_hz
    return np.round(centers_hz, -3)


def _border(middle_hz: float, rate: float, kept: np.ndarray) -> float:
    for low_hz, high_hz in kept[(kept[:, 0] < middle_hz) & (middle_hz < kept[:, 1])].tolist():
        return min(low_hz, high_hz, key=lambda edge_hz: abs(edge_hz - middle_hz))
    if _OVERLAP * rate < 2 * _OFF_RASTER_HZ:
        return middle_hz
    return (middle_hz // (2 * _OFF_RASTER_HZ) * 2 + 1) * _OFF_RASTER_HZ
