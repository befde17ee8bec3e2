"""What recorders, and people, write into a file's name."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from fractions import Fraction
from pathlib import Path

from semsense.recordings.recording import Start, seconds
from semsense.units import LEAST_HZ

_EXTENSIONS = {
    "cf32_le": "cf32 fc32 32fc cfile complex",
    "ci16_le": "cs16 sc16 ci16 16sc c16 complex32s",
    "cu16_le": "cu16 complex32u",
    "ci8": "cs8 sc8 ci8 c8 complex16s",
    "cu8": "cu8 complex16u",
}
_DATATYPES = {f".{end}": kind for kind, ends in _EXTENSIONS.items() for end in ends.split()}
# RF Analyzer's .iq holds what its radio gave, and names the radio.
_RADIOS = {
    "hackrf": "ci8",
    "rtlsdr": "cu8",
    "airspy": "ci16_le",
    "hydrasdr": "ci16_le",
    "airspyhf": "cf32_le",
}
_RF_ANALYZER = re.compile(rf"_({'|'.join(_RADIOS)})_[\d.,]+[kmg]?hz_[\d.,]+[km]?sps\b.*\.iq$", re.I)
_SCALES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}

_GQRX = re.compile(r"gqrx_\d{8}_\d{6}_(\d+)_(\d+)_fc", re.I)
_KIWI = re.compile(r"\d{8}t\d{6}z_(\d+)_", re.I)
# URH writes "433_92MHz-1MSps", with an underscore or comma for the decimal point.
_URH = re.compile(r"-(\d+(?:[_,.]\d+)?)([kmg]?)hz-(\d+(?:[_,.]\d+)?)([kmg]?)sps", re.I)
_RATE_LABELS, _CENTER_LABELS = "s|fs|sr|rate|samprate", "f|fc|cf|freq|center|centre"
_OTHER_LABELS = "bw|bandwidth|rbw|span|if|offset|shift|dev|step"
_QUANTITY = re.compile(
    rf"""(?<![a-z0-9,])(?<!\d\.)
    (?:(?P<label>{_RATE_LABELS}|{_CENTER_LABELS}|{_OTHER_LABELS})[-_=]?)?
    (?:(?P<before>\d+)(?P<joint>[-_])(?=\d+[kmg]))?
    (?P<number>\d+(?:[.,p]\d+)?(?:e\+?\d\d?)?)
    (?:[ _]?(?P<scale>[kmg]?)(?P<unit>hz|sps|ss|(?-i:S)(?<=[kM]S))|(?P<bare>[kmg])(?P<after>\d*))?
    (?![a-z0-9]|[.,]\d)""",
    re.I | re.X,
)
_USUAL_RATES = {
    round(1e6 * rate) for rate in (1.024, 1.2, 1.4, 1.6, 1.8, 1.92, 2.048, 2.4, 2.5, 2.56)
}
_USUAL_RATES |= {
    round(1e6 * rate) for rate in (2.88, 3.2, 3.84, 7.68, 12.5, 15.36, 19.2, 30.72, 61.44)
}
_BANDS_M = {
    1.25,
    2,
    4,
    6,
    10,
    11,
    12,
    15,
    17,
    20,
    25,
    30,
    31,
    40,
    41,
    49,
    60,
    75,
    80,
    160,
    630,
    2200,
}
_FREE_BANDS_MHZ = {315, 433, 434, 868, 869, 915, 1090}
_LEAST_BARE_HZ = 1e5  # a smaller number with no unit may be in kHz
_FASTEST_RATE, _HF_HZ = 62e6, 24e6

_DATE, _CLOCK = (
    r"(?P<year>(?:19|20)\d\d)",
    r"(?P<hour>\d\d)[-_:.h]?(?P<minute>\d\d)[-_:.m]?(?P<second>\d\d)",
)
_STAMPS = [
    re.compile(rf"(?<!\d)(?<!\d\.){stamp}(?P<utc>z|[-_ ]?utc)?(?!\d|[kmg]?(?:hz|sps))", re.I)
    for stamp in (
        # SDRangel, and then most others.
        rf"{_DATE}-(?P<month>\d\d)-(?P<day>\d\d)(?P<angel>T)(?=\d\d_){_CLOCK}_(?P<part>\d{{3}})",
        rf"{_DATE}[-_.]?(?P<month>\d\d)[-_.]?(?P<day>\d\d)[-_ T]?{_CLOCK}(?:\.(?P<part>\d+))?",
        rf"{_CLOCK}_(?P<day>\d\d)-(?P<month>\d\d)-{_DATE}",  # SDR++
        rf"(?P<day>\d\d)-(?P<month>[a-z]{{3}})-{_DATE} {_CLOCK}(?:\.(?P<part>\d+))?",  # SDR Console
    )
]
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]


@dataclass(frozen=True)
class Named:
    datatype: str | None
    sample_rate: float | None
    center_hz: float | None
    start: Start | None
    doubt: str | None = None  # why the centre is not known, if the name seems to give one


@dataclass
class _Found:
    rates: set[float] = field(default_factory=set)
    centers: set[float] = field(default_factory=set)
    either: set[float] = field(default_factory=set)  # such as 2.4M
    unclear: list[str] = field(default_factory=list)


def read_name(path: Path) -> Named:
    """What the name leaves in doubt is unknown."""
    datatype = _DATATYPES.get(path.suffix.lower())
    name = path.stem if datatype or path.suffix[1:2].isalpha() else path.name
    start, rest = _take_start(name)
    if radio := _RF_ANALYZER.search(path.name):
        datatype = _RADIOS[radio[1].lower()]
    if match := _GQRX.search(name):
        return Named(datatype or "cf32_le", float(match[2]), float(match[1]), start)
    if match := _URH.search(name):
        return Named(datatype, _value(match[3], match[4]), _value(match[1], match[2]), start)
    if match := _KIWI.match(name):
        return Named(datatype, None, float(match[1]), start)
    found = _Found()
    for match in _QUANTITY.finditer(rest):
        _sort(match, found)
    rates, centers = found.rates, found.centers
    if len(centers) > 1:  # a far smaller one is a bandwidth
        centers = {c for c in centers if c > min(max(centers) / 10, _HF_HZ)}
    if centers and not rates:
        rates = found.either
    elif rates and not centers:
        centers = found.either
    doubt = None
    if len(centers) > 1 or (found.unclear and not centers):
        texts = found.unclear or [f"{center / 1e6:.10g} MHz" for center in sorted(centers)]
        doubt = f"its name gives no clear centre frequency ({', '.join(texts)})"
    return Named(datatype, _only(rates), _only(centers), start, doubt)


def _sort(match: re.Match[str], found: _Found) -> None:
    label, unit = (match["label"] or "").lower(), (match["unit"] or "").lower()
    scale = (match["scale"] or match["bare"] or "").lower()
    is_rate = unit not in ("", "hz") or bool(re.fullmatch(_RATE_LABELS, label))
    number = match["number"] + (f".{match['after']}" if match["after"] else "")
    if re.fullmatch(_OTHER_LABELS, label) or len(re.findall("[.,p]", number, re.I)) > 1:
        return
    value = _value(number, scale)
    if match["before"] and number.isdigit():
        decimal = _is_decimal(match["before"], match["joint"], number, scale, is_rate)
        if decimal is None:
            found.unclear += [match[0]] * (not is_rate)
            return
        value = _value(f"{match['before']}.{number}", scale) if decimal else value
    if not (scale or unit):
        # osmocom_fft writes f4.339200e+08-s2.000000e+06.
        if label and value >= (LEAST_HZ if "e" in number or is_rate else _LEAST_BARE_HZ):
            (found.rates if is_rate else found.centers).add(value)
    elif is_rate:
        found.rates.add(value)
    elif unit or label:
        found.centers |= {value} if value >= LEAST_HZ else set()
    else:
        _sort_bare(match, value, found)


def _sort_bare(match: re.Match[str], value: float, found: _Found) -> None:
    """A number with only k, M or G. rtl_433 writes the centre in M, and then the rate in k."""
    scale, megahertz = match["bare"], value / 1e6
    if scale in "kK":
        found.rates |= set() if match["after"] else {value}  # 12k5 is a channel's width
    elif scale in "gG":
        found.centers |= set() if (value / 1e9).is_integer() else {value}  # 4G is a network
    elif match["after"] and value in _USUAL_RATES:
        found.rates.add(value)
    elif scale == "M" and re.match(r"_[\d.]+k", match.string[match.end() :]):
        found.centers.add(value)
    elif megahertz in _BANDS_M or (
        scale == "m" and megahertz.is_integer() and megahertz not in _FREE_BANDS_MHZ
    ):
        return  # metres: a band, or a distance
    elif value >= (_FASTEST_RATE if value in _USUAL_RATES else _HF_HZ):
        found.centers.add(value)
    elif scale == "M":
        found.either.add(value)


def _is_decimal(before: str, joint: str, number: str, scale: str, is_rate: bool) -> bool | None:
    """Whether the joint in 433_92MHz is a decimal point, or ends a count. None if it may be either."""
    if (before.startswith("0") and before != "0") or len(before) > 4 + (scale == "k"):
        return False
    if number.startswith("0"):
        return True
    if scale == "k":
        return len(number) == 1
    if is_rate:
        usual = _value(f"{before}.{number}", scale) in _USUAL_RATES
        return usual or (False if int(before) * 1e6 > _FASTEST_RATE else None)
    if joint == "-":  # or a range
        return False if len(before) == 1 else None
    if scale == "g" or len(before) == 3 or (len(before) > 1 and len(number) < 3):
        return True
    return False if int(number) in _FREE_BANDS_MHZ else None


def _take_start(name: str) -> tuple[Start | None, str]:
    """The start that a name gives, and the name without it."""
    for match in filter(None, (stamp.search(name) for stamp in _STAMPS)):
        parts = match.groupdict()
        try:
            month = parts["month"].lower()
            month = int(month) if month.isdigit() else _MONTHS.index(month) + 1
            day, hour, minute, second = (int(parts[k]) for k in ("day", "hour", "minute", "second"))
            whole = seconds(datetime(int(parts["year"]), month, day, hour, minute, second))
        except ValueError:
            continue
        if whole >= 0:
            utc = bool(parts["utc"] or parts.get("angel") or "gqrx_" in name.lower())
            part = parts.get("part")
            start = Start(whole + Fraction(f"0.{part or 0}"), whole_seconds=not part, utc=utc)
            return start, name[: match.start()] + "~" + name[match.end() :]
    return None, name


def _value(number: str, scale: str) -> float:
    return round(float(re.sub("[_,pP]", ".", number)) * _SCALES[scale.lower()], 3)


def _only(values: set[float]) -> float | None:
    return next(iter(values)) if len(values) == 1 else None
