"""One receiver's flowgraph, beside GNU Radio's own C++ FFT chain. Each side's source is taken off."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyfftw
from gnuradio import blocks, semsense

from semsense.bench import Measure, cpu_seconds
from semsense.bench.flowgraphs import (
    IQ_BYTES,
    chain,
    listener,
    one_receiver,
    repeating,
    stock_chain,
)
from semsense.errors import SemsenseError
from semsense.inputs import open_model
from semsense.receiver.features import framing
from semsense.simulate import demo_town, scenes
from semsense.simulate.site import SimulatedSite, site_for
from semsense.site import Site

_UNIT, _STOCK = "MS/CPU-s", "stock FFT chain"
_STOCK_SIZES = {"field": 1024, "compact": 256, "paper": 256}  # of its FFTs


def measure(scale: float) -> list[Measure]:
    wide = np.concatenate([scenes.Scene(0, i).heard(0, (500, 500)) for i in range(6)])
    repeats = max(2, round(600 * scale))
    with listener() as address:
        compact = one_receiver("compact", scenes.SAMPLE_RATE, scenes.INTERVAL_S)
        bundled, separate, stock = _speeds(compact, wide, repeats, address, _bundled, _separate)
        paper = _speeds(
            one_receiver("paper", scenes.SAMPLE_RATE, scenes.INTERVAL_S),
            wide,
            max(2, repeats // 10),
            address,
            _bundled,
        )[0]
        rows = [
            Measure("receiver block, compact", bundled, _UNIT, _STOCK, stock),
            Measure("the same", bundled, _UNIT, "the paper's model", paper),
            Measure("three separate blocks, compact", separate, _UNIT, _STOCK, stock),
            Measure("compact's FFTs alone", _ffts(compact, repeats), _UNIT, _STOCK, stock),
        ]
        for rate in (2.4e6, 250e3, 60e6):
            site = one_receiver("field", rate, demo_town.INTERVAL_S)
            town = site_for("town", 0, 1, "synthetic:") | {"band": site.band.model_dump()}
            narrow = SimulatedSite(Site.model_validate(town), 0).heard(0, 0)
            ours, stock = _speeds(
                site,
                narrow,
                max(round(repeats * 240_000 / max(len(narrow), 120_000)), 2),
                address,
                _bundled,
            )
            rows.append(
                Measure(f"receiver block, field, {rate / 1e6:g} MS/s", ours, _UNIT, _STOCK, stock)
            )
        rows.append(Measure("field's FFTs alone", _ffts(site, repeats), _UNIT, _STOCK, stock))
    return rows


def _bundled(site: Site, address: str) -> list[Any]:
    return [semsense.receiver(site, "rx1", address)]


def _separate(site: Site, address: str) -> list[Any]:
    return [
        semsense.stft(site, "rx1"),
        semsense.encoder(site, "rx1"),
        semsense.publisher(site, "rx1", address),
    ]


def _speeds(
    site: Site, iq: np.ndarray, repeats: int, address: str, *ours: Callable[[Site, str], list[Any]]
) -> list[float]:
    """Of each of `ours`, and then of the stock chain."""
    total, samples = repeats * len(iq), round((site.band.sample_rate or 0) * site.interval_s)
    size, senders = _STOCK_SIZES[site.model], []

    def zeros(*stages: Any) -> Callable[[], None]:
        return chain(blocks.null_source(IQ_BYTES), blocks.head(IQ_BYTES, total), *stages)

    # Zeros make no report, so the receiver hears scenes.
    def preparing(make: Callable[[Site, str], list[Any]]) -> Callable[[], Callable[[], None]]:
        def prepare() -> Callable[[], None]:
            stages = make(site, address)
            senders.append(stages[-1])
            return chain(*repeating(iq, repeats), *stages)

        return prepare

    zeros_s, stock_s, source_s, *ours_s = cpu_seconds(
        lambda: zeros(blocks.null_sink(IQ_BYTES)),
        lambda: zeros(*stock_chain(size, samples)),
        lambda: chain(*repeating(iq, repeats), blocks.null_sink(IQ_BYTES)),
        *map(preparing, ours),
    )
    if any(block.sent < total // samples for block in senders):
        raise SemsenseError("the receiver did not publish every interval")
    return [
        total / 1e6 / max(s, 1e-6) for s in (*(s - source_s for s in ours_s), stock_s - zeros_s)
    ]


def _ffts(site: Site, repeats: int) -> float:
    rate = site.band.sample_rate or 0
    spec = framing(open_model(site).manifest.features, rate, round(rate * site.interval_s))
    frames, bins = (
        pyfftw.zeros_aligned((max(32768 // spec.size, 1), spec.size), np.complex64)
        for _ in range(2)
    )
    plan = pyfftw.FFTW(frames, bins, flags=["FFTW_ESTIMATE"])
    (seconds,) = cpu_seconds(lambda: lambda: [plan.execute() for _ in range(repeats)])
    return repeats * len(frames) * spec.hop / 1e6 / max(seconds, 1e-6)
