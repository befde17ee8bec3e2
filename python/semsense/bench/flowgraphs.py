"""What the benchmarks of flowgraphs share."""

import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from gnuradio import blocks, fft, gr, semsense
from gnuradio.fft import window

from semsense.report.subscriber import Subscriber
from semsense.simulate.site import reference_site
from semsense.site import Site

IQ_BYTES = gr.sizeof_gr_complex


def stock_chain(size: int, samples: int) -> list[Any]:
    """Power spectra with no overlap, integrated over an interval of `samples`."""
    return [
        blocks.stream_to_vector(IQ_BYTES, size),
        fft.fft_vcc(size, True, window.hann(size), True, 1),
        blocks.complex_to_mag_squared(size),
        blocks.integrate_ff(samples // size, size),
        blocks.null_sink(gr.sizeof_float * size),
    ]


def repeating(iq: np.ndarray, repeats: int) -> list[Any]:
    """A source that costs little: one long vector, copied over and over."""
    source = blocks.vector_source_c(iq, True, len(iq))
    return [
        source,
        blocks.head(IQ_BYTES * len(iq), repeats),
        blocks.vector_to_stream(IQ_BYTES, len(iq)),
    ]


def chain(*stages: Any) -> Callable[[], None]:
    flowgraph = gr.top_block()
    flowgraph.connect(*stages)
    return lambda: semsense.run(flowgraph)


def one_receiver(model: str, sample_rate: float, interval_s: float) -> Site:
    settings = reference_site(np.zeros((1, 2)), "synthetic:intervals=1", model)
    return Site.model_validate(
        settings
        | {"interval_s": interval_s, "band": {"sample_rate": sample_rate, "center_hz": 1e9}}
    )


@contextmanager
def listener() -> Iterator[str]:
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
    subscriber = Subscriber(one_receiver("compact", 40e6, 0.001), "tcp://127.0.0.1:0")
    pipe.send(subscriber.address)
    while True:
        subscriber.receive(1000)
