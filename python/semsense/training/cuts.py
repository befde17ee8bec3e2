"""Pieces of labelled signals, isolated as a scan isolates them."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from tqdm import tqdm

from semsense import dsp
from semsense.recordings import Reader
from semsense.scan.labels import Labelled, Mark
from semsense.scan.search import dc_offset
from semsense.sensing.isolate import Isolated, isolate, samples_wanted

_CUTS_A_MARK, _FEWEST_CUTS, _MOST_CUTS = 8, 300, 3000  # of each class
_TRIES = 3  # the loudest counts, since a box may hold silence too
_SURVEY_SAMPLES = 1 << 17
_NARROWEST = 1 / 32  # of its box; anything narrower is a carrier, which tells no width
_QUIET = 0.1  # the share of the band that is taken to be noise alone
_ADDED_SNR_DB = (8, 30)


class Cutter:
    def __init__(self, reader: Reader, mark: Mark) -> None:
        self._reader, self._mark = reader, mark
        count = min(mark.samples, _SURVEY_SAMPLES)
        iq = reader.peek(mark.first + (mark.samples - count) // 2, count)
        self._dc = np.complex64(dc_offset(iq))
        iq -= self._dc
        # The power in a bin of noise is exponential, which gives its mean from any quantile.
        quiet = np.quantile(dsp.power(np.fft.fft(iq)), _QUIET) / len(iq)
        self._noise = float(quiet / -np.log1p(-_QUIET))
        width = isolate(iq, mark.low, mark.high, self._noise).bandwidth
        self._width = max(width, _NARROWEST * (mark.high - mark.low))

    def plain(self, rng: np.random.Generator) -> Isolated:
        return self._loudest(rng, min(self._mark.samples, samples_wanted(self._width)))[1]

    def varied(self, rng: np.random.Generator) -> Isolated:
        """Of another length, in a wider band, and often with more noise."""
        mark = self._mark
        count = min(
            mark.samples * rng.uniform(0.6, 1),
            samples_wanted(self._width) * dsp.log_uniform(rng, 1 / 8, 1),
        )
        iq, loudest = self._loudest(rng, int(count))
        added = max(loudest.power, 0) / self._width / 10 ** (rng.uniform(*_ADDED_SNR_DB) / 10)
        added *= rng.random() < 0.5
        margin = rng.uniform(0, 0.5) * self._width
        return isolate(
            iq + np.float32(added**0.5) * dsp.noise(rng, len(iq)),
            max(mark.low - margin, -0.5),
            min(mark.high + margin, 0.5),
            (self._noise + added) * dsp.log_uniform(rng, 0.7, 1.2),
        )

    def _loudest(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, Isolated]:
        mark, tries = self._mark, []
        for _ in range(_TRIES if mark.samples > 2 * count else 1):
            first = mark.first + int(rng.integers(mark.samples - count + 1))
            iq = self._reader.peek(first, count) - self._dc
            tries.append((iq, isolate(iq, mark.low, mark.high, self._noise)))
        return max(tries, key=lambda one: one[1].power)


def draw_cuts(
    rng: np.random.Generator, recordings: list[Labelled], what: str
) -> Iterator[tuple[str, Isolated]]:
    """Labels and varied cuts. A class's recordings count alike, however many marks each has."""
    marks: dict[str, dict[int, list[Mark]]] = defaultdict(lambda: defaultdict(list))
    for number, recording in enumerate(recordings):
        for mark in recording.marks:
            marks[mark.label][number].append(mark)
    picks: list[list[Mark]] = [[] for _ in recordings]
    for own in marks.values():
        cuts = np.clip(_CUTS_A_MARK * sum(map(len, own.values())), _FEWEST_CUTS, _MOST_CUTS)
        for number, there in own.items():
            picks[number] += [there[i] for i in rng.integers(len(there), size=-(-cuts // len(own)))]
    with tqdm(desc=what, total=sum(map(len, picks)), mininterval=5) as bar:
        for recording, picked in zip(recordings, picks, strict=True):
            with Reader(recording.recording) as reader:
                cutters = {mark: Cutter(reader, mark) for mark in set(picked)}
                for mark in picked:
                    yield mark.label, cutters[mark].varied(rng)
                    bar.update()
