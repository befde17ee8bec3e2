"""The site file's [band] table."""

import math
import re
from typing import Annotated

import numpy as np
from pydantic import Field, field_validator

from semsense.errors import SemsenseError
from semsense.files import Table
from semsense.units import typed

CHANNEL_HZ = 12.5e3
_LEAST_HZ = 6000
_CLEAR_OF_DC, _USABLE = 0.02, 0.42  # as fractions of the sample rate
_RANGE = re.compile(r"([\d.,]+) ?([kMG]?Hz)?\s*(?:-|\u2013|to)\s*([\d.,]+) ?([a-z]*)", re.I)

Channels = Annotated[list[float | tuple[float, float]], Field(max_length=4096)]


def check_hz(value: float | None) -> float | None:
    if value and value < _LEAST_HZ:
        raise ValueError(f"it is in Hz; for {value:g} MHz, write {value:g}e6")
    return value


def typed_channels(channels: object) -> object:
    listed = [channels] if isinstance(channels, str | float | int) else channels
    return [_channel(c) for c in listed] if isinstance(listed, list | tuple) else listed


def check_channels(channels: Channels) -> Channels:
    if (np.diff(edges_hz(channels)) <= 0).any():
        raise ValueError("a channel is its centre, or [low, high] in Hz")
    return channels


class Band(Table):
    center_hz: float | None = Field(default=None, ge=0)
    sample_rate: float | None = Field(default=None, gt=0)
    watch: Channels = []  # each a 12.5 kHz channel's centre, or a pair of edges
    ignore: Channels = []

    _in_hz = field_validator("center_hz", "sample_rate")(check_hz)
    _typed = field_validator("watch", "ignore", mode="before")(typed_channels)
    _rising = field_validator("watch", "ignore")(check_channels)

    def channels(
        self, sample_rate: float, center_hz: float | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The edges of `watch` and of `ignore`, as fractions of the sample rate."""
        watch, ignore = (
            (edges_hz(c) - (center_hz or 0)) / sample_rate for c in (self.watch, self.ignore)
        )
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
        on_dc = ((offsets[..., 0] < _CLEAR_OF_DC) & (offsets[..., 1] > -_CLEAR_OF_DC)).sum(1)
        beyond = (np.abs(offsets).max(2) > _USABLE).sum(1) + 1000 * (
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
        raise ValueError("a channel is its centre, or [low, high] in Hz")
    return channel


def edges_hz(channels: Channels) -> np.ndarray:
    pairs = [
        c if isinstance(c, tuple) else (c - CHANNEL_HZ / 2, c + CHANNEL_HZ / 2) for c in channels
    ]
    return np.array(pairs, float).reshape(-1, 2)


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
