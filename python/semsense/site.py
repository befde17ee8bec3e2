"""The site file: the band, the receivers and where they stand."""

from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, Field, PrivateAttr, field_validator, model_validator

from semsense.access.settings import Access
from semsense.errors import SemsenseError
from semsense.files import Table, read_settings
from semsense.models import Model, MonitorManifest
from semsense.report.frame import LONGEST_NAME_BYTES, MOST_RECEIVERS


def _rising(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError("the lower limit comes first")
    return pair


def _spread(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[1] - pair[0] < 1:
        raise ValueError("the lower limit comes first, at least 1 m below the upper")
    return pair


Metres = Annotated[float, Field(ge=-1e8, le=1e8)]
Decibels = Annotated[float, Field(ge=-200, le=200)]


class Band(Table):
    center_hz: float | None = Field(default=None, ge=0)
    sample_rate: float | None = Field(default=None, gt=0)


class Area(Table):
    x_m: Annotated[tuple[Metres, Metres], AfterValidator(_spread)]
    y_m: Annotated[tuple[Metres, Metres], AfterValidator(_spread)]


class Propagation(Table):
    exponent: float = Field(default=3.0, ge=1, le=8)
    shadowing_db: float = Field(default=4.0, ge=0, le=30)
    snr_at_1km_db: Annotated[tuple[Decibels, Decibels], AfterValidator(_rising)] = (-60.0, 80.0)


class Link(Table):
    address: str = "tcp://127.0.0.1:5599"
    bind: str | None = None
    deadline_s: float = Field(default=0.5, gt=0, le=60)
    unencrypted: bool = False

    @model_validator(mode="after")
    def _safe(self) -> "Link":
        for endpoint in filter(None, (self.address, self.bind)):
            host, _, port = endpoint.removeprefix("tcp://").rpartition(":")
            if not (
                endpoint.startswith("tcp://") and host and port.isdigit() and int(port) < 65536
            ):
                raise ValueError(f"'{endpoint}' is not of the form tcp://HOST:PORT")
            loopback = host.startswith("127.") and host.replace(".", "").isdigit()
            if not (loopback or host == "localhost" or self.unencrypted):
                raise ValueError(
                    f"'{endpoint}' is beyond loopback, where anyone could read and forge reports; "
                    "use a tunnel, or set unencrypted = true on a network that you trust"
                )
        return self


class Receiver(Table):
    name: str = Field(min_length=1)
    x_m: Metres
    y_m: Metres
    source: str | None = None
    format: str | None = None
    start: datetime | None = None

    @field_validator("name")
    @classmethod
    def _fits(cls, name: str) -> str:
        if not name.isprintable() or len(name.encode()) > LONGEST_NAME_BYTES:
            raise ValueError(f"must be printable, and at most {LONGEST_NAME_BYTES} bytes")
        return name

    @property
    def finite(self) -> bool:
        """Whether its source ends by itself."""
        if self.source is None or self.source.startswith("soapy:"):
            return False
        return "intervals" in self.source or not self.source.startswith("synthetic:")


class Site(Table):
    format: Literal[1] = 1
    model: str = "compact"
    mode: Literal["live", "replay"] | None = None
    interval_s: float = Field(default=0.1, ge=1e-5, le=3600)
    band: Band = Band()
    area: Area | None = None
    propagation: Propagation = Propagation()
    link: Link = Link()
    access: Access | None = None
    receivers: list[Receiver] = Field(alias="receiver", min_length=1, max_length=MOST_RECEIVERS)
    _folder: Path = PrivateAttr(Path())

    @model_validator(mode="after")
    def _consistent(self) -> "Site":
        seen = set()
        for name in self.names:
            if name in seen:
                raise ValueError(f"two receivers are named '{name}'")
            seen.add(name)
        if len({r.finite for r in self.receivers if r.source}) > 1:
            raise ValueError("its receivers mix recordings and live sources")
        if self.mode == "live" and any(r.finite for r in self.receivers):
            raise ValueError("a source that ends cannot be live")
        span = np.ptp(self.positions_m, axis=0).max()
        if len(self.receivers) > 1 and 0 < span < 1:
            raise ValueError(
                "its receivers are all within 1 m; x_m and y_m are metres, not degrees or km"
            )
        if max(high - low for low, high in self.bounds_m) < span / 100:
            raise ValueError("[area] is tiny beside the receivers' spread; its limits are metres")
        return self

    @classmethod
    def load(cls, site: "str | Path | Site") -> "Site":
        if isinstance(site, Site):
            return site
        if Path(site).suffix.lower().startswith(".sigmf"):
            raise SemsenseError(
                f"{site} is a recording: name it as a source in a site file, or scan it"
            )
        loaded = read_settings(Path(site), cls)
        loaded._folder = Path(site).parent
        return loaded

    @cached_property
    def opened(self) -> dict[str, Any]:
        """The sources that `open_source` has opened, by receiver."""
        return {}

    @cached_property
    def names(self) -> list[str]:
        return [receiver.name for receiver in self.receivers]

    @property
    def live(self) -> bool:
        return self.mode == "live" if self.mode else not any(r.finite for r in self.receivers)

    @property
    def positions_m(self) -> np.ndarray:
        return np.array([(receiver.x_m, receiver.y_m) for receiver in self.receivers])

    @property
    def bounds_m(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """The area's limits in x and y: as stated, or else around the receivers."""
        if self.area:
            return self.area.x_m, self.area.y_m
        low, high = self.positions_m.min(0), self.positions_m.max(0)
        margin = max((high - low).max() / 4, 250.0)
        return (low[0] - margin, high[0] + margin), (low[1] - margin, high[1] + margin)

    def number(self, name: str) -> int:
        """A receiver's place in the file, from 0, which its reports carry."""
        if name not in self.names:
            raise SemsenseError(
                f"the site has no receiver '{name}'; it has {', '.join(self.names[:20])}"
            )
        return self.names.index(name)

    def path(self, name: str) -> Path:
        return self._folder / Path(name).expanduser()

    def open_model(self) -> Model[MonitorManifest]:
        return Model(self.model, MonitorManifest, self._folder)
