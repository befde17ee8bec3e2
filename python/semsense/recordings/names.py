"""What recorders write into a file's name."""

import re
from dataclasses import dataclass
from pathlib import Path

_EXTENSIONS = {
    "cf32_le": "cf32 fc32 32fc cfile complex",
    "ci16_le": "cs16 sc16 ci16 16sc c16 complex32s",
    "cu16_le": "cu16 complex32u",
    "ci8": "cs8 sc8 ci8 c8 complex16s",
    "cu8": "cu8 complex16u",
}
_DATATYPES = {f".{end}": kind for kind, ends in _EXTENSIONS.items() for end in ends.split()}
_SCALES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}

_GQRX = re.compile(r"gqrx_\d{8}_\d{6}_(\d+)_(\d+)_fc")
_KIWI = re.compile(r"\d{8}t\d{6}z_(\d+)_")
# URH writes "433_92MHz-1MSps", with an underscore or comma for the decimal point.
_URH = re.compile(r"-(\d+(?:[_,.]\d+)?)([kmg]?)hz-(\d+(?:[_,.]\d+)?)([kmg]?)sps")
# rtl_433, SDR#, SDR++ and HackRF: a number and its unit, between separators.
_QUANTITY = re.compile(r"(?<![a-z0-9.,])(\d+(?:[.,]\d+)?)([kmg]?)(hz|sps|\d*)(?![a-z0-9])")


@dataclass(frozen=True)
class Named:
    datatype: str | None
    sample_rate: float | None
    center_hz: float | None


def read_name(path: Path) -> Named:
    """A quantity that the name gives twice, with different values, is left unknown."""
    name, datatype = path.stem.lower(), _DATATYPES.get(path.suffix.lower())
    if match := _GQRX.search(name):
        return Named(datatype or "cf32_le", float(match[2]), float(match[1]))
    if match := _URH.search(name):
        return Named(datatype, _value(match[3], match[4]), _value(match[1], match[2]))
    if match := _KIWI.match(name):
        return Named(datatype, None, float(match[1]))
    rates, centers = set(), set()
    for number, scale, unit in _QUANTITY.findall(name):
        if unit == "hz" or (scale, unit) == ("m", ""):
            centers.add(_value(number, scale))
        elif unit == "sps" or (scale, unit) == ("k", ""):
            rates.add(_value(number, scale))
        elif scale == "m" and number.isdigit():  # 1M6
            rates.add(_value(f"{number}.{unit}", scale))
    return Named(datatype, _only(rates), _only(centers))


def _value(number: str, scale: str) -> float:
    return round(float(re.sub("[_,]", ".", number)) * _SCALES[scale], 3)


def _only(values: set[float]) -> float | None:
    return values.pop() if len(values) == 1 else None
