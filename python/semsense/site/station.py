"""The site file's [[station]] tables."""

from pydantic import Field, field_validator, model_validator

from semsense.files import Table
from semsense.geo import check_position
from semsense.site.band import check_hz
from semsense.site.receiver import Metres

LONGEST_NAME = 200


def check_name(name: str) -> str:
    if len(name) > LONGEST_NAME or any(c < " " or "\x7f" <= c < "\xa0" for c in name):
        raise ValueError(f"a name has at most {LONGEST_NAME} characters, and no control codes")
    return name


class Station(Table):
    """A known transmitter. One with several channels has a table for each, under one name."""

    name: str = Field(min_length=1)
    freq_hz: float = Field(gt=0, le=1e12)
    bandwidth_hz: float | None = Field(default=None, gt=0)
    x_m: Metres | None = None
    y_m: Metres | None = None
    lat: float | None = None
    lon: float | None = None
    range_m: float | None = Field(default=None, gt=0)  # of a fleet: any radio within it is lawful

    _name = field_validator("name")(check_name)
    _in_hz = field_validator("freq_hz")(check_hz)

    @model_validator(mode="after")
    def _consistent(self) -> "Station":
        check_position(self.x_m, self.y_m, self.lat, self.lon)
        if self.range_m and self.x_m is None and self.lat is None:
            raise ValueError("range_m needs a position to count from")
        return self
