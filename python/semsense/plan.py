"""Channel plans."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from semsense.errors import SemsenseError

MOST_CHANNELS = 1024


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
