"""One receiver's flowgraph, beside GNU Radio's own C++ FFT chain."""

import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from gnuradio import blocks, fft, gr, semsense
from gnuradio.fft import window

from semsense.bench import Measure, cpu_seconds
from semsense.errors import SemsenseError
from semsense.report.subscriber import Subscriber
from semsense.simulate import scenes
from semsense.simulate.site import reference_site
from semsense.site import Site

_FFT = 256
_IQ = gr.sizeof_gr_complex
_WINDOWS = 4


def stock_chain() -> list[Any]:
    """Power spectra with no overlap, integrated over an interval."""
    return [
        blocks.stream_to_vector(_IQ, _FFT),
        fft.fft_vcc(_FFT, True, window.hann(_FFT), True, 1),
        blocks.complex_to_mag_squared(_FFT),
        blocks.integrate_ff(scenes.SAMPLES // _FFT, _FFT),
        blocks.null_sink(gr.sizeof_float * _FFT),
    ]


def repeating(iq: np.ndarray, repeats: int) -> list[Any]:
    """A source that costs little: one long vector, copied over and over."""
    source = blocks.vector_source_c(iq, True, len(iq))
    return [source, blocks.head(_IQ * len(iq), repeats), blocks.vector_to_stream(_IQ, len(iq))]


def measure(scale: float) -> list[Measure]:
    iq = np.concatenate([scenes.Scene(0, i).heard(0, (500, 500)) for i in range(_WINDOWS)])
    repeats = max(2, round(600 * scale))

    def zeros() -> list[Any]:
        return [blocks.null_source(_IQ), blocks.head(_IQ, repeats * len(iq))]

    # Zeros make no report, so the receiver hears scenes.
    signals = partial(repeating, iq, repeats)

    with _listener() as address:
        site = _site("compact")
        bundled: list[semsense.receiver] = []

        def bundle() -> semsense.receiver:
            bundled.append(semsense.receiver(site, "rx1", address))
            return bundled[-1]

        def separate() -> list[Any]:
            stages = semsense.stft(site, "rx1"), semsense.encoder(site, "rx1")
            return [*stages, semsense.publisher(site, "rx1", address)]

        zeros_s, stock_s, signals_s, bundle_s, separate_s = cpu_seconds(
            lambda: _chain(*zeros(), blocks.null_sink(_IQ)),
            lambda: _chain(*zeros(), *stock_chain()),
            lambda: _chain(*signals(), blocks.null_sink(_IQ)),
            lambda: _chain(*signals(), bundle()),
            lambda: _chain(*signals(), *separate()),
        )
    if any(block.sent != repeats * _WINDOWS for block in bundled):
        raise SemsenseError("the receiver did not publish every window")

    def row(work: str, ours_s: float, theirs_s: float) -> Measure:
        ours, theirs = (repeats * len(iq) / 1e6 / max(s, 1e-6) for s in (ours_s, theirs_s))
        return Measure(work, ours, "MS/CPU-s", "stock FFT chain", theirs)

    return [
        row("receiver block, with its source", bundle_s, stock_s),
        row("receiver block, less its source", bundle_s - signals_s, stock_s - zeros_s),
        row("three separate blocks, less their source", separate_s - signals_s, stock_s - zeros_s),
    ]


def _chain(*stages: Any) -> Callable[[], None]:
    flowgraph = gr.top_block()
    flowgraph.connect(*stages)
    return lambda: semsense.run(flowgraph)


def _site(model: str) -> Site:
    return Site.model_validate(reference_site(np.zeros((1, 2)), "synthetic:intervals=1", model))


@contextmanager
def _listener() -> Iterator[str]:
    """A subscriber in a process of its own, as a fusion node is, so that its CPU is not counted."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_listen, args=(theirs,), daemon=True)
    process.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        process.terminate()
        process.join()


def _listen(pipe: Connection) -> None:
    subscriber = Subscriber(_site("compact"), "tcp://127.0.0.1:0")
    pipe.send(subscriber.address)
    while True:
        subscriber.receive(1000)
