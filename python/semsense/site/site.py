"""The whole site file."""

from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PrivateAttr, ValidationError, model_validator

from semsense.errors import SemsenseError, explain
from semsense.files import Table, read_settings
from semsense.geo import Origin
from semsense.site.access import Access
from semsense.site.band import Band
from semsense.site.clips import Clips
from semsense.site.keeping import Retention, Rule
from semsense.site.layout import Area, Layout, Pair
from semsense.site.link import MOST_BYTES, MOST_RECEIVERS, THIN_BYTES, Link
from semsense.site.pace import Pace
from semsense.site.receiver import Radio, Receiver, profiles
from semsense.site.station import Station
from semsense.sweep import Edges, Sweep
from semsense.values import Span


def _rising(pair: Pair) -> Pair:
    if pair[0] > pair[1]:
        raise ValueError("the lower limit comes first")
    return pair


Decibels = Annotated[float, Field(ge=-200, le=200)]


class Propagation(Table):
    exponent: float = Field(default=3.0, ge=1, le=8)
    shadowing_db: float | None = Field(default=None, ge=0, le=30)  # None is learned
    snr_at_1km_db: Annotated[tuple[Decibels, Decibels], AfterValidator(_rising)] = (-60.0, 80.0)
    calibration: str | None = None


class _Plainly(type(Table)):  # type: ignore[misc]
    def __call__(cls, **keys: Any) -> Any:
        try:
            return cls.model_validate(keys)
        except ValidationError as error:
            raise SemsenseError(f"the site: {explain(error)}") from None


