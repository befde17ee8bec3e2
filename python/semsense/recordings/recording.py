"""What is known of a recording, whatever its format."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from fractions import Fraction
from pathlib import Path
from typing import IO

import numpy as np

from semsense.recordings.stamps import Stamps

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
RAW_FORMATS = {"cf32": "cf32_le", "cs16": "ci16_le", "cs8": "ci8", "cu8": "cu8"}
_DATATYPE = re.compile(r"c(f16|f32|f64|i8|i16|i24|i32|u8|u16|u32)(?:_(le|be))?")


@dataclass(frozen=True)
class Start:
    """When a recording began, as its name or header says."""

    time_s: Fraction  # since 1970
    whole_seconds: bool  # whether that is all that is known of it
    utc: bool  # if not, no zone is stated, and UTC is assumed


@dataclass(frozen=True)
class Capture:
    """A run of samples with no gap and no retune."""

    first: int
    samples: int
    center_hz: float | None = None
    start_s: Fraction | None = None  # UTC, since 1970
    lost: int = 0  # samples that the recorder dropped before it, in all


@dataclass(frozen=True)
class Recording:
    path: Path  # the file that holds the samples
    datatype: str  # as SigMF names it
    sample_rate: float  # 0 until known
    captures: tuple[Capture, ...]
    extents: np.ndarray  # [n, 2]: byte offset and byte count of each stretch of samples
    start: Start | None = None  # how well the first capture's time is known, if not exactly
    bits: int | None = None  # that a value uses, if its datatype has more
    faults: tuple[str, ...] = ()  # what is wrong with the file, though it can be read
    spooled: IO[bytes] | None = None  # the copy of a pipe, which is read in place of `path`
    in_memory: np.ndarray | None = None  # or the bytes themselves
    stamps: Stamps | None = None

    @property
    def samples(self) -> int:
        return sum(capture.samples for capture in self.captures)

    def time_s(self, capture: Capture) -> Fraction:
        """When a capture starts. A recording that does not say starts at 0."""
        return (
            (capture.first + capture.lost) / Fraction(str(self.sample_rate))
            if capture.start_s is None
            else capture.start_s
        )

    @property
    def stray_bytes(self) -> int:
        """What is left of a sample that was cut off."""
        return int((self.extents[:, 1] % sample_bytes(self.datatype)).sum())


def component(datatype: str) -> tuple[str, str, int]:
    """Byte order, numpy kind and bytes of I or Q. Raises ValueError if the type is not complex."""
    match = _DATATYPE.fullmatch(datatype)
    if not match:
        real = datatype.startswith("r")
        raise ValueError(
            f"its datatype {datatype} is real, not IQ" if real else f"unknown datatype '{datatype}'"
        )
    return ">" if match[2] == "be" else "<", match[1][0], int(match[1][1:]) // 8


def sample_bytes(datatype: str) -> int:
    return 2 * component(datatype)[2]


def whole_file(
    path: Path,
    datatype: str,
    rate: float,
    extents: list[tuple[int, int]],
    center_hz: float | None = None,
    start: Start | None = None,
) -> Recording:
    """A recording of one capture."""
    table = np.array(extents, np.int64).reshape(-1, 2)
    samples = int((table[:, 1] // sample_bytes(datatype)).sum())
    capture = Capture(0, samples, center_hz and float(center_hz), start.time_s if start else None)
    return Recording(path, datatype, rate, (capture,), table, start)


def seconds(moment: datetime) -> Fraction:
    """Since 1970, exactly. A time without a zone is UTC."""
    aware = moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)
    return Fraction((aware - _EPOCH) // timedelta(microseconds=1), 10**6)
