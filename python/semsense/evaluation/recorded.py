"""Real recordings that a manifest lists, and their signals as the emitters of simulated scenes."""

import csv
from pathlib import Path

import numpy as np
import scipy

from semsense import dsp
from semsense.errors import SemsenseError
from semsense.recordings import Reader, Recording, open_recording
from semsense.recordings.recording import RAW_FORMATS
from semsense.sensing.stft import MeanSpectrum
from semsense.simulate.takes import Take

_ASSUMED_RATE = 1e6
_MOST_SAMPLES, _BINS = 1 << 21, 512
_KEPT, _WIDTH = 1.3, 0.3  # of the signal's width; and that as a share of a take's rate


def labelled(manifest: Path) -> list[tuple[dict[str, str], Recording]]:
    """The rows that have a family, each with its recording."""
    with manifest.open(encoding="utf-8-sig", newline="") as file:
        listed = [
            entry for entry in csv.DictReader(file) if entry.get("family") and entry.get("file")
        ]
    if not listed:
        raise SemsenseError(
            f"{manifest}: no row has a file and a family; columns are separated by commas"
        )
    return [
        (
            entry,
            open_recording(
                manifest.parent / entry["file"],
                entry.get("format") if entry.get("format") in RAW_FORMATS else None,
                float(entry.get("sample_rate") or _ASSUMED_RATE),
            ),
        )
        for entry in listed
    ]


def recorded_takes(manifest: Path) -> list[Take]:
    """Each recording, cut to the band and the moments that hold its power."""
    takes = []
    for _, recording in labelled(manifest):
        with Reader(recording) as reader:
            iq = reader.read(0, min(recording.samples, _MOST_SAMPLES))
        iq -= iq.mean()
        spectrum = MeanSpectrum(_BINS, _BINS // 2)
        spectrum.add(iq)
        powers = spectrum.take()
        above = np.maximum(powers - 1.5 * np.quantile(powers, 0.1), 0).cumsum()
        low, high = np.interp(
            [0.01, 0.99], above / above[-1], (np.arange(_BINS) + 0.5) / _BINS - 0.5
        )
        bins = scipy.fft.fft(dsp.shift(iq, -(low + high) / 2))
        half = min(round(_KEPT * (high - low) * len(iq) / 2), len(iq) // 2 - 1)
        cut = np.zeros(
            scipy.fft.next_fast_len(round((high - low) * len(iq) / _WIDTH)), np.complex64
        )
        cut[: half + 1], cut[-half:] = bins[: half + 1], bins[-half:]
        iq = scipy.fft.ifft(cut)
        level = scipy.ndimage.uniform_filter1d(dsp.power(iq), _BINS)
        takes.append(Take(dsp.unit_power(iq[level > 0.1 * np.quantile(level, 0.99)]), _WIDTH))
    return takes