class Site(Table, metaclass=_Plainly):
    """Settings only, with the keys of a site file: `Site(band={...}, receiver=[{...}, ...])`."""

    format: Literal[1] = 1
    model: str = "field"
    mode: Literal["live", "replay"] | None = None
    interval_s: float = Field(default=0.1, ge=1e-5, le=3600)
    report_bytes: int | None = Field(default=None, ge=THIN_BYTES, le=MOST_BYTES)
    origin: Origin | None = None
    calibration: str | None = None
    stated_band: Band = Field(default=Band(), alias="band")
    area: Area | None = None
    propagation: Propagation = Propagation()
    radio: Radio = Radio()
    link: Link = Link()
    clips: Clips = Clips()
    access: Access | None = None
    receivers: list[Receiver] = Field(alias="receiver", min_length=1, max_length=MOST_RECEIVERS)
    stations: list[Station] = Field(default=[], alias="station")
    # These belong to the running node, and alerts hold secrets: no copy of the settings has them.
    licences: str | None = Field(default=None, exclude=True)
    history: str | None = Field(default=None, exclude=True)
    retention: Retention = Field(default=Retention(), exclude=True)
    alerts: list[Rule] = Field(default=[], alias="alert", exclude=True)
    _file: Path = PrivateAttr(Path("site"))

    @model_validator(mode="after")
    def _consistent(self) -> "Site":
        ((name, count),) = Counter(self.names).most_common(1)
        if count > 1:
            raise ValueError(f"two receivers are named '{name}'")
        if len({r.finite for r in self.receivers if r.source}) > 1:
            raise ValueError("its receivers mix recordings and live sources")
        if self.mode == "live" and any(r.finite for r in self.receivers):
            raise ValueError("a source that ends cannot be live")
        if not self.live and any(r.driver or r.datagrams for r in self.receivers):
            raise ValueError("radios and datagrams are for live sites, not for a replay")
        if self.calibration and self.propagation.calibration:
            raise ValueError("it names a calibration twice")
        self._check_sweep()
        for title, count in Counter(rule.title for rule in self.alerts).items():
            if count > 1:
                raise ValueError(f"two alerts are named '{title}'; give each a name of its own")
        for rule in self.alerts:
            for name in set(rule.receivers) - set(self.names):
                raise ValueError(f"alert '{rule.title}' names no receiver of the site: '{name}'")
        return self

    def _check_sweep(self) -> None:
        ranges = self.stated_band.sweep_hz or ()
        for radio in (self.radio, *self.receivers):
            if radio.sweep_gain_db is not None and len(radio.sweep_gain_db) != len(ranges):
                raise ValueError("sweep_gain_db needs a gain for each range of sweep_hz")
        if ranges and self.access and isinstance(self.access.channels, int):
            raise ValueError(
                "with sweep_hz, list each of the channels of [access] by its frequency"
            )
        if sweep := self.sweep:
            home, sensed = sweep.home, sweep.sensed
            if sensed and max(abs(hz - home.center_hz) for hz in sensed) > sweep.sample_rate / 2:
                raise ValueError("the channels of [access] do not fit in one step of the sweep")

    @classmethod
    def load(cls, site: "str | Path | Site") -> "Site":
        if isinstance(site, Site):
            return site
        if Path(site).suffix.lower().startswith(".sigmf"):
            raise SemsenseError(
                f"{site} is a recording: name it as a source in a site file, or scan it"
            )
        if Path(site).suffix.lower() in (".jsonl", ".log", ".csv", ".cal", ".sqlite"):
            raise SemsenseError(f"{site} is not a site file, which comes first")
        loaded = read_settings(Path(site), cls)
        loaded._file = Path(site)
        loaded.layout(loaded.stated_lat_lons)
        return loaded

    @cached_property
    def memo(self) -> dict[Any, Any]:
        """What has been opened for this site, which its copies share: a pipe is read only once."""
        return {}

    @property
    def pace(self) -> Pace:
        return self.memo.get(Pace) or self.memo.setdefault(Pace, Pace())

    @cached_property
    def names(self) -> list[str]:
        return [receiver.name for receiver in self.receivers]

    @cached_property
    def live(self) -> bool:
        return self.mode == "live" if self.mode else not any(r.finite for r in self.receivers)

    @cached_property
    def sweep(self) -> Sweep | None:
        """As the site file has it. The fusion node may change it while it runs."""
        sensed = None
        if self.access and isinstance(channels := self.access.channels, list) and channels:
            half_hz = self.access.width_hz / 2
            sensed = Span(min(channels) - half_hz, max(channels) + half_hz)
        return self.stated_band.sweep(sensed)

    @cached_property
    def band(self) -> Band:
        """As the radios are tuned. Channels that [access] counts from the centre hold it in place.

        A sweep's centre is that of its home step.
        """
        if self.sweep:
            return self.stated_band.model_copy(update={"center_hz": self.sweep.home.center_hz})
        held = self.access and isinstance(self.access.channels, int) and self.stated_band.center_hz
        tunable = any(r.driver for r in self.receivers) and not held
        return self.stated_band.clear_of_dc() if tunable else self.stated_band

    @property
    def stated_lat_lons(self) -> dict[int, Pair]:
        places = enumerate((r.lat, r.lon) for r in self.receivers)
        return {i: (lat, lon) for i, (lat, lon) in places if lat is not None and lon is not None}

    def layout(self, lat_lons: dict[int, Pair]) -> Layout:
        """With these receivers placed in degrees."""
        places = enumerate((r.x_m, r.y_m) for r in self.receivers)
        metres = {i: (x, y) for i, (x, y) in places if x is not None and y is not None}
        try:
            return Layout(self.names, metres, lat_lons, self.area, self.origin)
        except ValueError as error:
            raise SemsenseError(f"{self.file}: {error}") from None

    def changed(self, **fields: Any) -> "Site":
        """A copy that has worked nothing out yet, and has opened nothing."""
        copy = self.model_copy(update=fields)
        for worked_out in ("memo", "names", "live", "band", "sweep"):
            copy.__dict__.pop(worked_out, None)
        return copy

    def watching(self, watch: Edges) -> "Site":
        copy = self.model_copy()
        copy.__dict__["band"] = self.band.model_copy(update={"watch": list(watch)})
        return copy

    def on_loopback(self) -> "Site":
        """For a run with every role on this host, which needs no keys."""
        link = Link(deadline_s=self.link.deadline_s, status_s=self.link.status_s)
        receivers = [r.model_copy(update={"datagrams": False}) for r in self.receivers]
        return self.model_copy(update={"link": link, "receivers": receivers})

    def replayed(self) -> "Site":
        """With no deadlines, whatever its sources."""
        copy = self.model_copy(update={"mode": "replay"})
        copy.__dict__["live"] = False
        return copy

    def number(self, name: str) -> int:
        """A receiver's place in the file, from 0, which its reports carry."""
        if name not in self.names:
            raise SemsenseError(
                f"the site has no receiver '{name}'; it has {', '.join(self.names[:20])}"
            )
        return self.names.index(name)

    def report_budget(self, name: str) -> int:
        """The most bytes that this receiver's report of one interval may take."""
        return self.report_bytes or (
            THIN_BYTES if self.receivers[self.number(name)].datagrams else MOST_BYTES
        )

    def radio_of(self, name: str) -> Radio:
        receiver = self.receivers[self.number(name)]
        profile = profiles().get(receiver.driver) if receiver.driver else None
        return receiver.over(self.radio).over(profile or Radio())

    def stated(self, exclude: set[str] | None = None) -> dict[str, Any]:
        """As a file would have it, with no secret, and with each receiver's radio settings in full."""
        settings = self.model_dump(
            mode="json", by_alias=True, exclude_defaults=True, exclude=exclude
        )
        for receiver in settings["receiver"]:
            receiver |= self.radio_of(receiver["name"]).model_dump(exclude_none=True)
        return settings | {"band": self.band.stated()}

    def path(self, name: str) -> Path:
        return self._file.parent / Path(name).expanduser()

    @property
    def key(self) -> str:
        """The same for each block that loaded this file."""
        return str(self._file.resolve()) if self._file.is_file() else str(id(self))

    @property
    def keys_folder(self) -> Path:
        return self.path(self.link.keys or "keys")

    @property
    def calibration_file(self) -> Path | None:
        name = self.calibration or self.propagation.calibration
        return self.path(name) if name else None

    @property
    def history_file(self) -> Path | None:
        return self.path(self.history) if self.history else None

    @property
    def file(self) -> Path:
        return self._file
