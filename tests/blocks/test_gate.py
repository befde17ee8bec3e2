"""The gate, given grants by hand."""

import ctypes
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, semsense, soapy

from blocks.messages import Tap, post
from semsense.errors import SemsenseError
from semsense.plan import AccessPlan

# Slots of 1,000 samples, of which 210 to 989 may be used.
PLAN = AccessPlan(
    1e5, 1e8, 4, 20e3, 0.01, 0.002, users=2, guard_s=1e-4, permitted_hz=[(99.96e6, 100.02e6)]
)


def grants(slot, channel=1, **changes):
    times = {
        "sensed_s": slot / 100 - 0.008,
        "start_s": slot / 100 + 0.002,
        "expiry_s": (slot + 1) / 100,
    }
    grant = {"user": 0, "channel": channel, "freq_hz": 99.97e6 + 20e3 * channel}
    return {"slot": slot, "grants": [grant | {k: round(t, 6) for k, t in times.items()} | changes]}


def packets(*lengths):
    starts = np.cumsum([0, *lengths]).tolist()
    tags = [
        gr.python_to_tag((start, pmt.intern("len"), pmt.from_long(length), pmt.PMT_F))
        for start, length in zip(starts, lengths, strict=False)
    ]
    return blocks.vector_source_c([1] * starts[-1], False, 1, tags)


def gated(messages, samples, source=None, plan=PLAN, **options):
    flowgraph, sink = gr.top_block(), blocks.vector_sink_c()
    gate = semsense.grant_gate(plan, **{"patience_s": 600} | options)
    source = source or blocks.vector_source_c(np.arange(1, 20_000), True)
    flowgraph.connect(source, gate, blocks.head(gr.sizeof_gr_complex, samples), sink)
    queues = Tap(flowgraph, gate, "queues")
    for message in messages:
        post(gate, "grants", message)
    semsense.run(flowgraph, lambda: len(sink.data()) == samples and flowgraph.stop())
    tags = [(tag.offset, str(tag.key), pmt.to_python(tag.value)) for tag in sink.tags()]
    return np.array(sink.data()), tags, queues.values


def spans(iq):
    return np.flatnonzero(np.diff(iq != 0, prepend=False, append=False)).reshape(-1, 2).tolist()


def test_a_stream_goes_out_whole_inside_its_grants_to_the_sample_on_their_channels():
    shorter = grants(4, 2, start_s=0.045, expiry_s=0.047)
    iq, tags, queues = gated([grants(1), grants(3, user=1), shorter, grants(5, start_s=0.05)], 6000)
    assert spans(iq) == [[1210, 1990], [4510, 4690], [5210, 5990]]
    assert np.allclose(np.abs(iq[iq != 0]), np.arange(1, 1741), rtol=1e-5)
    turns = np.angle(iq[1:] * iq[:-1].conj()) / (2 * np.pi) * 1e5
    assert turns[[1500, 4600]] == pytest.approx([-10e3, 10e3], abs=1)
    assert [tag for tag in tags if tag[0] < 2000] == [
        (0, "tx_time", (0, 0.0)),
        (1210, "tx_sob", True),
        (1210, "tx_time", (0, 0.0121)),
        (1210, "packet_len", 780),
        (1989, "tx_eob", True),
    ]
    assert queues[0] == {"user": 0} and queues[-1]["service"] == "embb"


@pytest.mark.parametrize(
    "messages",
    [
        [],
        [grants(3, sensed_s=0.012)],
        [grants(3, expiry_s=0.03)],
        [grants(3, 3)],
        [{"slot": 4, "grants": []}, grants(3)],
    ],
    ids=["none", "old sensing", "expired", "not permitted", "out of order"],
)
def test_with_no_good_grant_the_output_is_zeros(messages):
    iq, _, _ = gated(messages, 8000, patience_s=0.05)
    assert len(iq) == 8000 and not iq.any()


