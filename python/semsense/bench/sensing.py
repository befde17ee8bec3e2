"""From IQ to grants through the blocks: 20 channels at 40 MS/s, half of them busy."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pmt
from gnuradio import blocks, gr, semsense

from semsense.access.traffic import paper
from semsense.bench import Measure, cpu_seconds
from semsense.bench.flowgraphs import repeating
from semsense.plan import ChannelPlan
from semsense.simulate.band import SimulatedBand

_RATE = 40e6


def measure(scale: float) -> list[Measure]:
    return [
        *_measure(scale, (20, 2e6), 0.001, 32),
        *_measure(scale / 2, (20, 2e6), 0.01, 8),
        *_measure(scale / 4, (200, 2e5), 0.001, 32),
    ]


def _measure(scale: float, plan: tuple[int, float], slot_s: float, slots: int) -> list[Measure]:
    rng, repeats = np.random.default_rng(0), max(1, round(30 * scale))
    band = SimulatedBand(rng, ChannelPlan.make(*plan), _RATE, round(slot_s * _RATE))
    busy = np.hstack(list(paper(rng, plan[0] // 20).busy[:, -slots:]))
    iq = np.concatenate(
        [
            sum((band.signal(c, "QPSK", 10) for c in np.flatnonzero(row).tolist()), band.noise())
            for row in busy
        ]
    )

    def prepare(classify: bool) -> Callable[[], None]:
        flowgraph = gr.top_block()
        stages = [semsense.occupancy(_RATE, *plan, slot_s, slot_s / 4)]
        stages += [semsense.amc(_RATE, *plan)] if classify else []
        access = semsense.spectrum_access(915e6, *plan, slot_s, slot_s / 4, users=4, live=False)
        access.to_basic_block()._post(
            pmt.intern("queues"), pmt.to_pmt({"queues": [("embb", 1)] * 4})
        )
        flowgraph.connect(*repeating(iq, repeats), *stages)
        flowgraph.msg_connect(stages[-1], "channels", access, "channels")
        flowgraph.msg_connect(access, "grants", blocks.message_debug(), "store")
        return partial(semsense.run, flowgraph)

    times = cpu_seconds(*(partial(prepare, amc) for amc in (False, True)[: 1 + (plan[0] == 20)]))
    return [
        Measure(
            f"IQ to grants, {plan[0]} channels, {1e3 * slot_s:g} ms slots, AMC {state}",
            repeats * len(iq) / seconds / 1e6,
            "MS/CPU-s",
            "real time",
            _RATE / 1e6,
        )
        for state, seconds in zip(("off", "on"), times, strict=False)
    ]
