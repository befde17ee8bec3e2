"""Real recordings that a manifest lists, and their signals as the emitters of simulated scenes."""

import csv
from pathlib import Path

import numpy as np
import scipy

from semsense import dsp
from semsense.errors import SemsenseError
from semsense.receiver.stft import MeanSpectrum
from semsense.recordings import Reader, Recording, open_recording
from semsense.recordings.recording import RAW_FORMATS
from semsense.simulate.field import FieldEmitter

_ASSUMED_RATE = 1e6
_MOST_SAMPLES, _BINS = 1 << 21, 512
_KEPT = 1.3  # of the signal's width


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


class RecordedSignals:
    """Each recording, cut to the band that holds its power, and played at the emitter's bandwidth."""

    def __init__(self, manifest: Path) -> None:
        self._signals = []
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
            self._signals.append((dsp.shift(iq, -(low + high) / 2), high - low))

    def __call__(self, rng: np.random.Generator, emitter: FieldEmitter, samples: int) -> np.ndarray:
        iq, width = self._signals[rng.integers(len(self._signals))]
        length = scipy.fft.next_fast_len(
            min(round(samples * emitter.bandwidth / width), _MOST_SAMPLES)
        )
        # Around a moment at which it is on.
        powers = dsp.power(iq[::16]).astype(float) ** 2
        middle = 16 * rng.choice(len(powers), p=powers / powers.sum())
        spectrum = scipy.fft.fft(
            np.take(iq, middle + np.arange(length) - rng.integers(length), mode="wrap")
        )
        half = min(round(_KEPT * width * length / 2), length // 2 - 1, samples // 2 - 1)
        played = np.zeros(samples, np.complex64)
        played[: half + 1], played[-half:] = spectrum[: half + 1], spectrum[-half:]
        return scipy.fft.ifft(played)
