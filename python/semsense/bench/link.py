"""The secondary link: both its nodes against the clock, and its receiver beside stock demodulators."""

from collections.abc import Callable
from functools import partial

import numpy as np
from gnuradio import blocks, digital, filter, gr, semsense

from semsense.access.secondary import waveform
from semsense.bench import Measure, cpu_seconds
from semsense.bench.flowgraphs import repeating
from semsense.simulate.link_flowgraph import PLAN, LinkFlowgraph

_RECORDED_SLOTS = 25


def measure(scale: float) -> list[Measure]:
    slots = max(round(150 * scale), _RECORDED_SLOTS)
    recording, sink = _saturated(_RECORDED_SLOTS), blocks.vector_sink_c()
    recording.connect((recording.air, 1), sink)
    semsense.run(recording)
    iq, repeats = np.array(sink.data(), np.complex64), slots // _RECORDED_SLOTS

    def receiving(wire: Callable[[gr.top_block, object], None]) -> Callable[[], None]:
        flowgraph, source = gr.top_block(), repeating(iq, repeats)
        flowgraph.connect(*source)
        wire(flowgraph, source[-1])
        return partial(semsense.run, flowgraph)

    both, ours, stock = cpu_seconds(
        lambda: partial(semsense.run, _saturated(slots)),
        partial(
            receiving,
            lambda graph, source: graph.connect(source, semsense.packet_receiver(PLAN, 1)),
        ),
        partial(receiving, _stock_receiver),
    )
    sampled, heard = slots * PLAN.slot_s * PLAN.sample_rate / 1e6, repeats * len(iq) / 1e6
    return [
        Measure(
            "both nodes and the air, full queue",
            *(sampled / both, "MS/CPU-s"),
            *("real time on 2 cores", PLAN.sample_rate / 2e6),
        ),
        Measure(
            "packet receiver, 20 channels",
            *(heard / ours, "MS/CPU-s"),
            *("a stock demodulator on each channel", heard / stock),
        ),
    ]


def _saturated(slots: int) -> LinkFlowgraph:
    flowgraph = LinkFlowgraph(PLAN, semsense.simulated_air(PLAN, slots=slots))
    for _ in range(slots):
        flowgraph.nodes[0].transmitter.send(bytes(1000))
    return flowgraph


def _stock_receiver(flowgraph: gr.top_block, source: object) -> None:
    """A polyphase filter bank, as the matched filter at two samples a symbol; then the usual loops."""
    form, count = waveform.Waveform(PLAN), len(PLAN.band)
    to_raster = blocks.rotator_cc(np.pi / count)
    bank = filter.pfb.channelizer_ccf(count, (form.pulse / form.sps).tolist(), 2 * count / form.sps)
    flowgraph.connect(source, to_raster, bank)
    for channel in range(count):
        flowgraph.connect(
            (bank, channel),
            digital.symbol_sync_cc(digital.TED_GARDNER, 2, 0.045),
            digital.costas_loop_cc(0.06, len(waveform.POINTS)),
            digital.constellation_decoder_cb(digital.constellation_qpsk().base()),
            blocks.null_sink(gr.sizeof_char),
        )
