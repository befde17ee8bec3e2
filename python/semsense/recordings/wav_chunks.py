"""What recorders say of a WAV file in chunks of their own."""

import re
import statistics
import struct
from datetime import datetime
from fractions import Fraction

import numpy as np

from semsense.recordings.recording import Start, seconds
from semsense.recordings.stamps import Stamps

# The start and the stop as Windows' SYSTEMTIME, and the centre. HDSDR, SDR#, SDRuno and SDRangel.
_AUXI = struct.Struct("<8H16xI")
_KIWI = struct.Struct("<BxII")  # the fix's age, and GPS seconds of the week and nanoseconds
_NO_FIX, _FRESH_S = 254, 30
_FIRST_STAMPS, _LEFT_OVER_S = 15, 0.01
_WEEK_S = 7 * 86_400
# GPS weeks start on Sundays, and GPS has been 18 s ahead of UTC since 2017.
_LEAP_S = 18
_A_SUNDAY_S, _LEAP_SINCE_S = seconds(datetime(1980, 1, 6)), seconds(datetime(2017, 1, 1))


def read_auxi(chunk: bytes) -> tuple[float | None, Start | None]:
    """The centre and the start. Some writers keep local time in it."""
    if chunk.lstrip(b"\xff\xfe").startswith(b"<"):  # SDR Console's XML
        text = chunk.decode("utf-16-le" if b"\0" in chunk[:8] else "utf-8", "replace")
        stated = dict(re.findall(r'\b(RadioCenterFreq|UTCSeconds)="(\d{1,11})"', text))
        whole = int(stated.get("UTCSeconds", 0))
        start = Start(Fraction(whole), whole_seconds=True, utc=True) if whole else None
        return float(stated.get("RadioCenterFreq", 0)) or None, start
    if len(chunk) < _AUXI.size:
        return None, None
    year, month, _, day, hour, minute, second, ms, center_hz = _AUXI.unpack_from(chunk)
    try:
        start_s = seconds(datetime(year, month, day, hour, minute, second, 1000 * ms))
    except ValueError:
        start_s = Fraction(0)
    return float(center_hz) or None, Start(start_s, not ms, utc=False) if start_s > 0 else None


def read_kiwi(
    stamps: list[tuple[bytes, Fraction]], named: Start | None
) -> tuple[Start | None, Stamps | None]:
    """From GNSS stamps and how far into the recording each is. The name gives the week."""
    starts, fresh = [], []
    for chunk, into_s in stamps:
        age, whole, nanoseconds = _KIWI.unpack_from(chunk.ljust(_KIWI.size, b"\0"))
        if age < _NO_FIX and whole:
            starts.append(whole + Fraction(nanoseconds, 10**9) - into_s)
            fresh += [(into_s, starts[-1])] * (age < _FRESH_S)
    if not named or named.time_s < _LEAP_SINCE_S or len(starts) < 3:
        return None, None
    # The first one or two are left over from an earlier listener.
    in_week_s = Fraction(round(statistics.median_low(starts[:_FIRST_STAMPS]) * 10**9), 10**9)
    start_s = _A_SUNDAY_S + in_week_s - _LEAP_S
    start_s += _WEEK_S * round((named.time_s - start_s) / _WEEK_S)
    table = np.array([(into_s, own - in_week_s) for into_s, own in fresh], float).reshape(-1, 2)
    table[:, 1] -= _WEEK_S * np.round(table[:, 1] / _WEEK_S)
    table = table[(table[:, 0] > 1) | (np.abs(table[:, 1]) < _LEFT_OVER_S)]
    return Start(start_s, whole_seconds=False, utc=True), Stamps(start_s, *table.T.copy())
