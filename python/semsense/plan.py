"""Channel plans, and the timing that goes with them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from semsense.errors import SemsenseError

MOST_CHANNELS = 1024
SAME_HZ = 1.0  # frequencies this close are taken for one


@dataclass(frozen=True)
class ChannelPlan:
    """Channels by their centre's offset from the tuned frequency. They may be uneven, or overlap."""

    offsets_hz: np.ndarray
    widths_hz: np.ndarray

    @classmethod
    def make(
        cls, channels: int | Sequence[float], width_hz: float | Sequence[float]
    ) -> "ChannelPlan":
        """`channels` lists the offsets, or is a number of channels side by side around the centre."""
        count = channels if isinstance(channels, int) else len(channels)
        if not 1 <= count <= MOST_CHANNELS:
            raise SemsenseError(f"a plan has 1 to {MOST_CHANNELS} channels, not {count}")
        widths = np.asarray(width_hz, float)
        if widths.shape not in ((), (count,)) or not (np.isfinite(widths) & (widths > 0)).all():
            raise SemsenseError("give one channel width above 0, or one for each channel")
        widths = np.broadcast_to(widths, count)
        side_by_side = widths.cumsum() - widths / 2 - widths.sum() / 2
        offsets = side_by_side if isinstance(channels, int) else np.asarray(channels, float)
        if not np.isfinite(offsets).all():
            raise SemsenseError("a channel's offset is not a number")
        return cls(offsets, widths)

    def __len__(self) -> int:
        return len(self.offsets_hz)

    def apart(self) -> "ChannelPlan":
        """Itself, if no channels overlap: users that are granted two such would collide."""
        order = self.offsets_hz.argsort()
        edges = self.edges(1.0)[order]
        for i in np.flatnonzero(edges[1:, 0] < edges[:-1, 1] - 1e-6 * self.widths_hz.min()):
            raise SemsenseError(
                f"channels {order[i]} and {order[i + 1]} overlap; frequencies and widths are in Hz"
            )
        return self

    def edges(self, sample_rate: float) -> np.ndarray:
        """[channels, 2], as fractions of the sample rate."""
        return (self.offsets_hz[:, None] + self.widths_hz[:, None] * (-0.5, 0.5)) / sample_rate


@dataclass(frozen=True)
class AccessPlan:
    """The channels and timing that every block of a secondary network must agree on.

    A slot begins with `sense_s` of silence. Of the rest, a link's node 0 has `first_share` and its
    node 1 what is left, and each keeps `guard_s` from the ends of its part.

    `permitted_hz` names the channels that may be used, each by its centre or by a (low, high) range
    that holds it. If it is empty, a simulation may use them all, and a `live` network none.
    """

    sample_rate: float
    center_hz: float
    channels: int | Sequence[float]
    width_hz: float | Sequence[float]
    slot_s: float = 0.02
    sense_s: float = 0.004
    users: int = 1
    live: bool = False
    permitted_hz: Sequence[float | Sequence[float]] = ()
    latency_slots: int = 1
    first_share: float = 0.5
    guard_s: float = 0.0002
    passband: float = 1.0
    fixed_gain: bool = True

    def __post_init__(self) -> None:
        if not (0 < self.sample_rate < math.inf and math.isfinite(self.center_hz)):
            raise SemsenseError("a plan needs a sample rate above 0, and a centre frequency")
        if not 0 < self.sense_s < self.slot_s < math.inf:
            raise SemsenseError("sensing must take more than 0 s, and less than the whole slot")
        if not (0 < self.first_share <= 1 and 0 <= 2 * self.guard_s < self.slot_s - self.sense_s):
            raise SemsenseError(
                "first_share must be above 0 and at most 1, and two guards must leave time to send"
            )
        if np.abs(self.band.edges(self.sample_rate)).max() > 0.5 + 1e-9:
            raise SemsenseError(
                f"the channels must lie within ±{self.sample_rate / 2:g} Hz of the centre; "
                "a list of channels gives their offsets from it"
            )
        _ = self.excluded  # so that a bad list is refused now

    @cached_property
    def band(self) -> ChannelPlan:
        return ChannelPlan.make(self.channels, self.width_hz).apart()

    @cached_property
    def excluded(self) -> list[int]:
        """The channels that may not be used."""
        if not isinstance(self.permitted_hz, list | tuple | np.ndarray):
            raise SemsenseError(f"permitted_hz must be a list, not {self.permitted_hz!r}")
        permitted = np.full(len(self.band), not (len(self.permitted_hz) or self.live))
        for entry in self.permitted_hz:
            permitted |= self._named(entry)
        return np.flatnonzero(~permitted).tolist()

    def _named(self, entry: float | Sequence[float]) -> np.ndarray:
        low_hz, high_hz = (self.center_hz + self.band.edges(1.0)).T
        try:
            if np.ndim(entry):
                least_hz, most_hz = np.asarray(entry, float)
                named = (low_hz > least_hz - SAME_HZ) & (high_hz < most_hz + SAME_HZ)
            else:
                named = np.abs((low_hz + high_hz) / 2 - np.asarray(entry, float)) < SAME_HZ
            if named.any():
                return named
        except (TypeError, ValueError):
            pass
        raise SemsenseError(
            f"{entry!r} in permitted_hz names no channel: give a channel's centre, or a (low, high) "
            f"range that holds whole channels; they span {low_hz.min():.10g} to {high_hz.max():.10g} Hz"
        )
