"""The site file's [band] table."""

import math
import re
from typing import Annotated, Any

import numpy as np
from pydantic import Field, field_validator, model_validator

from semsense.errors import SemsenseError
from semsense.files import Table
from semsense.sweep import CLEAR_OF_DC, USABLE, Edges, Sweep, check_ranges
from semsense.units import LEAST_HZ, typed
from semsense.values import Span

CHANNEL_HZ = 12.5e3
_RANGE = re.compile(r"([\d.,]+) ?([kMG]?Hz|[kMG])?\s*(?:-|\u2013|to)\s*([\d.,]+) ?([a-z]*)", re.I)

_RANGE_KEYS = "sweep_hz", "allow_hz"

Channels = Annotated[list[float | tuple[float, float]], Field(max_length=4096)]


def check_hz(value: float | None) -> float | None:
    if value and value < LEAST_HZ:
        raise ValueError(f"it is in Hz; for {value:g} MHz, write {value:g}e6")
    return value


def typed_channels(channels: object) -> object:
    listed = [channels] if isinstance(channels, str | float | int) else channels
    return [_channel(c) for c in listed] if isinstance(listed, list | tuple) else listed


def check_channels(channels: Channels) -> Channels:
    if (np.diff(edges_hz(channels)) <= 0).any():
        raise ValueError("a channel is its centre, or [low, high] in Hz")
    return channels


def typed_ranges(ranges: object) -> object:
    """One range or several, each a pair or one text."""
    if isinstance(ranges, list | tuple) and not any(
        isinstance(own, list | tuple) for own in ranges
    ):
        texts = all(isinstance(own, str) and _RANGE.fullmatch(own.strip()) for own in ranges)
        ranges = ranges if texts else [ranges]
    return typed_channels(ranges)


def _checked_ranges(ranges: object, read: Any) -> Edges | None:
    if ranges is None:
        return None
    if not (
        isinstance(ranges, list | tuple) and all(isinstance(own, list | tuple) for own in ranges)
    ):
        raise ValueError("a range is [low, high] in Hz, as in [144e6, 148e6]")
    return check_ranges(read(ranges))