def test_live_a_grant_of_the_past_or_the_far_future_gives_zeros():
    slot, plan = int(time.time() * 100), replace(PLAN, live=True)
    iq, tags, _ = gated([grants(slot - 1), grants(slot), grants(slot + 10**6)], 20_000, plan=plan)
    assert len(iq) == 20_000 and not iq.any()
    assert slot / 100 <= sum(tags[0][2]) <= time.time()


def test_live_a_burst_is_at_its_time_by_the_hosts_clock():
    flowgraph, sink = gr.top_block(), blocks.vector_sink_c()
    gate = semsense.grant_gate(replace(PLAN, live=True, latency_slots=20), output="uhd")
    flowgraph.connect(blocks.vector_source_c([1] * 1000, True), gate, sink)
    slots = []

    def grant():
        slots.append(int(time.time() * 100) + 20)
        post(gate, "grants", grants(slots[-1]))
        if len(sink.data()):
            flowgraph.stop()

    semsense.run(flowgraph, grant)
    whole, part = next(pmt.to_python(tag.value) for tag in sink.tags() if str(tag.key) == "tx_time")
    assert round(whole * 100_000 + part * 100_000) - 210 in [1000 * slot for slot in slots]


def test_packets_go_whole_and_a_radio_gets_only_bursts():
    messages = [grants(slot) for slot in (1, 2, 5)]
    source = packets(300, 400, 500, 700)
    iq, tags, _ = gated(messages, 1900, source, length_tag="len", output="uhd")
    assert iq.all()
    assert [(at, value) for at, key, value in tags if key in ("tx_time", "packet_len")] == [
        *[(0, (0, 0.0121)), (0, 700)],
        *[(700, (0, 0.0221)), (700, 500)],
        *[(1200, (0, 0.0521)), (1200, 700)],
    ]
    assert [at for at, key, _ in tags if key == "tx_eob"] == [699, 1199, 1899]


def send_through_soapy(module, log):
    ctypes.CDLL(module)
    sink = soapy.sink("driver=recorder", "fc32", 1, f"log={log}", "", [""], [""])
    sink.set_length_tag_name("packet_len")
    flowgraph = gr.top_block()
    gate = semsense.grant_gate(PLAN, length_tag="len", output="soapy", patience_s=600)
    flowgraph.connect(packets(300, 400, 500, 700), gate, sink)
    for slot in (1, 2, 5):
        post(gate, "grants", grants(slot))
    semsense.run(flowgraph)


def test_soapys_own_sink_takes_each_burst_whole(tmp_path):
    module, log = tmp_path / "librecorder.so", tmp_path / "bursts"
    source = Path(__file__).with_name("recording_sink.cpp")
    subprocess.run(["g++", "-shared", "-fPIC", source, "-lSoapySDR", "-o", module], check=True)
    # That sink never initializes its count of a burst's samples, so it is given memory that is zeros.
    zeros = {"GLIBC_TUNABLES": "glibc.malloc.perturb=255:glibc.malloc.tcache_count=0"}
    code = "import sys; from blocks.test_gate import *; send_through_soapy(*sys.argv[1:])"
    command = sys.executable, "-c", code, module, log
    subprocess.run(command, cwd=source.parents[1], env=os.environ | zeros, check=True, timeout=300)
    assert log.read_text().split() == ["700", "500", "700"]


@pytest.mark.parametrize(
    ("message", "lengths", "words"),
    [
        (grants(1), (900,), "900 samples can never be sent: a grant holds 780"),
        (grants(1, freq_hz=915e6), (100,), "the same plan"),
        ({"slot": 1}, (100,), "needs a 'slot', and 'grants'"),
    ],
)
def test_what_cannot_be_sent_stops_the_run_with_the_reason(message, lengths, words):
    with pytest.raises(SemsenseError, match=words):
        gated([message], 3000, packets(*lengths), length_tag="len")
