"""The payloads of the frames that are not reports. Status and health fit 51 bytes, as reports do."""

import math
import struct
import zlib
from dataclasses import astuple, dataclass

from semsense.report.frame import HEADER_BYTES, LONGEST_BYTES, BadFrame

_STATUS = struct.Struct(">Hfdf4s3s3s")
_HEALTH = struct.Struct(">Iffeeee3H")
_TURN = 1 << 24


def name_tag(name: str) -> int:
    return zlib.crc32(name.encode()) & 0xFFFF


@dataclass(frozen=True)
class Status:
    """A receiver's settings, which fusion checks against its own."""

    name: int  # as `name_tag` gives it
    sample_rate: float
    center_hz: float | None
    interval_s: float
    model: bytes  # the first 4 bytes of the model's digest
    lat_lon: tuple[float, float] | None = None  # to about a metre

    def pack(self) -> bytes:
        center_hz = math.nan if self.center_hz is None else self.center_hz
        lat, lon = 0, 0
        if self.lat_lon:
            lat = round((self.lat_lon[0] + 90) / 180 * (_TURN - 2)) + 1
            lon = round((self.lat_lon[1] + 180) / 360 * _TURN) % _TURN
        place = lat.to_bytes(3, "big"), lon.to_bytes(3, "big")
        return _STATUS.pack(
            self.name, self.sample_rate, center_hz, self.interval_s, self.model, *place
        )

    @classmethod
    def unpack(cls, payload: bytes) -> "Status":
        if len(payload) != _STATUS.size:
            raise BadFrame("wrong length")
        name, rate, center_hz, interval_s, model, *place = _STATUS.unpack(payload)
        if not 0 < rate < 1e12 or abs(center_hz) > 1e15:
            raise BadFrame("impossible status")
        lat, lon = (int.from_bytes(part, "big") for part in place)
        lat_lon = ((lat - 1) * 180 / (_TURN - 2) - 90, lon * 360 / _TURN - 180) if lat else None
        rate, interval_s = (float(f"{value:.7g}") for value in (rate, interval_s))
        return cls(
            name, rate, None if math.isnan(center_hz) else center_hz, interval_s, model, lat_lon
        )


@dataclass
class Health:
    """How a receiver is doing. NaN is unknown; counts are since it started, and wrap at 65,536."""

    sent_us: int = 0  # by its clock, after the start of the frame's interval
    beacon_lag_s: float = math.nan  # its clock, on hearing fusion's beacon, less the beacon's
    beacon_age_s: float = math.nan  # how long ago that was
    noise_db: float = math.nan  # of the whole band, over full scale
    gain_db: float = math.nan
    clipping: float = math.nan  # the share of its samples
    silent_s: float = math.nan  # since its radio last gave samples
    overflows: int = 0
    reopened: int = 0
    skipped: int = 0  # intervals that it had no time for

    @property
    def lag_rounding_s(self) -> float:
        """The lag travels as a float32, and a clock may be years off."""
        return abs(self.beacon_lag_s) * 2**-23

    def pack(self) -> bytes:
        sent_us, lag_s, age_s, *levels, overflows, reopened, skipped = astuple(self)
        counts = (count & 0xFFFF for count in (overflows, reopened, skipped))
        levels = [max(min(level, 6e4), -6e4) for level in levels]
        return _HEALTH.pack(sent_us, lag_s, age_s, *levels, *counts)

    @classmethod
    def unpack(cls, payload: bytes) -> "Health":
        if len(payload) != _HEALTH.size:
            raise BadFrame("wrong length")
        values = _HEALTH.unpack(payload)
        if any(map(math.isinf, values)) or abs(values[1]) > 1e10 or values[2] < 0:
            raise BadFrame("impossible status")
        return cls(*values)


@dataclass(frozen=True)
class End:
    sent: int  # reports, so that fusion can tell that none was lost
    failure: str = ""

    def pack(self) -> bytes:
        return (self.sent.to_bytes(6, "big") + self.failure.encode())[
            : LONGEST_BYTES - HEADER_BYTES
        ]

    @classmethod
    def unpack(cls, payload: bytes) -> "End":
        if len(payload) < 6:
            raise BadFrame("wrong length")
        # Text from the network reaches a terminal, so it carries no control characters.
        text = payload[6:].decode(errors="replace")
        return cls(
            int.from_bytes(payload[:6], "big"), "".join(c if c.isprintable() else "?" for c in text)
        )
