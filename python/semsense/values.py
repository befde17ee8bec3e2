"""The values that cross from one stage to the next."""

from dataclasses import dataclass, field, fields
from datetime import datetime, timedelta
from fractions import Fraction
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from semsense.plots import draw_map

OUTPUT_FORMAT = 1
SLICES = 8  # an interval's parts, for which a detection says whether it was on
ALWAYS = (1 << SLICES) - 1
RISEN = 0.0  # the confidence of a detection that is a rise of the noise floor

Records = Any  # a structured array or one of its rows; numba reads their fields as attributes

# One signal at one receiver. Lists of them are arrays of this type.
DETECTION = np.dtype(
    [
        ("freq_hz", "f8"),  # by the receiver's own oscillator
        ("width_hz", "f8"),  # of the middle 90 % of its power
        ("power_db", "f8"),  # averaged over the interval, over the remembered noise in 1 Hz
        ("confidence", "f8"),  # that it is a signal
        ("on", "i8"),  # a bit for each slice in which it is near its strongest, the first lowest
        (
            "rest_db",
            "f8",
        ),  # the other slices' level, below those; minus infinity if they are silent
    ]
)


class Span(NamedTuple):
    low_hz: float
    high_hz: float

    @classmethod
    def around(cls, center_hz: float | None, width_hz: float) -> "Span":
        return cls((center_hz or 0) - width_hz / 2, (center_hz or 0) + width_hz / 2)

    @property
    def center_hz(self) -> float:
        return (self.low_hz + self.high_hz) / 2

    @property
    def width_hz(self) -> float:
        return self.high_hz - self.low_hz


@dataclass(frozen=True)
class Report:
    """What one receiver says of one interval."""

    span: Span  # the band that it listened to
    detections: np.ndarray  # of DETECTION. A power of minus infinity says that one has ended
    heard: int  # how many signals it found; more than it lists, if they did not all fit
    rise_db: float = 0.0  # how far its noise is above the floor that it remembers
    clipped: bool = False
    size: int = 0  # in bytes, of the frames that brought it


Line = dict[str, Any]  # a value as JSON holds it
# Polygons, each a closed outline and then its holes, each of those a list of corners.
Region = list[list[list[tuple[float, float]]]]


@dataclass(frozen=True)
class Place:
    """Where an emitter is, in metres east and north, and in degrees if the site has them."""

    x_m: float
    y_m: float
    radius_m: float | None = None  # holds the truth nine times in ten
    outside: bool | None = None  # of the site's area; None where the readings cannot tell
    bearing_deg: float | None = None  # from the area's middle, for one that may be outside
    lat: float | None = None
    lon: float | None = None
    located_by: str | None = None  # "power" or "time"; None where a model gives places itself

    @property
    def place(self) -> "Place":
        return Place(*_PLACE_OF(self))

    def where(self) -> str:
        if self.lat is None:
            return f"x {self.x_m:.0f} m, y {self.y_m:.0f} m"
        return f"{self.lat:.5f}, {self.lon:.5f}"

    def to_dict(self) -> Line:
        """Without the keys that do not apply."""
        line = vars(self).copy()
        for key in _OPTIONAL:
            if line.get(key, 0) is None:
                del line[key]
        for key in _LISTS & line.keys():
            line[key] = list(line[key]) if isinstance(line[key], tuple) else line[key]
        return line


_PLACE_OF = attrgetter(*(own.name for own in fields(Place)))
DOUBTS = "start_doubt_s", "end_doubt_s"
_OPTIONAL = {
    "bearing_deg",
    "lat",
    "lon",
    "located_by",
    "hops_hz",
    "hopping",
    "count_chances",
    *DOUBTS,
}
_LISTS = {"snr_db", "hops_hz", "count_chances"}


