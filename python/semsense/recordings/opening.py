"""From a path to a Recording: which format it is, and where its rate and frequency come from."""

import os
import re
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import IO

from semsense.errors import SemsenseError
from semsense.recordings import pipes, sdriq, sigmf_files, wav
from semsense.recordings.names import Named, read_name
from semsense.recordings.recording import RAW_FORMATS, Recording, Start, whole_file

_HEAD_BYTES = 512
_ZONE_STEP_S, _FARTHEST_ZONE_S = 900, 14 * 3600
_PACKED = (b"\x1f\x8b\x08", b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
_NOT_IQ = (b"\x89PNG", b"%PDF", b"fLaC", b"OggS", b"ID3\x03", b"ID3\x04", b"\x93NUMPY")
_TEXT = re.compile(rb"(?=.*[ ,])(?=.*\n)[\t\n\r -~]{32,}", re.S)


@dataclass(frozen=True)
class Remedies:
    """How the caller's user states what a file does not."""

    format: str = "pass --format"
    rate: str = "pass --rate"
    center: str = "pass --freq"


def open_recording(
    path: str | Path,
    format: str | None = None,
    sample_rate: float | None = None,
    center_hz: float | None = None,
    start_s: Fraction | None = None,
    remedies: Remedies | None = None,
    default_rate: float | None = None,
) -> Recording:
    """Arguments override what the file states, which overrides what its name suggests.

    `default_rate` holds only if none of those gives one. A path of "-" is standard input.
    """
    path, remedies = Path(path), remedies or Remedies()
    if not path.exists() and Path(f"{path}{sigmf_files.META}").exists():
        path = Path(f"{path}{sigmf_files.META}")
    named = read_name(path)
    try:
        recording = _Opening(path, format, named, sample_rate, default_rate, remedies).open()
    except OSError as error:
        raise SemsenseError(f"{error.filename or path}: {error.strerror}") from None
    except ValueError as error:
        raise SemsenseError(f"{path}: {error}") from None
    captures = [capture for capture in recording.captures if capture.samples]
    if not captures:
        raise SemsenseError(f"{path}: it holds no samples")

    if start_s is None and (start := _best_start(recording, named.start)) != recording.start:
        assert start
        recording, start_s = replace(recording, start=start), start.time_s
    elif start_s is not None:
        recording = replace(recording, start=None)
    if named.doubt and center_hz is None and captures[0].center_hz is None:
        recording = replace(
            recording, faults=(*recording.faults, f"{named.doubt}; {remedies.center}")
        )
    first_s = recording.time_s(captures[0])
    for i, capture in enumerate(captures):
        best_hz = _best_center(capture.center_hz, named.center_hz, recording.sample_rate)
        capture = replace(capture, center_hz=best_hz if center_hz is None else center_hz)
        if start_s is not None:
            capture = replace(capture, start_s=start_s + recording.time_s(capture) - first_s)
        if recording.time_s(capture) < 0:
            raise SemsenseError(f"{path}: it starts before 1970")
        captures[i] = capture
    return replace(recording, captures=tuple(captures))


def is_sigmf(path: Path) -> bool:
    return path.suffix.lower() in (sigmf_files.META, sigmf_files.DATA, sigmf_files.ARCHIVE)


def _best_start(recording: Recording, named: Start | None) -> Start | None:
    """The header's, unless it has none, or is in a local time whose zone the name shows."""
    stated = recording.start
    if all(capture.start_s is None for capture in recording.captures):
        return named
    if stated and named and named.utc and not stated.utc:
        ahead_s = _ZONE_STEP_S * round((stated.time_s - named.time_s) / _ZONE_STEP_S)
        if abs(ahead_s) <= _FARTHEST_ZONE_S and abs(stated.time_s - ahead_s - named.time_s) < 5:
            return replace(stated, time_s=stated.time_s - ahead_s, utc=True)
    return stated


def _best_center(stated_hz: float | None, named_hz: float | None, rate: float) -> float | None:
    if stated_hz is None:
        return None if named_hz == rate else named_hz  # as in iq_48kHz.wav
    # A WAV header has 32 bits for it.
    wrapped = named_hz and named_hz >= 1 << 32 and abs(named_hz % (1 << 32) - stated_hz) < 1e3
    return named_hz if wrapped else stated_hz


@dataclass(frozen=True)
class _Opening:
    """Its methods raise ValueError and OSError."""

    path: Path
    format: str | None
    named: Named
    rate: float | None
    default_rate: float | None
    remedies: Remedies

    def open(self) -> Recording:
        path, format = self.path, self.format and self.format.lower()
        if format and format not in RAW_FORMATS:
            raise ValueError(f"unknown format '{format}'; give one of {', '.join(RAW_FORMATS)}")
        bare = (
            path.suffix.lower() == sigmf_files.DATA
            and not path.with_suffix(sigmf_files.META).exists()
        )
        if pipes.is_pipe(path):
            recording = self._open_pipe()
        elif path.exists() and not path.is_file():
            raise ValueError("not a regular file, or a pipe")
        elif is_sigmf(path) and not (bare and format):
            fallback = self.named.sample_rate or self.default_rate
            recording = sigmf_files.open_sigmf(
                path, self.rate, format and RAW_FORMATS[format], fallback
            )
        else:
            with path.open("rb") as file:
                recording = self._open_file(file)
        return replace(recording, sample_rate=self._rate(recording.sample_rate))

    def _open_pipe(self) -> Recording:
        with pipes.open_pipe(self.path) as pipe:
            head = pipe.read(_HEAD_BYTES)
            if not (wav.is_wav(head) or sdriq.is_sdriq(head)):
                # Before the wait, which may be long.
                self._raw_datatype(head)
                self._rate(0)
            copy, faults = pipes.spool(head, pipe)
        recording = self._open_file(copy)
        return replace(recording, spooled=copy, faults=(*faults, *recording.faults))

    def _open_file(self, file: IO[bytes]) -> Recording:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        head = file.read(_HEAD_BYTES)
        if wav.is_wav(head):
            return wav.open_wav(self.path, file, size, self.named.start)
        if sdriq.is_sdriq(head) or self.path.suffix.lower() == sdriq.SUFFIX:
            return sdriq.open_sdriq(self.path, head, size)
        return whole_file(self.path, self._raw_datatype(head), 0.0, [(0, size)])

    def _raw_datatype(self, head: bytes) -> str:
        if head.startswith(_PACKED):
            raise ValueError("it is compressed; unpack it first")
        if head.startswith(_NOT_IQ) or _TEXT.fullmatch(head):
            raise ValueError("it is not an IQ recording; pass SigMF, IQ WAV or raw samples")
        datatype = RAW_FORMATS[self.format.lower()] if self.format else self.named.datatype
        if not datatype:
            raise ValueError(
                f"the sample format is unknown; {self.remedies.format} ({', '.join(RAW_FORMATS)})"
            )
        return datatype

    def _rate(self, stated: float) -> float:
        if rate := self.rate or stated or self.named.sample_rate or self.default_rate:
            return rate
        raise ValueError(f"the sample rate is unknown; {self.remedies.rate}")
