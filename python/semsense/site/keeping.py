"""The site file's [retention] and [[alert]] tables."""

from typing import Literal

from pydantic import Field, SecretStr, field_validator, model_validator

from semsense.files import Table
from semsense.site.band import Channels, check_channels, typed_channels
from semsense.site.layout import Area
from semsense.site.station import check_name

# By the kind of rule: the keys that only it takes, and how long its event lasts before it counts.
_OWN_KEYS = {
    "unknown": {"channels", "area"},
    "noise": {"rise_db", "receivers"},
    "health": {"receivers"},
}
_AFTER_S = {"unknown": 0.4, "noise": 2.0, "health": 10.0}


class Retention(Table):
    """Days are those on which the node ran, so a clock that jumps ahead removes nothing."""

    transmissions_days: int = Field(default=365, ge=1)
    health_days: int = Field(default=30, ge=1)
    evidence_days: int = Field(default=30, ge=1)
    size_mb: float = Field(default=4000, ge=1)


class Rule(Table):
    when: Literal["unknown", "noise", "health"]
    name: str = ""
    notify: list[SecretStr] = []
    channels: Channels = []
    area: Area | None = None
    receivers: list[str] = []
    rise_db: float = Field(default=10.0, ge=3, le=31)  # the limits of what a result tells
    after_s: float | None = Field(default=None, ge=0)
    hold_s: float = Field(default=30.0, ge=0)  # for which an event must be over before it ends

    _name = field_validator("name")(check_name)
    _typed = field_validator("channels", mode="before")(typed_channels)
    _rising = field_validator("channels")(check_channels)

    @field_validator("notify", "receivers", mode="before")
    @classmethod
    def _listed(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _fitting(self) -> "Rule":
        for key in sorted(set().union(*_OWN_KEYS.values()) - _OWN_KEYS[self.when]):
            if key in self.model_fields_set:
                raise ValueError(f'{key} does not go with when = "{self.when}"')
        return self

    @property
    def title(self) -> str:
        return self.name or self.when

    @property
    def wait_s(self) -> float:
        return _AFTER_S[self.when] if self.after_s is None else self.after_s
