"""The signals in one receiver's samples, each with its modulation."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from semsense.errors import SemsenseError
from semsense.receiver.receiver import Receiver
from semsense.recordings import open_recording
from semsense.recordings.recording import whole_file
from semsense.scan.scanner import Signal, scan


def find_signals(
    samples: np.ndarray | str | Path,
    sample_rate: float | None = None,
    center_hz: float | None = None,
    model: str | Path = "amc",
) -> list[Signal]:
    """In order of their start. `samples` is a complex array, or the path of a recording.

    A recording may state its own rate and centre. With no centre, frequencies are offsets from it.
    """
    if sample_rate is not None and not 0 < sample_rate < np.inf:
        raise SemsenseError(f"sample_rate must be above 0, not {sample_rate}")
    if isinstance(samples, str | Path):
        return scan(open_recording(Path(samples), None, sample_rate, center_hz), str(model))[0]
    if not sample_rate:
        raise SemsenseError("an array of samples needs its sample_rate")
    raw = np.ascontiguousarray(Receiver.checked(samples), "<c8").view(np.uint8)
    recording = whole_file(
        Path("the samples"), "cf32_le", float(sample_rate), [(0, len(raw))], center_hz
    )
    return scan(replace(recording, in_memory=raw), str(model))[0]
