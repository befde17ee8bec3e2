"""Scans a recording of any length, a stretch at a time."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from semsense import dsp
from semsense.errors import SemsenseError
from semsense.recordings import Capture, Reader, Recording
from semsense.recordings.recording import component
from semsense.scan.boxes import Box, Chains
from semsense.scan.search import Search
from semsense.scan.votes import Burst, agreed, is_spoken, mean_of, voters
from semsense.sensing.classes import CLASSES
from semsense.sensing.classifier import Classifier, Modulation
from semsense.sensing.isolate import (
    SHORTEST,
    Isolated,
    isolate,
    samples_wanted,
    transforms,
)

log = logging.getLogger(__name__)
FEWEST_SAMPLES = 256
_STRETCH = 1 << 21
_BIN_HZ = 2500
_LONGEST_PAUSE_S = 0.02  # between the pulses of one keyed signal
_GLANCE, _SETTLED = 0.15, 0.97  # a share of a full look, and the confidence at which it is enough
_UNSETTLED = "carrier", "SSB"  # a glance that says one of these may have fallen in a pause
_BATCH = 16  # glances that are transformed and classified together
_LOOKS = 3  # a long signal is classified in this many places
_MORE_LOOKS = 12  # and a long carrier in up to this many, in case someone speaks on it
_WORD_S = 0.3  # a shorter one has no room for both speech and a pause

# Is told each stretch's first sample, its spectrogram, and that spectrogram's hop.
Watcher = Callable[[int, np.ndarray, int], None]


@dataclass(frozen=True)
class Signal:
    start_s: float
    duration_s: float
    freq_hz: float
    bandwidth_hz: float
    snr_db: float | None  # in its own band; None if it leaves no noise to compare with
    modulation: str
    confidence: float
    family: str
    entropy: float

    @property
    def energy(self) -> float:
        """Over the noise's density. A signal that leaves no noise to compare with counts as 10 dB."""
        return (
            10 ** ((10 if self.snr_db is None else self.snr_db) / 10)
            * self.bandwidth_hz
            * self.duration_s
        )


class _Found(NamedTuple):
    signal: Signal
    usual: Modulation  # among the usual classes
    named: Modulation  # among the model's, which may be the same


def scan(
    recording: Recording, model: str = "amc", watch: Watcher = lambda *_: None
) -> tuple[list[Signal], list[str]]:
    """The signals in order of their start, and what was wrong with the file."""
    captures = [capture for capture in recording.captures if capture.samples >= FEWEST_SAMPLES]
    if not captures:
        raise SemsenseError(
            f"{recording.path}: too short to scan; {FEWEST_SAMPLES} samples are the least"
        )
    naming = Classifier(model, own_classes=True)
    # The search knows noise, carriers and speech by their usual classes, which a user's may lack.
    classifier = naming if naming.classes == CLASSES else Classifier()
    with Reader(recording) as reader:
        problems = _inspect(reader)
        found: list[_Found] = []
        hump_hz = 0.0
        for capture in captures:
            part = _Scan(reader, capture, classifier, naming)
            found += part.signals(watch)
            hump_hz = max(hump_hz, part.hump_hz)
    signals = _named_together(found)
    if hump_hz:
        reach = f"within {round(hump_hz / 1e3, 1):g} kHz of the centre"
        problems.append(f"a hump {reach} was taken for the receiver's own noise")
    if skipped := len(recording.captures) - len(captures):
        problems.append(f"{skipped} captures of under {FEWEST_SAMPLES} samples were left out")
    for problem in problems:
        log.warning("%s: %s", recording.path, problem)
    return sorted(signals, key=lambda s: (s.start_s, s.freq_hz)), problems + reader.problems()


def _named_together(found: list[_Found]) -> list[Signal]:
    bursts = [Burst(s.freq_hz, s.bandwidth_hz, s.duration_s, s.snr_db or 0) for s, *_ in found]
    usual = agreed(bursts, [one.usual for one in found])
    named = agreed(bursts, [one.named for one in found])
    return [
        replace(one.signal, **_naming(replace(name, family=kind.family)))
        for one, kind, name in zip(found, usual, named, strict=True)
    ]


