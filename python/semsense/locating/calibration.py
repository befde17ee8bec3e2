"""A site's calibration, and its file."""

import base64
import zlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, model_validator

from semsense.errors import SemsenseError
from semsense.files import Table, read_settings
from semsense.geo import Origin
from semsense.locating.prior import (
    ANY_RECEIVER,
    NO_LAYER,
    NO_MAP,
    TAIL_DEGREES,
    Prices,
    Prior,
    ShadowMap,
    moved_m,
)

USUAL_SWELL_DB = 1.9
_LARGEST_BYTES = 256 << 20
_USUAL_DB, _POWERS_DB = 2.6, (-50.0, 50.0)  # around the power of the survey's transmitter
TABLE_TAIL_DEGREES = 10  # a table has fewer wild readings than a band does
_UNKNOWN_GAIN_DB = 12.0
SAME_BAND = 0.1  # of the frequency. Antennas and shadows change little within it
_ELSEWHERE = 1.3  # the shadowing of a receiver that has no map of its own, over its fitted one


class Setup(Table):
    """What must stay as it was for a receiver's calibration to hold. None is not known."""

    gain_setting_db: float | None = None
    center_hz: float | None = None
    sample_rate: float | None = None
    ppm: float = 0.0

    def change_to(self, now: "Setup") -> str | None:
        for what, old, new, allowed in (
            ("a gain of {:g} dB", self.gain_setting_db, now.gain_setting_db, 0.3),
            (
                "a centre of {:.10g} Hz",
                self.center_hz,
                now.center_hz,
                (self.center_hz or 0) * SAME_BAND,
            ),
            (
                "a sample rate of {:.10g}",
                self.sample_rate,
                now.sample_rate,
                (self.sample_rate or 0) / 100,
            ),
        ):
            if old is not None and new is not None and abs(old - new) > allowed:
                return f"has {what.format(new)}, and was calibrated with {what.format(old)}"
        return None


class FittedReceiver(Table):
    name: str
    place_m: tuple[float, float] | None  # None if it moves
    floor_db: float | None  # in the units of the survey's table; None if that was of SNRs
    floor_seen: bool = True  # if not, `floor_db` is only a level below every reading
    swell_db: float = Field(default=USUAL_SWELL_DB, gt=0)  # how far over it noise alone goes
    gain_db: float  # the survey transmitter's in-band SNR, at 1 km
    exponent: float = Field(ge=1, le=8)
    rise_m: float = Field(default=25.0, ge=0)  # format 1 had this for all
    shadowing_db: float = Field(gt=0, le=100)
    layer: int = Field(default=NO_LAYER, ge=NO_LAYER)
    tuning_ppm: float | None = None  # how fast its oscillator runs
    setup: Setup = Setup()
    flag: str | None = None


class StoredMap(Table):
    x_m: float
    y_m: float
    step_m: float = Field(gt=0)
    grain_m: float = Field(default=100.0, gt=0)
    shape: tuple[int, int, int]
    values: str  # little-endian float16, compressed by zlib, in base64

    @classmethod
    def of(cls, shadows: ShadowMap) -> "StoredMap":
        packed = zlib.compress((np.round(shadows.values * 64) / 64).astype("<f2").tobytes(), 1)
        fields = shadows._asdict() | {"values": base64.b64encode(packed).decode()}
        return cls.model_validate(fields | {"shape": shadows.values.shape})

    @cached_property
    def unpacked(self) -> ShadowMap:
        try:
            raw = zlib.decompressobj().decompress(base64.b64decode(self.values), _LARGEST_BYTES)
            values = np.frombuffer(raw, "<f2").reshape(self.shape).astype(np.float32)
        except (ValueError, zlib.error):
            raise ValueError("its shadow map is damaged") from None
        if not np.isfinite(values).all() or values.shape[2] < 3:
            raise ValueError("its shadow map is damaged")
        return ShadowMap(self.x_m, self.y_m, self.step_m, values, self.grain_m)


