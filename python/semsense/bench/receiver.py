"""A receiver fed from memory, beside GNU Radio's own C++ FFT chain. Each side's source is taken off."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from gnuradio import blocks, semsense

from semsense import dsp
from semsense.bench import Measure, Preparation, cpu_rounds
from semsense.bench.flowgraphs import (
    IQ_BYTES,
    chain,
    listener,
    one_receiver,
    repeating,
    stock_chain,
)
from semsense.bench.live import INTERVAL_S, STOCK, town_air
from semsense.errors import SemsenseError
from semsense.receiver.receiver import Listener, Receiver
from semsense.simulate import demo_town, scenes
from semsense.simulate.site import SimulatedSite, site_for
from semsense.site import Site

Job = Callable[[], object]
_STOCK_SIZES = {"field": 1024, "compact": 256}  # of its FFTs
_SAMPLES, _LONGEST_S = 36e6, 40  # in a round
_AIR_SAMPLES = 2.4e6  # that repeat
_OVER_INTERVALS = 25  # of the demo's town: one over, and the pause after it


def measure(scale: float) -> list[Measure]:
    rows, samples = [], scale * _SAMPLES
    with listener() as address:
        for rate in (250e3, 2.4e6, 60e6):
            air = town_air(rate, min(max(round(_AIR_SAMPLES / rate / INTERVAL_S), 1), 16))
            site = one_receiver("field", rate, INTERVAL_S)
            race = _Race(site, air, min(samples, scale * _LONGEST_S * rate), address)
            jobs = {f"`receiver` block, `field`, {rate / 1e6:g} MS/s": race.bundled}
            if rate == 2.4e6:
                jobs["the same, as three separate blocks"] = race.separate
                jobs["the same, as `semsense.Receiver`"] = race.library
                jobs["its spectra alone"] = race.spectra
            rows += race.run(jobs)
        rows += _quiet_and_clipped(samples, address)
        air = np.concatenate([scenes.Scene(0, i).heard(0, (500, 500)) for i in range(6)])
        site = one_receiver("compact", scenes.SAMPLE_RATE, scenes.INTERVAL_S)
        race = _Race(site, air, 2 * samples, address)
        return rows + race.run({"`receiver` block, `compact`, 40 MS/s": race.bundled})


def _quiet_and_clipped(samples: float, address: str) -> list[Measure]:
    """The least and the most work at 2.4 MS/s: an empty band, and a watched voice with its reference."""
    site = one_receiver("field", demo_town.SAMPLE_RATE, INTERVAL_S)
    empty = _Race(
        site, dsp.noise(np.random.default_rng(0), int(_AIR_SAMPLES)) / 100, samples, address
    )
    rows = empty.run({"`receiver` block, an empty band at 2.4 MS/s": empty.bundled})
    plain = site_for("town", 1, 6, "synthetic:intervals=1")
    heard = SimulatedSite(Site.model_validate(plain), 1).heard
    air = np.concatenate([heard(0, interval) for interval in range(_OVER_INTERVALS)])
    watching: dict[str, Any] = plain | demo_town.repeater_settings() | {"clips": {}}
    without, timed = (
        _Race(Site.model_validate(own), air, samples, address) for own in (plain, watching)
    )
    jobs = {
        "`semsense.Receiver`, the demo's town": without.library,
        "the same, with clips": timed.library,
    }
    return rows + timed.run(jobs)


class _Race:
    """The ways to play one site's air. Each method prepares one, and gives the job to time."""

    def __init__(self, site: Site, air: np.ndarray, samples: float, address: str) -> None:
        self._site, self._air, self._address = site, air, address
        self._repeats = max(round(samples / len(air)), 2)
        self._total = self._repeats * len(air)
        self._interval = round((site.band.sample_rate or 0) * site.interval_s)

    def run(self, jobs: dict[str, Preparation]) -> list[Measure]:
        sink = partial(blocks.null_sink, IQ_BYTES)
        zeros_s, stock_s, source_s, *ours_s = np.array(
            cpu_rounds(
                lambda: self._zeros(sink()),
                lambda: self._zeros(*stock_chain(_STOCK_SIZES[self._site.model], self._interval)),
                lambda: chain(*repeating(self._air, self._repeats), sink()),
                *jobs.values(),
            )
        )
        stock, rows = self._speeds(stock_s - np.median(zeros_s)), []
        for (work, job), seconds in zip(jobs.items(), ours_s, strict=True):
            sourced = job in (self.bundled, self.separate)
            speeds = self._speeds(seconds - sourced * np.median(source_s))
            rows.append(Measure.of(work, speeds, "MS/CPU-s", STOCK, stock))
        return rows

    def bundled(self) -> Job:
        return self._publishing(semsense.receiver(self._site, "rx1", self._address))

    def separate(self) -> Job:
        stages = semsense.stft(self._site, "rx1"), semsense.encoder(self._site, "rx1")
        return self._publishing(*stages, semsense.publisher(self._site, "rx1", self._address))

    def library(self) -> Job:
        return self._pushing(Receiver(self._site, "rx1").push)

    def spectra(self) -> Job:
        return self._pushing(Listener(self._site, "rx1").push)

    def _pushing(self, push: Callable[[np.ndarray], object]) -> Job:
        return lambda: [push(self._air) for _ in range(self._repeats)]

    def _publishing(self, *stages: Any) -> Job:
        play = chain(*repeating(self._air, self._repeats), *stages)

        def job() -> None:
            play()
            if stages[-1].sent < self._total // self._interval:
                raise SemsenseError("the receiver did not publish every interval")

        return job

    def _zeros(self, *stages: Any) -> Job:
        """The stock chain's cheapest source. Ours cannot use it, since zeros make no report."""
        return chain(blocks.null_source(IQ_BYTES), blocks.head(IQ_BYTES, self._total), *stages)

    def _speeds(self, seconds: np.ndarray) -> Sequence[float]:
        return (self._total / 1e6 / np.maximum(seconds, 1e-6)).tolist()
