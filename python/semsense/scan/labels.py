"""The signals that a user has labelled in SigMF recordings, and which recordings to hold out."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from semsense.errors import SemsenseError, explain
from semsense.recordings import Reader, Recording, open_recording
from semsense.recordings.opening import Remedies, is_sigmf
from semsense.recordings.sigmf_files import ARCHIVE, DATA, META, first_index, read_metadata
from semsense.sensing.classes import UNKNOWN
from semsense.sensing.classifier import FEWEST_CELLS
from semsense.sensing.isolate import SHORTEST

log = logging.getLogger(__name__)
_HELD_OUT = 0.25  # of the recordings of each class
_FINGERPRINT_SAMPLES = 1 << 16


class _Annotation(BaseModel):
    model_config = ConfigDict(
        alias_generator=lambda name: f"core:{name}", allow_inf_nan=False, coerce_numbers_to_str=True
    )
    label: str | None = None
    sample_start: int = Field(default=0, ge=0)
    sample_count: int | None = Field(default=None, ge=0)
    freq_lower_edge: float | None = None
    freq_upper_edge: float | None = None


class _Meta(BaseModel):
    annotations: list[_Annotation] | None = None


@dataclass(frozen=True)
class Mark:
    """One labelled signal. Its edges are fractions of the sample rate, from the centre."""

    label: str
    first: int
    samples: int
    low: float
    high: float
    center_hz: float


@dataclass(frozen=True)
class Labelled:
    path: Path
    recording: Recording
    marks: list[Mark]
    left_out: int  # annotations that have no label, or are too small to classify
    fingerprint: str  # the same for copies of the samples

    @property
    def labels(self) -> set[str]:
        return {mark.label for mark in self.marks}


def read_labelled(paths: Iterable[Path]) -> list[Labelled]:
    """The SigMF files among `paths`, and in folders among them, that have labels."""
    spellings = {UNKNOWN: UNKNOWN}  # LoRa and lora are one class
    files = {file.resolve(): file for path in paths for file in _sigmf_files(path)}
    return [found for file in files.values() if (found := _read(file, spellings))]


def classes_of(recordings: Iterable[Labelled]) -> tuple[str, ...]:
    return (*sorted({mark.label for r in recordings for mark in r.marks} - {UNKNOWN}), UNKNOWN)


def read_and_split(
    paths: Sequence[Path], check: Sequence[Path], seed: int
) -> tuple[list[Labelled], list[Labelled]]:
    """The recordings to learn from, and those held out: the ones in `check`, or else a share."""
    recordings = read_labelled([*paths, *check])
    for r in recordings:
        if r.left_out:
            log.warning(
                "%s: annotations with no label or too small, left out: %d", r.path, r.left_out
            )
    recordings = [r for r in recordings if r.marks]
    if check:
        named = {file.resolve() for path in check for file in _sigmf_files(path)}
        held_out = {r.fingerprint for r in recordings if r.path.resolve() in named}
        if not held_out:
            raise SemsenseError("none of the recordings to check on has a labelled annotation")
    else:
        held_out = _draw_held_out(recordings, seed)
    learned = [r for r in recordings if r.fingerprint not in held_out]
    held = [r for r in recordings if r.fingerprint in held_out]
    if len(classes_of(learned)) < 2:
        raise SemsenseError(
            "no recording to learn from has an annotation whose core:label names a class"
        )
    for name in sorted(set(classes_of(held)) - set(classes_of(learned))):
        log.warning("'%s' is only in recordings held out, so it cannot be learned", name)
    for name in sorted(set(classes_of(learned)) - set(classes_of(held))):
        log.warning("no recording of '%s' is held out, so its accuracy is not known", name)
    return learned, held


def _draw_held_out(recordings: list[Labelled], seed: int) -> set[str]:
    """Their fingerprints. Every class keeps a recording to learn from."""
    labels: dict[str, set[str]] = {}
    for recording in recordings:
        labels.setdefault(recording.fingerprint, set()).update(recording.labels)
    every = Counter(label for own in labels.values() for label in own)
    held, taken = set(), Counter[str]()
    for fingerprint in np.random.default_rng(seed).permutation(sorted(labels)):
        own = labels[fingerprint]
        wanted = any(taken[label] < max(round(_HELD_OUT * every[label]), 1) for label in own)
        if wanted and all(taken[label] + 1 < every[label] for label in own):
            held.add(fingerprint)
            taken.update(own)
    return held


def _sigmf_files(path: Path) -> Iterator[Path]:
    if path.is_dir():
        yield from sorted(p for p in path.rglob("[!.]*") if p.suffix.lower() in (META, ARCHIVE))
    elif not path.exists():
        raise SemsenseError(f"{path}: no such file or folder")
    elif not is_sigmf(path):
        raise SemsenseError(f"{path} is not SigMF; `semsense scan --annotations` makes it so")
    else:
        yield path.with_suffix(META) if path.suffix.lower() == DATA else path


def _read(path: Path, spellings: dict[str, str]) -> Labelled | None:
    try:
        meta = read_metadata(path)
        notes = _Meta.model_validate(meta).annotations or []
    except ValueError as error:
        reason = explain(error) if isinstance(error, ValidationError) else error
        raise SemsenseError(f"{path}: {reason}") from None
    names = [" ".join((note.label or "").split()) for note in notes]
    if not any(names):
        log.warning("%s: no annotation has a core:label, so it is left out", path)
        return None
    recording = open_recording(path, remedies=Remedies(rate="give it a core:sample_rate"))
    starts = [int(capture.get("core:sample_start", 0)) for capture in meta.get("captures") or ()]
    offset = first_index(
        int(meta["global"].get("core:offset", 0)), starts + [note.sample_start for note in notes]
    )
    marks = []
    for number, (note, name) in enumerate(zip(notes, names, strict=True), 1):
        if not name:
            continue
        try:
            mark = _mark(note, spellings.setdefault(name.casefold(), name), recording, offset)
        except ValueError as error:
            raise SemsenseError(f"{path}: annotation {number} {error}") from None
        if mark.samples >= max(SHORTEST, FEWEST_CELLS / (mark.high - mark.low)):
            marks.append(mark)
    with Reader(recording) as reader:
        count = min(recording.samples, _FINGERPRINT_SAMPLES)
        middle = reader.peek((recording.samples - count) // 2, count)
    fingerprint = hashlib.sha256(middle.tobytes()).hexdigest()
    return Labelled(path, recording, marks, len(notes) - len(marks), fingerprint)


def _mark(note: _Annotation, label: str, recording: Recording, offset: int) -> Mark:
    first = note.sample_start - offset
    if first >= recording.samples:
        raise ValueError(f"starts after the last of the {recording.samples:,} samples")
    capture = next(c for c in reversed(recording.captures) if c.first <= first)
    left = capture.first + capture.samples - first
    samples = left if note.sample_count is None else min(note.sample_count, left)
    center_hz, rate = capture.center_hz or 0.0, recording.sample_rate
    if note.freq_lower_edge is None or note.freq_upper_edge is None:
        return Mark(label, first, samples, -0.5, 0.5, center_hz)
    # Some writers give offsets from the centre, though the centre is known.
    for zero_hz in (center_hz, 0.0):
        low, high = sorted(
            (hz - zero_hz) / rate for hz in (note.freq_lower_edge, note.freq_upper_edge)
        )
        if low == high:
            raise ValueError("has no width: its two frequency edges are the same")
        if low < 0.5 and high > -0.5:
            return Mark(label, first, samples, max(low, -0.5), min(high, 0.5), center_hz)
    raise ValueError(f"is outside the band, which is {center_hz:.10g} ± {rate / 2:.10g} Hz")