class Calibration(Table):
    format: Literal[1, 2] = 2
    job: Literal["calibration"] = "calibration"
    origin: Origin | None = None
    x_m: tuple[float, float]  # the area of the survey and the receivers
    y_m: tuple[float, float]
    radius_scale: float = Field(default=1.0, gt=0)
    shadowing_scale: float = Field(default=1.0, gt=0)  # of what the map leaves, as it turned out
    prices: Prices = Prices()
    receivers: list[FittedReceiver] = Field(min_length=1)
    shadows: StoredMap | None = None

    @model_validator(mode="before")
    @classmethod
    def _without_old_odds(cls, fields: Any) -> Any:
        """Format 1 has a threshold for counting, which holds for no present odds."""
        if isinstance(fields, dict) and fields.get("format") == 1:
            return {key: value for key, value in fields.items() if key != "another_odds"}
        return fields

    @property
    def side_m(self) -> float:
        return max(self.x_m[1] - self.x_m[0], self.y_m[1] - self.y_m[0])

    @model_validator(mode="after")
    def _whole(self) -> "Calibration":
        layers = self.shadows.unpacked.values.shape[2] + ANY_RECEIVER if self.shadows else 0
        if any(receiver.layer >= layers for receiver in self.receivers):
            raise ValueError("a receiver's layer is not in its shadow map")
        if self.x_m[0] >= self.x_m[1] or self.y_m[0] >= self.y_m[1]:
            raise ValueError("its area is empty")
        return self

    @classmethod
    def load(cls, path: Path) -> "Calibration":
        try:
            return read_settings(path, cls, _LARGEST_BYTES, as_json=True)
        except SemsenseError as error:
            raise SemsenseError(f"cannot use the calibration {error}") from None

    def seen_from(self, origin: Origin | None) -> "Calibration":
        """In the frame of another origin. A calibration without one is taken to be in it already."""
        if origin is None or self.origin is None or origin == self.origin:
            return self
        try:
            own = np.array([[self.origin.lat, self.origin.lon]])
            ((x, y),) = origin.metres(own, ["the calibration's origin"]).tolist()
        except ValueError as error:
            raise SemsenseError(str(error)) from None
        fields = self.model_dump()
        fields["origin"] = origin
        fields["x_m"], fields["y_m"] = np.add([self.x_m, self.y_m], [[x], [y]]).tolist()
        for receiver in fields["receivers"]:
            receiver["place_m"] = (
                receiver["place_m"] and np.add(receiver["place_m"], (x, y)).tolist()
            )
        if self.shadows:
            fields["shadows"] |= {"x_m": self.shadows.x_m + x, "y_m": self.shadows.y_m + y}
        return Calibration.model_validate(fields)

    def named(self, name: str) -> FittedReceiver | None:
        return self._by_name.get(name.casefold())

    def match(
        self, name: str, places_m: np.ndarray, setup: Setup | None = None
    ) -> FittedReceiver | str:
        """A receiver's fit, or why it has none that holds. `places_m` is [any, 2]."""
        fitted = self.named(name)
        if fitted is None:
            return "is not in the calibration"
        if fitted.place_m and len(places_m):
            away_m = np.quantile(np.linalg.norm(places_m - fitted.place_m, axis=1), 0.95)
            if away_m > moved_m(self.side_m):
                return f"is {away_m:,.{int(away_m < 10)}f} m from where it was calibrated"
        return (setup and fitted.setup.change_to(setup)) or fitted

    def prior(self, fits: Sequence[FittedReceiver | None], like_survey: bool = False) -> Prior:
        """For receivers with these fits. One that has none is taken as typical, and trusted less.

        `like_survey` expects the survey's transmit power, which misplaces emitters of any other.
        """
        shadows = self.shadows.unpacked if self.shadows else NO_MAP
        shared = shadows.values.shape[2] + ANY_RECEIVER if self.shadows else NO_LAYER
        typical = self._typical()
        own = [fit or typical for fit in fits]
        known, mapped = np.array(
            [(bool(fit), r.layer >= 0) for fit, r in zip(fits, own, strict=True)]
        ).T
        return Prior(
            self.x_m,
            self.y_m,
            exponent=np.array([r.exponent for r in own]),
            shadowing_db=np.where(known & ~mapped, _ELSEWHERE, 1)
            * self.shadowing_scale
            * [r.shadowing_db for r in own],
            snr_at_1km_db=_POWERS_DB,
            gain_db=np.array([r.gain_db for r in own]),
            layer=np.where(known & ~mapped, shared, [r.layer for r in own]),
            shadows=shadows,
            usual_db=_USUAL_DB * like_survey,
            rise_m=np.array([r.rise_m for r in own]),
            radius_scale=self.radius_scale,
            in_band=True,
            tail_degrees=TABLE_TAIL_DEGREES if like_survey else TAIL_DEGREES,
            gain_doubt_db=_UNKNOWN_GAIN_DB * ~known,
            # A table's own readings are limits already.
            swell_db=np.array([r.swell_db * (r.floor_db is not None) for r in own])
            * (not like_survey),
        )

    def _typical(self) -> FittedReceiver:
        """Gains are compared across the site, since at 1 km a hall's would be mostly its exponents."""
        loss_db = 10 * np.log10(self.side_m / 4e3)
        gain_db, exponent, rise_m, shadowing_db = np.median(
            [
                (r.gain_db - r.exponent * loss_db, r.exponent, r.rise_m, r.shadowing_db)
                for r in self.receivers
            ],
            axis=0,
        )
        return FittedReceiver(
            name="",
            place_m=None,
            floor_db=None,
            gain_db=gain_db + exponent * loss_db,
            exponent=exponent,
            rise_m=rise_m,
            shadowing_db=shadowing_db,
        )

    @cached_property
    def _by_name(self) -> dict[str, FittedReceiver]:
        return {receiver.name.casefold(): receiver for receiver in self.receivers}