def _naming(found: Modulation) -> dict[str, Any]:
    return {
        "modulation": found.modulation,
        "confidence": round(found.confidence, 3),
        "family": found.family,
        "entropy": round(found.entropy, 3),
    }


def _inspect(reader: Reader) -> list[str]:
    """Warnings from a look at a few places. Audio saved as two channels is refused."""
    samples = reader.recording.samples
    count = min(samples, 1 << 12)
    iq = np.concatenate(
        [reader.peek(first, count) for first in np.linspace(0, samples - count, 16, dtype=int)]
    )
    stereo = reader.recording.path.suffix.lower() == ".wav"
    if stereo and iq.real.std() and (np.array_equal(iq.real, iq.imag) or not iq.imag.std()):
        raise SemsenseError(
            f"{reader.recording.path}: both channels hold the same audio, or one is silent; it is not IQ"
        )
    if not (iq != iq[0]).any():
        return ["its samples seem constant, so the receiver may have been dead"]
    whole_numbers = component(reader.recording.datatype)[1] != "f"
    if whole_numbers and (clipped := np.mean(np.abs(iq.view(np.float32)) > 0.98)) > 0.02:
        return [
            f"{clipped:.0%} of its values are at full scale: it is clipped, or the format is wrong"
        ]
    return []


class _Scan:
    def __init__(
        self, reader: Reader, capture: Capture, classifier: Classifier, naming: Classifier
    ) -> None:
        self._reader, self._capture, self._classifier = reader, capture, classifier
        self._naming = naming
        self._rate = reader.recording.sample_rate
        bins = min(max(self._rate / _BIN_HZ, 64), 1024, max(capture.samples / 64, 32))
        self._size = 1 << round(math.log2(bins))
        self._hop = self._size // 2
        self.hump_hz = 0.0  # how far from the centre the receiver's hump has reached

    def signals(self, watch: Watcher) -> Iterator[_Found]:
        _, kind, width = component(self._reader.recording.datatype)
        # Noise below a converter's step is recorded as silence.
        rounding = 0.0 if kind == "f" else 4.0 ** (1 - 8 * width) / 6
        pause = max(round(_LONGEST_PAUSE_S * self._rate / self._hop), 16)
        search, chains = Search(self._size, self._classifier, rounding, pause), Chains(pause)
        frames = (self._capture.samples - self._size) // self._hop + 1
        stretches = max(1, round(self._capture.samples / _STRETCH))
        for start, end in pairwise(np.linspace(0, frames, stretches + 1, dtype=int).tolist()):
            first = self._capture.first + start * self._hop
            boxes, powers = search(self._reader.read(first, (end - start + 1) * self._hop))
            watch(first, powers, self._hop)
            self.hump_hz = search.hump_bins * self._rate / self._size
            yield from self._describe(
                chains.extend([box.moved(frames=start) for box in boxes]), frames
            )
        yield from self._describe(chains.close(), frames)

    def _describe(self, boxes: list[Box], frames: int) -> Iterator[_Found]:
        for box, glance in zip(boxes, self._glances(boxes), strict=True):
            # A frame speaks for the hop around its middle.
            start = (box.start + 0.5) * self._hop if box.start else 0
            end = (box.end + 0.5) * self._hop if box.end < frames else self._capture.samples
            found, looks = glance or self._classify(box)
            offset, width = self._frequency(box.center), box.width / self._size
            if looks and (box.width < 12 or not box.noise):  # finer than the spectrogram
                middle, width = np.median(
                    [(look.offset, look.bandwidth) for look in looks], 0
                ).tolist()
                # A carrier's frequency is its line's, wherever its sidebands reach.
                offset = offset if box.tone and width * self._size > 1 else middle
            at_dc = box.width < 8 and abs(offset) * self._size < 1.5
            if at_dc and found.family in ("carrier", "unknown") and box.frames > frames / 2:
                continue  # what is left of a drifting DC offset
            width = max(width, 1 / (end - start))
            snr = box.energy / (box.frames * box.noise * width * self._size) if box.noise else None
            signal = Signal(
                start_s=round((self._capture.first + start) / self._rate, 9),
                duration_s=round((end - start) / self._rate, 9),
                freq_hz=round(
                    (self._capture.center_hz or 0) + offset * self._rate, _digits(self._rate)
                ),
                bandwidth_hz=round(width * self._rate, _digits(self._rate)),
                snr_db=None if snr is None else round(10 * math.log10(snr), 1),
                **_naming(found),
            )
            if self._naming is self._classifier:
                yield _Found(signal, found, found)
            else:
                yield _Found(signal, found, mean_of(self._naming(looks), self._naming.classes))

    def _frequency(self, edge: float) -> float:
        return (edge - 0.5) / self._size - 0.5

    def _search_band(self, box: Box) -> tuple[float, float]:
        margin = max(box.width, 8 if box.tone else 2)
        low = max(box.low - margin, box.reach[0] - 1, 0.5)
        high = min(box.high + margin, box.reach[1] + 1, self._size + 0.5)
        return self._frequency(low), self._frequency(high)

    def _wanted(self, box: Box) -> int:
        """The samples of a full look. A keyed carrier may be far narrower than a bin."""
        return samples_wanted(box.width / self._size / (4 if box.tone else 1))

    def _glances(self, boxes: list[Box]) -> Iterator[tuple[Modulation, list[Isolated]] | None]:
        """For each box, what a short look at its middle says, if that settles it, as for most."""
        for first in range(0, len(boxes), _BATCH):
            batch = boxes[first : first + _BATCH]
            pieces = [self._glanced(box) for box in batch]
            each = [
                self._isolate(box, iq, bins) if len(iq) else []
                for box, iq, bins in zip(batch, pieces, transforms(pieces), strict=True)
            ]
            named = iter(self._classifier([look for looks in each for look in looks]))
            for looks in each:
                found = next(named) if looks else None
                if found and found.confidence > _SETTLED and found.modulation not in _UNSETTLED:
                    yield found, looks
                else:
                    yield None

    def _glanced(self, box: Box) -> np.ndarray:
        """The samples for a glance; none if a glance would not do, or would save nothing."""
        start, end = box.start * self._hop, (box.end + 1) * self._hop
        count = dsp.quick_length(max(int(_GLANCE * self._wanted(box)), SHORTEST))
        if box.tone or end - start <= count:
            return np.empty(0, np.complex64)
        return self._read(box, (start + end) / 2, count)

    def _classify(self, box: Box) -> tuple[Modulation, list[Isolated]]:
        """From longer looks, in several places."""
        start, end, wanted = box.start * self._hop, (box.end + 1) * self._hop, self._wanted(box)
        count = min(wanted, end - start)
        middles = np.linspace(start, end, 2 * _LOOKS - 1 if end - start >= 2 * count else 0)[1::2]
        found, looks = self._look(box, [(box.peak + 1) * self._hop, *middles], count)
        quiet = found.modulation == "carrier" or (box.tone and found.confidence < _SETTLED)
        if quiet and not is_spoken(found) and end - start > max(count, _WORD_S * self._rate):
            places = min(math.ceil((end - start) / count), _MORE_LOOKS)
            middles = np.linspace(start, end, 2 * places + 1)[1::2]
            again = self._look(box, list(middles), count)
            if is_spoken(again[0]):
                return again
        return found, looks

    def _look(
        self, box: Box, middles: list[float], count: int
    ) -> tuple[Modulation, list[Isolated]]:
        pieces = (self._read(box, middle, count) for middle in middles)
        looks = [look for iq in pieces for look in self._isolate(box, iq)]
        found = self._classifier(looks)
        counted = voters(found, [look.bandwidth for look in looks])
        return mean_of([found[i] for i in counted], CLASSES), [looks[i] for i in counted]

    def _read(self, box: Box, middle: float, count: int) -> np.ndarray:
        first = max(int(middle) - count // 2, box.start * self._hop)
        first = min(first, (box.end + 1) * self._hop - count)
        iq = self._reader.peek(self._capture.first + first, count)
        return np.subtract(iq, np.complex64(box.dc), out=iq)

    def _isolate(self, box: Box, iq: np.ndarray, bins: np.ndarray | None = None) -> list[Isolated]:
        """No look where a stronger signal crosses this one, since the classifier would name that."""
        look = isolate(iq, *self._search_band(box), box.noise, bins)
        return [look] * bool(look.power * self._size < 2 * box.loudest)


def _digits(rate: float) -> int:
    return max(1, 6 - int(math.log10(rate)))
