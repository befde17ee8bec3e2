"""Quantities as people type them. Each function raises ValueError, with the remedy."""

import math
import re

LEAST_HZ = 6000  # no radio tunes to fewer hertz, nor a cheap one to more megahertz
_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9}
_HERTZ = {
    prefix + unit: scale
    for prefix, scale in _PREFIXES.items()
    for unit in ("", "hz", "sps", "s/s", "sa/s")
}
_SECONDS = {"": 1.0, "s": 1.0, "sec": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "min": 60.0}
_METRES = {"": 1.0, "m": 1.0, "km": 1e3}
# By how a key's name ends: the units that its value may carry, and an example.
_UNITS = {
    "hz": (_HERTZ, "446.25e6 or 446.25 MHz"),
    "sample_rate": (_HERTZ, "2.4e6 or 2.4 MS/s"),
    "s": (_SECONDS, "0.1 or 100 ms"),
    "m": (_METRES, "1500 or 1.5 km"),
    "db": ({"": 1.0, "db": 1.0}, "30 or 30 dB"),
    "ppm": ({"": 1.0, "ppm": 1.0}, "12 or 12 ppm"),
}
_QUANTITY = re.compile(r"([+-]?[\d.,]+(?:e[+-]?\d+)?)(\D*)")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?:(?:,\d{3})+(?:\.\d*)?|(?:\.\d{3}){2,})")
_DECIMAL = re.compile(r"-?\d+\.\d+")
_PART = r"\d+(?:[.,]\d*)?"
_ANGLE = re.compile(
    rf"({_PART})(?:(?:\s*(?:°|º|˚|deg|d|:)\s*|\s+|-)({_PART})"
    rf"(?:(?:\s*(?:'|min|m|:)\s*|\s+|-)({_PART})\s*(?:\"|''|sec)?|\s*(?:'|min)?)|\s*(?:°|º|˚|deg)?)"
)
_MARKS = str.maketrans("−–′’´″”", "--'''\"\"")  # noqa: RUF001
HEMISPHERES = {"lat": ("north", "south"), "lon": ("east", "west")}


def hertz(text: str) -> float:
    return _quantity(text, *_UNITS["hz"])


def typed(key: str, value: object) -> object:
    """A setting's value, with any text in it as a number in the unit that ends the key's name."""
    unit = key if key in (*_UNITS, *HEMISPHERES) else key.rpartition("_")[2]
    if unit not in (*_UNITS, *HEMISPHERES):
        return value
    if isinstance(value, list | tuple):
        return type(value)(typed(key, item) for item in value)
    if isinstance(value, bool):
        raise ValueError("it takes a number, not true or false")
    if not isinstance(value, str):
        return value
    return degrees(value, unit) if unit in HEMISPHERES else _quantity(value, *_UNITS[unit])


def _quantity(text: str, units: dict[str, float], example: str) -> float:
    match = _QUANTITY.fullmatch(re.sub(r"[\s_']", "", text.lower().translate(_MARKS)))
    try:
        number, scale = (match[1], units[match[2]]) if match else ("", 0)
        grouped = _GROUPED.fullmatch(number)
        if grouped and scale != 1 and number.count(",") == 1 and "." not in number:
            raise ArithmeticError
        marks = "," if "," in number else "."
        value = float(number.replace(marks, "") if grouped else number.replace(",", ".")) * scale
    except ArithmeticError:
        raise ValueError(f"is the comma in '{text}' a decimal mark? Use a point") from None
    except (KeyError, ValueError):
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"'{text[:40]}' is not a number such as {example}")
    return float(f"{value:.15g}")


def split_hemisphere(text: str) -> tuple[str, str]:
    """An angle, and the letter of the hemisphere that stands before or after it, if any."""
    if _DECIMAL.fullmatch(text):  # nearly every cell of a long table
        return text, ""
    words = "north|south|east|west|[nsew]"
    text = text.strip().lower().translate(_MARKS)
    text = re.sub(r"(m\s*[\d.,]+)s(?=\s*[nsew]|$)", r"\1", text)  # the seconds of 51d28m21s
    if match := re.fullmatch(rf"({words})\s*([\d+-].*)", text):
        return match[2], match[1][0]
    if match := re.fullmatch(rf"(.*?)[\s,]*({words})", text):
        return match[1], match[2][0]
    return text, ""


def side_named(text: str, axis: str) -> str:
    """The letter of this axis's hemisphere in a lower-case word, or in letters such as "nw"."""
    letters = text[:1] if len(text) > 3 else text
    return next((word[0] for word in HEMISPHERES[axis] if word[0] in letters), "")


def degrees(text: str, axis: str) -> float:
    """A `lat` or `lon` in decimal degrees, or with minutes and seconds; north and east are positive."""
    angle, letter = split_hemisphere(text)
    positive, negative = (word[0] for word in HEMISPHERES[axis])
    minus = angle.startswith("-")
    if letter and letter not in (positive, negative):
        raise ValueError(f"'{text[:40]}' is no {axis}; latitude and longitude look swapped")
    if minus and letter == positive:
        raise ValueError(f"'{text[:40]}' has a sign and a hemisphere that disagree")
    angle = angle.removeprefix("-" if minus else "+").strip()
    if re.fullmatch(r"[\d.,]+e[+-]?\d+|[.,]\d+", angle):
        parts = [angle]
    elif match := _ANGLE.fullmatch(angle):
        parts = [part for part in match.groups() if part]
    else:
        raise ValueError(f"'{text[:40]}' is not a possible {axis}, such as 51.4727 or 51°28.36'N")
    numbers = [float(part.replace(",", ".")) for part in parts]
    # Rounding may write 60 for 59.97.
    if any(n > 60 for n in numbers[1:]) or not all(n.is_integer() for n in numbers[:-1]):
        raise ValueError(f"'{text[:40]}' is not degrees, minutes and seconds")
    value = sum(number / 60**place for place, number in enumerate(numbers))
    return -value if minus or letter == negative else value
