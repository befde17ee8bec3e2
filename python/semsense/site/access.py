"""The site file's [access] table."""

import zlib

import numpy as np
from pydantic import Field, field_validator

from semsense.errors import SemsenseError
from semsense.files import Table
from semsense.plan import ChannelPlan
from semsense.units import typed

MOST_CHANNELS = 256  # what one report holds


class Access(Table):
    channels: int | list[float]  # a number side by side around the centre, or each one's frequency
    width_hz: float = Field(gt=0)
    users: int = Field(default=1, ge=1, le=256)
    policy: str = "tacan"
    exclude: list[int] = []
    switch_cost: float = Field(default=0.0, ge=0, le=1)
    latency_slots: int = Field(default=1, ge=1, le=1000)
    quiet: float = Field(default=0.25, gt=0, le=1)  # the share of each slot that is sensed
    false_alarm: float = Field(default=1e-3, gt=0, le=0.5)
    passband: float = Field(default=1.0, ge=0.1, le=1)
    amc_every: int = Field(default=0, ge=0)  # slots; 0 is no classification
    # Receivers that must find a channel idle; default all.
    quorum: int | None = Field(default=None, ge=1)

    @field_validator("channels", mode="before")
    @classmethod
    def _typed(cls, channels: object) -> object:
        return typed("hz", channels) if isinstance(channels, list) else channels

    @property
    def count(self) -> int:
        return self.channels if isinstance(self.channels, int) else len(self.channels)

    @property
    def tag(self) -> bytes:
        """Two bytes that tell one plan from another."""
        return zlib.crc32(repr((self.channels, self.width_hz, self.quiet)).encode()).to_bytes(
            4, "big"
        )[:2]

    def plan(self, center_hz: float | None) -> ChannelPlan:
        if not 1 <= self.count <= MOST_CHANNELS:
            raise SemsenseError(f"[access] takes 1 to {MOST_CHANNELS} channels, not {self.count}")
        if center_hz is None:
            raise SemsenseError(
                "[access] needs center_hz under [band], since grants name frequencies"
            )
        offsets = (
            self.channels
            if isinstance(self.channels, int)
            else (np.array(self.channels) - center_hz).tolist()
        )
        return ChannelPlan.make(offsets, self.width_hz).apart()
