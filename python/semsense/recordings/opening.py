"""From a path to a Recording: which format it is, and where its rate and frequency come from."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

from semsense.errors import SemsenseError
from semsense.recordings import sigmf_files, wav
from semsense.recordings.names import read_name
from semsense.recordings.recording import RAW_FORMATS, Recording, whole_file

_PACKED = (b"\x1f\x8b\x08", b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
_NOT_IQ = (b"\x89PNG", b"%PDF", b"fLaC", b"OggS", b"ID3\x03", b"ID3\x04", b"\x93NUMPY")
_TEXT = re.compile(rb"(?=.*[ ,])(?=.*\n)[\t\n\r -~]{32,}", re.S)


class UnknownRate(SemsenseError):
    """Neither the file nor its name gives a sample rate."""


@dataclass(frozen=True)
class Remedies:
    """How the caller's user states what a file does not."""

    format: str = "pass --format"
    rate: str = "pass --rate"


def open_recording(
    path: str | Path,
    format: str | None = None,
    sample_rate: float | None = None,
    center_hz: float | None = None,
    start_s: Fraction | None = None,
    remedies: Remedies | None = None,
) -> Recording:
    """Arguments override what the file states, which overrides what its name suggests."""
    path, remedies = Path(path), remedies or Remedies()
    if not path.exists() and Path(f"{path}{sigmf_files.META}").exists():
        path = Path(f"{path}{sigmf_files.META}")
    named = read_name(path)
    try:
        recording = _open(path, format, named.datatype, sample_rate, remedies)
    except OSError as error:
        raise SemsenseError(f"{error.filename or path}: {error.strerror}") from None
    except ValueError as error:
        raise SemsenseError(f"{path}: {error}") from None
    rate = sample_rate or recording.sample_rate or named.sample_rate
    if not rate:
        raise UnknownRate(f"{path}: the sample rate is unknown; {remedies.rate}")
    captures = [capture for capture in recording.captures if capture.samples]
    if not captures:
        raise SemsenseError(f"{path}: it holds no samples")

    recording = replace(recording, sample_rate=rate)
    first_s = recording.time_s(captures[0])
    for i, capture in enumerate(captures):
        centers = (center_hz, capture.center_hz, named.center_hz)
        capture = replace(capture, center_hz=next((c for c in centers if c is not None), None))
        if start_s is not None:
            capture = replace(capture, start_s=start_s + recording.time_s(capture) - first_s)
        if recording.time_s(capture) < 0:
            raise SemsenseError(f"{path}: it starts before 1970")
        captures[i] = capture
    return replace(recording, captures=tuple(captures))


def is_sigmf(path: Path) -> bool:
    return path.suffix.lower() in (sigmf_files.META, sigmf_files.DATA, sigmf_files.ARCHIVE)


def _open(
    path: Path, format: str | None, datatype: str | None, rate: float | None, remedies: Remedies
) -> Recording:
    formats = ", ".join(RAW_FORMATS)
    if format and format.lower() not in RAW_FORMATS:
        raise ValueError(f"unknown format '{format}'; give one of {formats}")
    if path.exists() and not path.is_file():
        raise ValueError("not a regular file")
    if is_sigmf(path):
        bare = (
            path.suffix.lower() == sigmf_files.DATA
            and not path.with_suffix(sigmf_files.META).exists()
        )
        if not (bare and format):
            return sigmf_files.open_sigmf(path, rate, format and RAW_FORMATS[format.lower()])
    with path.open("rb") as file:
        head = file.read(512)
    if wav.is_wav(head):
        return wav.open_wav(path)
    if head.startswith(_PACKED):
        raise ValueError("it is compressed; unpack it first")
    if head.startswith(_NOT_IQ) or _TEXT.fullmatch(head):
        raise ValueError("it is not an IQ recording; pass SigMF, IQ WAV or raw samples")
    datatype = RAW_FORMATS[format.lower()] if format else datatype
    if not datatype:
        raise ValueError(f"the sample format is unknown; {remedies.format} ({formats})")
    return whole_file(path, datatype, 0.0, [(0, path.stat().st_size)])
