"""What a history is asked, and what it answers. Times are seconds since 1970."""

import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from semsense.geo import Origin
from semsense.history.schema import CUT_SHORT, UNDER_WAY, UNHEARD
from semsense.site.band import CHANNEL_HZ
from semsense.site.layout import Bounds
from semsense.sweep import Sweep
from semsense.values import DOUBTS, OUTPUT_FORMAT, Line, Place, Region, Span, Track, moment_of

PLACE = "x_m", "y_m", "radius_m", "outside", "bearing_deg", "lat", "lon", "located_by"  # as columns
_CIRCLE_CORNERS = 48
_MOST_DB = 3000  # that a level's two bytes hold


@dataclass(frozen=True)
class Query:
    """Transmissions that are on at some time between the two, and meet every other condition."""

    since_s: float = -math.inf
    until_s: float = math.inf
    band: Span | None = None  # which theirs overlaps; see `channel`
    station: str | None = None  # in any case of letters
    track: int | None = None
    unknown: bool = False  # only those with no station


def channel(freq_hz: float) -> Span:
    """As a query's band: whatever covers this frequency, or is centred within half a channel of it."""
    return Span(freq_hz, freq_hz)


def least_reach_hz(band: Span) -> float:
    """How far from its centre even the narrowest signal counts as being."""
    return 0.0 if band.width_hz else CHANNEL_HZ / 2


def pack_levels(snr_db: Mapping[str, float], receivers: Sequence[str]) -> bytes:
    tenths = (
        round(10 * db) if -_MOST_DB < (db := snr_db.get(name, math.nan)) < _MOST_DB else UNHEARD
        for name in receivers
    )
    return struct.pack(f"<{len(receivers)}h", *tenths)


def unpack_levels(levels: bytes, receivers: Sequence[str]) -> dict[str, float]:
    pairs = zip(receivers, struct.unpack(f"<{len(levels) // 2}h", levels), strict=False)
    return {name: tenths / 10 for name, tenths in pairs if tenths != UNHEARD}


class Entry(NamedTuple):
    """A transmission. Its metres are those of the site as it was then; its degrees always hold."""

    start_s: float
    duration_s: float
    began_s: float  # before `start_s` if this is a later part of one over ten minutes long
    freq_hz: float
    bandwidth_hz: float
    x_m: float
    y_m: float
    radius_m: float | None
    bearing_deg: float | None
    lat: float | None
    lon: float | None
    located_by: str | None
    start_doubt_s: float | None
    end_doubt_s: float | None
    state: int
    levels: bytes
    outside: bool | None
    track: int  # after merges
    station: str | None
    receivers: tuple[str, ...]

    @property
    def end_s(self) -> float:
        return self.start_s + self.duration_s

    @property
    def under_way(self) -> bool:
        return self.state == UNDER_WAY

    @property
    def cut_short(self) -> bool:
        """Whether the node stopped during it, so that it may have been longer."""
        return self.state == CUT_SHORT

    @property
    def snr_db(self) -> dict[str, float]:
        return unpack_levels(self.levels, self.receivers)

    @property
    def place(self) -> Place:
        return Place(
            *(self.x_m, self.y_m, self.radius_m, self.outside, self.bearing_deg),
            *(self.lat, self.lon, self.located_by),
        )

    def to_dict(self) -> Line:
        """As a line of `--transmissions`."""
        return {
            "format": OUTPUT_FORMAT,
            "start": moment_of(self.start_s),
            "duration_s": self.duration_s,
            "freq_hz": self.freq_hz,
            "bandwidth_hz": self.bandwidth_hz,
            "track": self.track,
            **self.place.to_dict(),
            "station": self.station,
            "snr_db": self.snr_db,
        } | ({} if self.start_doubt_s is None else {key: getattr(self, key) for key in DOUBTS})


@dataclass(frozen=True)
class TrackRecord:
    """A track over the whole history, with those that were merged into it."""

    track: Track
    named_by: Literal["operator", "site"] | None
    note: str
    merged: tuple[int, ...]
    transmissions: int
    on_air_s: float
    snr_db: dict[str, float]  # in its last transmission


@dataclass(frozen=True)
class Outline:
    """Where an emitter is nine times in ten."""

    metres: Region
    origin: Origin | None

    @classmethod
    def circle(cls, place: Place, origin: Origin | None) -> "Outline":
        turns = (2 * math.pi * k / _CIRCLE_CORNERS for k in (*range(_CIRCLE_CORNERS), 0))
        radius_m = place.radius_m or 0
        ring = [
            (place.x_m + radius_m * math.cos(turn), place.y_m + radius_m * math.sin(turn))
            for turn in turns
        ]
        return cls([[ring]] if radius_m else [], origin)

    @property
    def lon_lat(self) -> Region:
        """The coordinates of a GeoJSON MultiPolygon; none if the site has no degrees."""
        if not (origin := self.origin):
            return []
        return [
            [
                [(at["lon"], at["lat"]) for at in (origin.degrees(*corner) for corner in ring)]
                for ring in polygon
            ]
            for polygon in self.metres
        ]


@dataclass(frozen=True)
class Moment:
    time_s: float
    known: bool  # if not, empty lists do not mean quiet air
    on: list[Entry]
    recent: list[Entry]  # the last transmission of each track that has lately fallen silent


class Activity(NamedTuple):
    """One track in one step of time."""

    start_s: float
    track: int
    on_air_s: float
    transmissions: int  # that started in it


class Outage(NamedTuple):
    """A time of which nothing is known."""

    start_s: float
    end_s: float
    cause: Literal[
        "no receiver heard", "node stopped", "node died", "not recorded", "tuned elsewhere"
    ]


class ReceiverState(NamedTuple):
    """Over a stretch of up to a minute. None is unknown."""

    name: str
    start_s: float
    end_s: float
    last_heard_s: float | None
    problem: str | None  # why it is unhealthy
    loss: float  # this and the next are shares of its reports
    clipped: float | None
    bytes_a_second: float
    crowded: bool
    uncalibrated: bool
    noise_rise_db: float | None
    noise_db: float | None
    gain_db: float | None
    clock_offset_s: float | None
    overflows: int | None  # this and the rest count from the receiver's start
    reopened: int | None
    skipped: int | None


class Alert(NamedTuple):
    id: int
    rule: str
    kind: str  # the rule's `when`
    start_s: float
    end_s: float | None
    text: str
    ending: str | None  # what was said when it ended
    track: int | None
    receiver: str | None


class Notice(NamedTuple):
    """What the node says of itself, such as what retention removed."""

    time_s: float
    text: str


@dataclass(frozen=True)
class Setup:
    """The site as it was from `start_s` on, with the positions that receivers announced."""

    start_s: float
    interval_s: float
    receivers_m: dict[str, tuple[float, float] | None]
    origin: Origin | None
    area_m: Bounds
    band: Span | None
    calibrated: bool
    shadowing_db: float
    settings: Line  # with the site file's keys, and no secret
    sweep: Sweep | None = None  # `band` is then that of its home step
