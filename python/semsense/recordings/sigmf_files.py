"""SigMF pairs and archives.

The sigmf library maps and hashes whole files, and holds other writers' metadata to its schema.
Reading needs only these few keys.
"""

import json
import re
import tarfile
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
from dateutil.parser import isoparse
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from semsense.errors import explain
from semsense.recordings.recording import Capture, Recording, Start, sample_bytes, seconds

META, DATA, ARCHIVE = ".sigmf-meta", ".sigmf-data", ".sigmf"
_LARGEST_META_BYTES = 256 << 20


class _Core(BaseModel):
    model_config = ConfigDict(alias_generator=lambda name: f"core:{name}", allow_inf_nan=False)
    geolocation: object = None


class _Global(_Core):
    datatype: str
    sample_rate: float | None = Field(default=None, ge=0)
    num_channels: int = 1
    dataset: str | None = None
    offset: int = Field(default=0, ge=0)
    trailing_bytes: int = Field(default=0, ge=0)
    rx_bits: object = Field(default=None, alias="sdrangel:rx_bits")


class _Capture(_Core):
    sample_start: int = Field(default=0, ge=0)
    global_index: int | None = None
    header_bytes: int = Field(default=0, ge=0)
    frequency: float | None = None
    datetime: str | None = None
    length: object = None  # SDRangel's


class _Meta(BaseModel):
    whole: _Global = Field(alias="global")
    captures: list[_Capture] | None = None


def read_metadata(path: Path) -> dict:
    """The metadata of a pair or an archive, whole."""
    if path.suffix.lower() == ARCHIVE:
        return _unpack(path)[0]
    meta = path if path.suffix.lower() == META else path.with_suffix(META)
    _check_size(meta.stat().st_size)
    return _parse(meta.read_bytes())


def read_lat_lon(path: Path) -> tuple[float, float] | None:
    """Where a recording was made, if it is SigMF and says so. GeoJSON has longitude first."""
    if path.suffix.lower() not in (META, DATA, ARCHIVE) or not path.is_file():
        return None
    try:
        meta = _Meta.model_validate(read_metadata(path))
    except (ValueError, OSError):
        return None  # opening the recording names the fault
    for part in [*(meta.captures or [])[:1], meta.whole]:
        match part.geolocation:
            case {"coordinates": [int(lon) | float(lon), int(lat) | float(lat), *_]}:
                return lat, lon
    return None


def open_sigmf(
    path: Path, rate: float | None, datatype: str | None, default_rate: float | None
) -> Recording:
    archive = path.suffix.lower() == ARCHIVE
    raw, offset, size = _unpack(path) if archive else (read_metadata(path), 0, 0)
    try:
        meta = _Meta.model_validate(raw)
    except ValidationError as error:
        raise ValueError(explain(error)) from None
    datatype = datatype or meta.whole.datatype.lower()
    width = sample_bytes(datatype)
    if meta.whole.num_channels != 1:
        raise ValueError(f"it interleaves {meta.whole.num_channels} channels; only one can be read")
    if not archive:
        dataset = meta.whole.dataset
        path = path.with_name(Path(dataset).name) if dataset else path.with_suffix(DATA)
        size = path.stat().st_size
    rate = rate or meta.whole.sample_rate or default_rate or 0.0
    captures, extents = _lay_out(
        meta, width, offset, offset + size - meta.whole.trailing_bytes, rate
    )
    recording = Recording(path, datatype, rate, tuple(captures), np.array(extents, np.int64))
    stamps = [capture.datetime for capture in meta.captures or []][:1]
    if captures[0].start_s is not None and stamps[0] and not re.search(r"[.,]\d", stamps[0]):
        recording = replace(recording, start=Start(captures[0].start_s, True, utc=True))
    if meta.whole.rx_bits == 24 and datatype.startswith("ci32"):
        recording = replace(recording, bits=24)
    if (described := _described(meta, raw)) > recording.samples:
        fault = f"it is truncated: it holds {recording.samples:,} of the {described:,} samples described"
        recording = replace(recording, faults=(fault,))
    return recording


