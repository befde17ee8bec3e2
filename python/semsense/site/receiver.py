"""The site file's [[receiver]] and [radio] tables."""

from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated

from pydantic import Field, RootModel, ValidationError, field_validator, model_validator

from semsense.errors import explain
from semsense.files import Table, read_settings
from semsense.geo import check_position

SYNTHETIC, SOAPY = "synthetic:", "soapy:"
_LONGEST_NAME_BYTES = 64
REDUCTIONS = ("IFGR", "RFGR")  # SDRplay's stages, where a larger number is less gain
Metres = Annotated[float, Field(ge=-1e8, le=1e8)]


class Radio(Table):
    """What is None comes from [radio], and then from the driver's profile."""

    gain_db: float | None = None
    gains: dict[str, float] | None = None  # by the driver's names for its stages
    sweep_gain_db: list[float] | None = None  # in place of those, for each range of a sweep
    antenna: str | None = None
    ppm: float | None = Field(default=None, ge=-1000, le=1000)
    filter: bool | None = None  # whether to set the analog bandwidth to the sample rate

    @model_validator(mode="after")
    def _one_gain(self) -> "Radio":
        if self.gain_db is not None and self.gains is not None:
            raise ValueError("give gain_db or gains, not both")
        return self

    @property
    def total_gain_db(self) -> float | None:
        if not self.gains:
            return self.gain_db
        return sum(-db if stage in REDUCTIONS else db for stage, db in self.gains.items())

    def over(self, defaults: "Radio") -> "Radio":
        own, rest = (
            r.model_dump(include=set(Radio.model_fields), exclude_none=True)
            for r in (self, defaults)
        )
        if self.total_gain_db is not None:
            rest |= {"gain_db": None, "gains": None}
        return Radio(**rest | own)


class Profile(Radio):
    title: str
    install: str  # how to get its SoapySDR module
    needs: str = ""  # what else it needs, before the module can find it
    usb: list[str]
    sample_rate: float


@cache
def profiles() -> dict[str, Profile]:
    """By the name of the SoapySDR driver."""
    return read_settings(
        Path(__file__).with_name("profiles.toml"), RootModel[dict[str, Profile]]
    ).root


class Synthetic(Table):
    """The options after "synthetic:"."""

    seed: int = Field(default=0, ge=0)
    intervals: int | None = Field(default=None, ge=1)  # none: endless, in real time
    first: int = Field(default=0, ge=0)
    scenes: str | None = Field(default=None, pattern="^(town|field|reference)$")


class Receiver(Radio):
    name: str = Field(min_length=1)
    x_m: Metres | None = None
    y_m: Metres | None = None
    lat: float | None = None
    lon: float | None = None
    source: str | None = None
    format: str | None = None
    start: datetime | None = None
    datagrams: bool = False
    gnss: bool = False  # whether its time stamps and its sample clock are both held by GNSS

    @field_validator("name")
    @classmethod
    def _fits(cls, name: str) -> str:
        if not name.isprintable() or len(name.encode()) > _LONGEST_NAME_BYTES:
            raise ValueError(f"must be printable, and at most {_LONGEST_NAME_BYTES} bytes")
        return name

    @model_validator(mode="after")
    def _consistent(self) -> "Receiver":
        check_position(self.x_m, self.y_m, self.lat, self.lon)
        if self.driver == "":
            # Without it, SoapySDR asks every driver, and some search the network.
            raise ValueError(f"name the radio's driver, as in {SOAPY}driver=rtlsdr")
        if self.source in profiles():
            raise ValueError(f"a radio's source is written {SOAPY}driver={self.source}")
        if not (self.synthetic or self.driver) and "://" in (self.source or ""):
            raise ValueError(f"a source is a file, {SOAPY}... or {SYNTHETIC}..., not an address")
        return self

    @cached_property
    def synthetic(self) -> Synthetic | None:
        if not (self.source or "").startswith(SYNTHETIC):
            return None
        try:
            return Synthetic.model_validate(self.options)
        except ValidationError as error:
            raise ValueError(f"source '{self.source}': {explain(error)}") from None

    @property
    def driver(self) -> str | None:
        """That of its radio, if it has one."""
        return self.options.get("driver", "") if (self.source or "").startswith(SOAPY) else None

    @property
    def recorded(self) -> bool:
        return bool(self.source) and not (self.synthetic or self.driver)

    @property
    def finite(self) -> bool:
        """Whether its source ends by itself."""
        return self.recorded or bool(self.synthetic and self.synthetic.intervals)

    @property
    def options(self) -> dict[str, str]:
        """The source's, after its colon."""
        parts = (self.source or "").partition(":")[2].split(",")
        pairs = (part.partition("=") for part in parts if part.strip())
        return {key.strip(): value.strip() for key, _, value in pairs}
