"""A site's calibration, and its file."""

import base64
import zlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, model_validator

from semsense.errors import SemsenseError
from semsense.files import Table, read_settings
from semsense.geo import Origin
from semsense.locating.path_loss import RISE_M
from semsense.locating.prior import ANY_RECEIVER, NO_LAYER, NO_MAP, Prior, ShadowMap

MOVED_M = 30.0
_LARGEST_BYTES = 256 << 20
_USUAL_DB, _POWERS_DB = 3.0, (-50.0, 50.0)  # around the power of the survey's transmitter
_UNKNOWN_GAIN_DB = 12.0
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
            ("a centre of {:.10g} Hz", self.center_hz, now.center_hz, (self.sample_rate or 0) / 10),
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
    gain_db: float  # the survey transmitter's in-band SNR, at 1 km
    exponent: float = Field(ge=1, le=8)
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
    format: Literal[1] = 1
    job: Literal["calibration"] = "calibration"
    origin: Origin | None = None
    x_m: tuple[float, float]  # the area of the survey and the receivers
    y_m: tuple[float, float]
    radius_scale: float = Field(default=1.0, gt=0)
    another_odds: float = 4.0  # the log odds above which a table's sample has one more transmitter
    receivers: list[FittedReceiver] = Field(min_length=1)
    shadows: StoredMap | None = None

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
            moved_m = np.quantile(np.linalg.norm(places_m - fitted.place_m, axis=1), 0.95)
            if moved_m > MOVED_M:
                return f"is {moved_m:,.0f} m from where it was calibrated"
        return (setup and fitted.setup.change_to(setup)) or fitted

    def prior(self, fits: Sequence[FittedReceiver | None], like_survey: bool = False) -> Prior:
        """For receivers with these fits. One that has none is taken as typical, and trusted less.

        `like_survey` expects the survey's transmit power, which misplaces emitters of any other.
        """
        shadows = self.shadows.unpacked if self.shadows else NO_MAP
        shared = shadows.values.shape[2] + ANY_RECEIVER if self.shadows else NO_LAYER
        gain_db, exponent, shadowing_db = np.median(
            [(r.gain_db, r.exponent, r.shadowing_db) for r in self.receivers], axis=0
        )
        paths = np.array(
            [
                (gain_db, exponent, np.hypot(shadowing_db, _UNKNOWN_GAIN_DB), NO_LAYER)
                if fit is None
                else (fit.gain_db, fit.exponent, fit.shadowing_db, fit.layer)
                if fit.layer >= 0
                else (fit.gain_db, fit.exponent, fit.shadowing_db * _ELSEWHERE, shared)
                for fit in fits
            ]
        )
        gain_db, exponent, shadowing_db, layer = paths.T
        return Prior(
            self.x_m,
            self.y_m,
            exponent,
            shadowing_db,
            _POWERS_DB,
            gain_db,
            layer,
            shadows,
            _USUAL_DB * like_survey,
            RISE_M,
            self.radius_scale,
            in_band=True,
        )

    @cached_property
    def _by_name(self) -> dict[str, FittedReceiver]:
        return {receiver.name.casefold(): receiver for receiver in self.receivers}