def _described(meta: _Meta, raw: dict) -> int:
    """How many samples the metadata speaks of, at least."""
    spans = [(capture.sample_start, capture.length) for capture in meta.captures or []]
    notes = raw.get("annotations")
    for note in notes if isinstance(notes, list) else []:
        if isinstance(note, dict):
            spans.append((note.get("core:sample_start", 0), note.get("core:sample_count")))
    ends = (
        first + (n if isinstance(n, int) else 0) for first, n in spans if isinstance(first, int)
    )
    return max(ends, default=0) - meta.whole.offset


def first_index(offset: int, starts: Iterable[int]) -> int:
    """That of the first sample. It is meant to be core:offset, but some writers count from 0."""
    return offset if all(start >= offset for start in starts) else 0


def _lay_out(
    meta: _Meta, width: int, at: int, end: int, rate: float
) -> tuple[list[Capture], list[tuple[int, int]]]:
    stated = sorted(meta.captures or [], key=lambda c: c.sample_start) or [
        _Capture.model_validate({})
    ]
    base = first_index(meta.whole.offset, [capture.sample_start for capture in stated])
    if stated[0].sample_start > base:  # samples that no capture describes
        stated.insert(
            0,
            _Capture.model_validate(
                {"core:sample_start": base, "core:frequency": stated[0].frequency}
            ),
        )
    captures: list[Capture] = []
    extents = []
    first, lost, center_hz, expected_s = 0, 0, None, None
    for this, following in zip(stated, [*stated[1:], None], strict=True):
        at += this.header_bytes
        size = max(0, end - at)
        if following:
            size = min(size, (following.sample_start - this.sample_start) * width)
        extents.append((at, size))
        center_hz = center_hz if this.frequency is None else this.frequency
        start_s = _parse_time(this.datetime) if this.datetime else expected_s
        capture = Capture(first, size // width, center_hz, start_s, lost)
        # Time stamps are rounded, so a microsecond's difference is no gap.
        follows = start_s == expected_s or (
            start_s and expected_s and abs(start_s - expected_s) < 1e-6
        )
        if (
            captures
            and follows
            and center_hz == captures[-1].center_hz
            and lost == captures[-1].lost
        ):
            captures[-1] = replace(captures[-1], samples=captures[-1].samples + capture.samples)
        else:
            captures.append(capture)
        at, first = at + size, first + capture.samples
        dropped = _lost(this, following) if following else 0
        lost += dropped
        if start_s is not None and rate:
            expected_s = start_s + (capture.samples + dropped) / Fraction(str(rate))
    return captures, extents


def _lost(before: _Capture, after: _Capture) -> int:
    """Samples that the recorder dropped between two captures."""
    if before.global_index is None or after.global_index is None:
        return 0
    return after.global_index - before.global_index - (after.sample_start - before.sample_start)


def _parse_time(text: str) -> Fraction:
    try:
        whole = seconds(isoparse(text).replace(microsecond=0))
    except ValueError:
        raise ValueError(f"core:datetime '{text}' is not an ISO 8601 time") from None
    # A datetime stops at microseconds, which is 40 samples at 40 MS/s.
    digits = re.search(r"[.,](\d+)", text)
    return whole + Fraction(f"0.{digits[1] if digits else 0}")


def _unpack(path: Path) -> tuple[dict, int, int]:
    """An archive's metadata, and the offset and size of its samples."""
    try:
        with tarfile.open(path, "r:") as archive:
            members = {
                m.name: m for m in archive if m.isfile() and not Path(m.name).name.startswith("._")
            }
            names = [name for name in members if name.endswith(META)]
            data = members.get(names[0].removesuffix(META) + DATA) if len(names) == 1 else None
            if data is None or data.issparse():
                raise ValueError(
                    "the archive does not hold exactly one plain recording; unpack it with tar"
                )
            _check_size(members[names[0]].size)
            meta = archive.extractfile(members[names[0]])
            assert meta is not None
            return _parse(meta.read()), data.offset_data, data.size
    except tarfile.TarError:
        raise ValueError("not a whole, uncompressed SigMF archive; unpack it first") from None


def _check_size(size: int) -> None:
    if size > _LARGEST_META_BYTES:
        raise ValueError("its metadata is larger than 256 MB")


def _parse(content: bytes) -> dict:
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"its metadata is not JSON: {error}") from None