@dataclass(frozen=True, kw_only=True)
class Emitter(Place):
    """A transmitter that is on in one interval."""

    freq_hz: float | None = None
    bandwidth_hz: float | None = None
    confidence: float = 1.0
    track: int | None = None  # None until its track is confirmed
    station: str | None = None  # the known station's name
    snr_db: tuple[
        float | None, ...
    ] = ()  # at each of the result's receivers; None if not heard there
    hops_hz: tuple[float, ...] | None = None  # all its frequencies, if it had several
    # That its channel holds one emitter, two, and so on; None where one is nearly sure.
    count_chances: tuple[float, ...] | None = None


@dataclass(frozen=True, kw_only=True)
class Track(Place):
    """A transmitter over time, placed from all that was heard of it."""

    id: int
    freq_hz: float
    bandwidth_hz: float
    first_seen: str
    last_seen: str
    intervals: int
    station: str | None = None
    active: bool | None = True  # None if no receiver was heard on its frequency
    hopping: bool | None = None  # if so, its band is all that it has used


@dataclass(frozen=True, kw_only=True)
class Transmission(Place):
    """One over, or one message."""

    start: str
    duration_s: float
    freq_hz: float
    bandwidth_hz: float
    track: int
    station: str | None = None
    snr_db: dict[str, float]  # by receiver
    # Where a site sweeps: how much earlier it may have begun, and how much later it may have ended.
    start_doubt_s: float | None = None
    end_doubt_s: float | None = None

    def to_dict(self) -> Line:
        first = {"format": OUTPUT_FORMAT} | dict.fromkeys(
            ("start", "duration_s", "freq_hz", "bandwidth_hz", "track")
        )
        return first | super().to_dict()


def seconds_of(moment: str) -> float:
    """A time in an output line, as seconds since 1970."""
    return datetime.fromisoformat(moment[:-1] + "+00:00").timestamp()


def moment_of(seconds: float | Fraction) -> str:
    """Seconds since 1970, as output lines and SigMF write a time."""
    since = timedelta(0, float(seconds))
    return (datetime(1970, 1, 1) + since).isoformat("T", "microseconds") + "Z"


@dataclass(frozen=True)
class Result:
    """What the fusion node makes of one interval."""

    interval: int
    time: str
    receivers: tuple[str, ...]  # those whose report arrived
    report_bytes: tuple[int, ...]  # of each of those
    calibrated: bool
    emitters: tuple[Emitter, ...] | None  # None if no receiver was heard
    tracks: tuple[Track, ...]
    notes: Line = field(default_factory=dict)  # the output's keys that only some lines have
    # Where each of the site's receivers stands, for `plot`.
    receivers_m: dict[str, tuple[float, float]] = field(
        default_factory=dict, repr=False, compare=False
    )

    @classmethod
    def from_dict(cls, line: Line) -> "Result":
        """From an output line. Raises KeyError or TypeError for anything else."""
        notes, emitters = dict(line), line["emitters"]
        interval, time, receivers, tracks = map(
            notes.pop, ("interval", "time", "receivers", "tracks")
        )
        sizes, calibrated = tuple(notes.pop("report_bytes", ())), notes.pop("calibrated", False)
        if emitters is not None:
            emitters = tuple(
                Emitter(**e | {k: tuple(v) for k, v in e.items() if isinstance(v, list)})
                for e in emitters
            )
        notes = {key: value for key, value in notes.items() if key not in ("format", "emitters")}
        return cls(
            interval,
            time,
            tuple(receivers),
            sizes,
            calibrated,
            emitters,
            tuple(Track(**t) for t in tracks),
            notes,
        )

    def plot(self, axes: Any = None) -> Any:
        """Draws the receivers and the emitters, with their radii, and gives matplotlib's axes."""
        return draw_map(self.time, self.emitters or (), self.receivers_m, axes)

    def to_dict(self) -> Line:
        """The output line."""
        return {
            "format": OUTPUT_FORMAT,
            "interval": self.interval,
            "time": self.time,
            "receivers": list(self.receivers),
            "report_bytes": list(self.report_bytes),
            "calibrated": self.calibrated,
            "emitters": None if self.emitters is None else [e.to_dict() for e in self.emitters],
            "tracks": [track.to_dict() for track in self.tracks],
        } | self.notes