class Band(Table):
    center_hz: float | None = Field(default=None, ge=0)
    sample_rate: float | None = Field(default=None, gt=0)
    watch: Channels = []  # each a 12.5 kHz channel's centre, or a pair of edges
    ignore: Channels = []
    sweep_hz: Edges | None = None
    allow_hz: Edges | None = None  # what the fusion node may have a receiver sweep instead
    settle_s: float = Field(default=0.006, ge=0, le=1)  # after a retune has returned

    _in_hz = field_validator("center_hz", "sample_rate")(check_hz)
    _typed = field_validator("watch", "ignore", mode="before")(typed_channels)
    _rising = field_validator("watch", "ignore")(check_channels)

    _ranges = field_validator("sweep_hz", "allow_hz", mode="wrap")(_checked_ranges)

    @model_validator(mode="before")
    @classmethod
    def _read_units(cls, values: Any) -> Any:
        """A range may be one text, which is no number."""
        if isinstance(values, dict):
            values = {k: typed_ranges(v) if k in _RANGE_KEYS else v for k, v in values.items()}
        return super()._read_units(values)  # type: ignore[operator]

    @model_validator(mode="after")
    def _sweepable(self) -> "Band":
        if self.sweep_hz and self.center_hz is not None:
            raise ValueError("give sweep_hz or center_hz, not both")
        if self.sweep_hz and not self.sample_rate:
            raise ValueError("sweep_hz needs a sample_rate")
        if self.allow_hz and not self.sweep_hz:
            raise ValueError("allow_hz goes with sweep_hz")
        return self

    def sweep(self, sensed: Span | None = None) -> Sweep | None:
        if not (self.sweep_hz and self.sample_rate):
            return None
        return Sweep(self.sample_rate, self.sweep_hz, as_edges(self.watch), sensed=sensed)

    def check_allowed(self, ranges: Edges) -> None:
        """Raises ValueError."""
        for low_hz, high_hz in ranges:
            if not any(
                a <= low_hz and high_hz <= b for a, b in self.allow_hz or self.sweep_hz or ()
            ):
                raise ValueError(
                    f"the site file does not allow {low_hz / 1e6:.9g} to {high_hz / 1e6:.9g} MHz; "
                    "see allow_hz under [band]"
                )

    def stated(self) -> dict[str, Any]:
        """As a site file would have it."""
        unsaid = {"center_hz"} if self.sweep_hz else set()
        return self.model_dump(mode="json", exclude_defaults=True, exclude=unsaid)

    def channels(
        self, sample_rate: float, center_hz: float | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The edges of `watch` and of `ignore`, as fractions of the sample rate."""
        watch, ignore = (
            (edges_hz(c) - (center_hz or 0)) / sample_rate for c in (self.watch, self.ignore)
        )
        if self.sweep_hz:  # each step has only some of them
            return watch[np.abs(watch.mean(1)) < 0.5], ignore
        for key, edges, heard in (
            ("watch", watch, np.abs(watch.mean(1)) < 0.5),
            ("ignore", ignore, (ignore[:, 0] < 0.5) & (ignore[:, 1] > -0.5)),
        ):
            if not heard.all():
                low, high, wrong = np.array([-0.5, 0.5, edges[~heard][0].mean()]) * sample_rate + (
                    center_hz or 0
                )
                raise SemsenseError(
                    f"[band] {key} has {wrong:.10g} Hz, outside the band of {low:.10g} to {high:.10g} Hz"
                )
        for middle in watch.mean(1):
            if ((ignore[:, 0] < middle) & (middle < ignore[:, 1])).any():
                wrong = middle * sample_rate + (center_hz or 0)
                raise SemsenseError(f"[band] both watches and ignores {wrong:.10g} Hz")
        return watch, ignore

    def holds(self, freq_hz: float, sample_rate: float, center_hz: float | None) -> bool:
        """Whether receivers that are tuned so can hear this frequency."""
        if self.sweep_hz:
            return any(low_hz <= freq_hz <= high_hz for low_hz, high_hz in self.sweep_hz)
        return abs(freq_hz - (center_hz or 0)) < sample_rate / 2

    def clear_of_dc(self) -> "Band":
        """With the nearest centre that keeps the watched channels off DC and the band's edges."""
        if not (self.watch and self.sample_rate):
            return self
        edges, rate = edges_hz(self.watch), self.sample_rate
        wanted = edges.mean() if self.center_hz is None else self.center_hz
        if self.center_hz is not None and np.abs(edges - wanted).max() > rate:
            return self
        steps = np.array(sorted(range(-80, 81), key=abs))
        centers = np.round(wanted + steps * rate / 200, -min(int(math.log10(rate)) - 3, 3))
        offsets = (edges - centers[:, None, None]) / rate
        on_dc = ((offsets[..., 0] < CLEAR_OF_DC) & (offsets[..., 1] > -CLEAR_OF_DC)).sum(1)
        beyond = (np.abs(offsets).max(2) > USABLE).sum(1) + 1000 * (
            np.abs(offsets).max(2) > 0.5
        ).sum(1)
        centers[0] = wanted
        return self.model_copy(update={"center_hz": float(centers[(2 * on_dc + beyond).argmin()])})


def _channel(typed_as: object) -> object:
    """In Hz. A range may be one text, with one unit for both ends: "446.0-446.2 MHz"."""
    if isinstance(typed_as, str) and (ends := _RANGE.fullmatch(typed_as.strip())):
        typed_as = ends[1] + (ends[2] or ends[4]), ends[3] + ends[4]
    channel = typed("hz", typed_as)
    if isinstance(channel, list | tuple) and len(channel) != 2:
        raise ValueError(
            "a channel is its centre, or [low, high] in Hz, and a range is [low, high]"
        )
    return channel


def edges_hz(channels: Channels) -> np.ndarray:
    pairs = [
        c if isinstance(c, tuple) else (c - CHANNEL_HZ / 2, c + CHANNEL_HZ / 2) for c in channels
    ]
    return np.array(pairs, float).reshape(-1, 2)


def as_edges(channels: Channels) -> Edges:
    return tuple(map(tuple, edges_hz(channels).tolist()))


def band_mismatch(
    rate: float, center_hz: float | None, expected_rate: float | None, expected_hz: float | None
) -> str | None:
    """How a band differs from the expected one by more than tuners' rounding, if it does."""
    if expected_rate and not math.isclose(rate, expected_rate, rel_tol=1e-4):
        return f"has a sample rate of {rate:.10g}, not the {expected_rate:.10g}"
    if (
        center_hz is not None
        and expected_hz is not None
        and abs(center_hz - expected_hz) > rate / 1000
    ):
        return f"has a centre frequency of {center_hz:.12g} Hz, not the {expected_hz:.12g} Hz"
    return None
