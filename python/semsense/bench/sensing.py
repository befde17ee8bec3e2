"""From IQ to grants through the blocks: 20 channels at 40 MS/s, half of them busy, in 1 ms slots."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pmt
from gnuradio import blocks, gr, semsense

from semsense.access.traffic import paper
from semsense.bench import Measure, cpu_seconds
from semsense.bench.receiver import repeating
from semsense.sensing.plan import ChannelPlan
from semsense.simulate.band import SimulatedBand

_RATE, _SLOT_S, _SAMPLES, _PLAN = 40e6, 0.001, 40_000, (20, 2e6)
_SLOTS = 32


def measure(scale: float) -> list[Measure]:
    rng, repeats = np.random.default_rng(0), max(1, round(10 * scale))
    band = SimulatedBand(rng, ChannelPlan.make(*_PLAN), _RATE, _SAMPLES)
    busy = paper(rng, 1).busy[0, -_SLOTS:]
    iq = np.concatenate(
        [
            sum((band.signal(c, "QPSK", 10) for c in np.flatnonzero(row).tolist()), band.noise())
            for row in busy
        ]
    )

    def prepare(classify: bool) -> Callable[[], None]:
        flowgraph = gr.top_block()
        stages = [semsense.occupancy(_RATE, *_PLAN, _SLOT_S, _SLOT_S / 4)]
        stages += [semsense.amc(_RATE, *_PLAN)] if classify else []
        access = semsense.spectrum_access(915e6, *_PLAN, _SLOT_S, _SLOT_S / 4, users=4, live=False)
        access.to_basic_block()._post(
            pmt.intern("queues"), pmt.to_pmt({"queues": [("embb", 1)] * 4})
        )
        flowgraph.connect(*repeating(iq, repeats), *stages)
        flowgraph.msg_connect(stages[-1], "channels", access, "channels")
        flowgraph.msg_connect(access, "grants", blocks.message_debug(), "store")
        return partial(semsense.run, flowgraph)

    times = cpu_seconds(partial(prepare, False), partial(prepare, True))
    return [
        Measure(
            f"IQ to grants, AMC {state}",
            repeats * len(iq) / seconds / 1e6,
            "MS/CPU-s",
            "real time",
            _RATE / 1e6,
        )
        for state, seconds in zip(("off", "on"), times, strict=True)
    ]
